"""A trained sparse autoencoder, and its folder, which has the layout of SAELens."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch

from watchgym.core.errors import UsageError, describe
from watchgym.core.files import refuse_newer, write_whole

WEIGHTS, CONFIG = "sae_weights.safetensors", "cfg.json"
_FORMAT = 1
_LAYOUT = "6.0.0"  # without a version, SAELens reads a config by its older rules
_TENSORS = ("W_enc", "b_enc", "threshold", "W_dec", "b_dec")


@dataclass(frozen=True, eq=False, repr=False)
class Autoencoder:
    """Both kinds end as a JumpReLU, so that an input's latents never depend on the rest of its batch."""

    W_enc: torch.Tensor  # width by latents
    b_enc: torch.Tensor
    threshold: torch.Tensor
    W_dec: torch.Tensor  # latents by width
    b_dec: torch.Tensor
    metadata: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "Autoencoder(latents={}, width={})".format(*self.W_dec.shape)

    def encode(self, inputs: Any) -> torch.Tensor:
        """The latents of activations, which lie along the last axis."""
        given = torch.as_tensor(inputs).to(self.W_enc)
        if given.shape[-1:] != self.b_dec.shape:
            raise UsageError(f"the autoencoder takes {len(self.b_dec)} columns, not {tuple(given.shape)}")
        before = (given - self.b_dec) @ self.W_enc + self.b_enc
        return before.relu() * (before > self.threshold)

    def decode(self, latents: Any) -> torch.Tensor:
        return torch.as_tensor(latents).to(self.W_dec) @ self.W_dec + self.b_dec

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `Autoencoder.load` and `sae_lens.SAE.load_from_disk` read."""
        path = Path(folder).expanduser()
        if (path / CONFIG).exists():
            try:
                _read_config(path)
            except UsageError as error:
                raise UsageError(f"{error}; it is not overwritten") from None
        config = {
            "architecture": "jumprelu",
            "d_in": self.W_dec.shape[1],
            "d_sae": self.W_dec.shape[0],
            "dtype": "float32",
            "device": "cpu",
            "apply_b_dec_to_input": True,
            "normalize_activations": "none",
            "reshape_activations": "none",
            "metadata": self.metadata | {"sae_lens_version": _LAYOUT, "watchgym_format": _FORMAT},
        }
        tensors = {name: getattr(self, name).float().contiguous().clone() for name in _TENSORS}
        write_whole(path / WEIGHTS, safetensors.torch.save(tensors))
        write_whole(path / CONFIG, json.dumps(config, indent=1))  # last: it marks the folder as finished

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Read a folder of ours, or a `jumprelu` or `standard` autoencoder that SAELens saved."""
        path = Path(folder).expanduser()
        config = _read_config(path)
        tensors = {name: tensor.float() for name, tensor in read_tensors(path).items()}
        if config.get("architecture") == "standard" and "b_enc" in tensors:
            tensors["threshold"] = torch.zeros_like(tensors["b_enc"])
        width, latents = config.get("d_in"), config.get("d_sae")
        shapes = ((width, latents), (latents,), (latents,), (latents, width), (width,))
        for name, shape in zip(_TENSORS, shapes, strict=True):
            if name not in tensors or tensors[name].shape != shape:
                raise UsageError(f"{path / WEIGHTS} has no {name} of shape {shape}, as {CONFIG} implies")
        if not config.get("apply_b_dec_to_input", True):
            tensors["b_enc"] = tensors["b_enc"] + tensors["b_dec"] @ tensors["W_enc"]
        return cls(**{name: tensors[name] for name in _TENSORS}, metadata=config.get("metadata", {}))


def read_tensors(source: Path) -> dict[str, torch.Tensor]:
    """Those of an autoencoder's folder, or of a safetensors file."""
    path = source / WEIGHTS if source.is_dir() else source
    try:
        # Not mapped from the file, which another program may write over.
        return safetensors.torch.load(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except safetensors.SafetensorError as error:
        raise UsageError(f"{path} is not a whole safetensors file: {error}") from None


def _read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    try:
        config: dict[str, Any] = json.loads(path.read_bytes())
        version = config.get("metadata", {}).get("watchgym_format")
    except OSError as error:
        raise UsageError(f"{folder} is not an autoencoder's folder: {CONFIG}: {error.strerror}") from None
    except (ValueError, AttributeError, TypeError) as error:
        raise UsageError(f"{path} is not an autoencoder's config: {describe(error)}") from None
    refuse_newer(folder, version, _FORMAT)
    if (kind := config.get("architecture")) not in ("jumprelu", "standard"):
        raise UsageError(f"{path}: the architecture {kind!r} is not supported; jumprelu and standard are")
    for key in ("normalize_activations", "reshape_activations"):
        if config.get(key) not in ("none", None, False):
            raise UsageError(f"{path}: {key}={config[key]!r} is not supported")
    return config
