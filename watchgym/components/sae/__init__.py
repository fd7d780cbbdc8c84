"""Sparse autoencoders, and the choice of their L0. The proxies need only NumPy; the rest loads on use."""

from typing import TYPE_CHECKING, Any

from watchgym.components.sae.probing import sparse_probe
from watchgym.components.sae.proxies import decoder_cosine, decoder_projection, pick_l0
from watchgym.core.errors import import_extra

if TYPE_CHECKING:
    from watchgym.components.sae.activations import Activations
    from watchgym.components.sae.autoencoder import Autoencoder
    from watchgym.components.sae.sweeping import Sweep, sweep
    from watchgym.components.sae.toys import ToyModel
    from watchgym.components.sae.training import train

__all__ = [
    "Activations",
    "Autoencoder",
    "Sweep",
    "ToyModel",
    "decoder_cosine",
    "decoder_projection",
    "pick_l0",
    "sparse_probe",
    "sweep",
    "train",
]

_HOMES = {
    "Activations": "activations",
    "Autoencoder": "autoencoder",
    "Sweep": "sweeping",
    "ToyModel": "toys",
    "sweep": "sweeping",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_extra(f"{__name__}.{_HOMES[name]}", "audit"), name)
