"""Find the circuit behind a behaviour of a language model, and measure how far it can be trusted."""

import importlib
from typing import TYPE_CHECKING, Any

from watchgym.components.circuits.drawing import plot
from watchgym.components.circuits.pairs import Pair, read_pairs, reworded
from watchgym.components.circuits.selection import Scores
from watchgym.core.errors import import_extra

if TYPE_CHECKING:
    from watchgym.components.circuits.auditing import audit
    from watchgym.components.circuits.evaluation import evaluate
    from watchgym.components.circuits.loading import load
    from watchgym.components.circuits.scoring import score_edges

__all__ = ["Pair", "Scores", "audit", "evaluate", "load", "plot", "read_pairs", "reworded", "score_edges"]

_WITH_TORCH = {"audit": "auditing", "evaluate": "evaluation", "load": "loading", "score_edges": "scoring"}


def __getattr__(name: str) -> Any:
    """A mistake in a file of pairs should not wait for torch."""
    if name not in _WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_extra("torch", "audit")
    return getattr(importlib.import_module(f"{__name__}.{_WITH_TORCH[name]}"), name)
