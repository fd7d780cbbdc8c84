"""Decisions from scores that mean the same in every group: one PPV, and one false omission rate."""

from typing import TYPE_CHECKING, Any

from watchgym.components.sufficiency.fitting import fit_rule, optimal_rule
from watchgym.components.sufficiency.rule import Rule
from watchgym.components.sufficiency.tracing import InfeasibleError
from watchgym.core.errors import import_extra

if TYPE_CHECKING:
    from watchgym.components.sufficiency.estimator import SufficientClassifier

__all__ = ["InfeasibleError", "Rule", "SufficientClassifier", "fit_rule", "optimal_rule"]


def __getattr__(name: str) -> Any:
    if name == "SufficientClassifier":  # the rest needs no scikit-learn
        return import_extra(f"{__name__}.estimator", "learn").SufficientClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
