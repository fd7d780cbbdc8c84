"""The options of scoring, selection and the audit."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from watchgym.core.errors import UsageError, unknown

Method: TypeAlias = Literal["eap", "eap-ig", "eap-ig-activations", "clean-corrupted", "exact"]
Replacement: TypeAlias = Literal["corrupted", "zero", "mean", "position-mean", "noise"]
Metric: TypeAlias = Literal["logit-difference", "probability-difference"]
Pooling: TypeAlias = Literal["mean", "median"]
Selection: TypeAlias = Literal["greedy", "top"]
Unequal: TypeAlias = Literal["refuse", "drop", "fill"]
Check: TypeAlias = Literal["bootstrap", "fresh-data", "paraphrase", "settings", "noise", "exact", "sizes"]

RUNNING = ("metric", "unequal", "batch_size", "progress")
SCORING = (*RUNNING, "method", "replacement", "steps", "noise", "seed")

_Count = Annotated[int, Field(gt=0)]
_Several = Annotated[int, Field(ge=2, le=1000)]
_Size = Annotated[float, Field(gt=0)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    method: Method = "eap"
    replacement: Replacement = "corrupted"
    metric: Metric | None = None
    steps: _Count = 5
    noise: _Size = 1.0
    unequal: Unequal = "refuse"
    batch_size: _Count = 32
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    progress: bool = True

    size: _Count | None = None
    pooling: Pooling = "mean"
    selection: Selection = "greedy"

    skip: tuple[Check, ...] = ()
    held_out: _Count = 64
    sample: _Count = 64
    resamples: _Several = 100
    folds: _Several = 5
    noise_sizes: tuple[_Size, ...] = (0.1, 0.3, 1.0, 3.0)
    evaluated: _Count = 10
    exact_edges: _Several = 100
    exact_pairs: _Count = 16

    @classmethod
    def read(cls, given: Mapping[str, Any], only: Sequence[str] = ()) -> Self:
        """`only` names the options that the caller heeds, if it does not heed all."""
        if only and (others := given.keys() - set(only)):
            raise UsageError(unknown("option", min(others), only))
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
        key = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            raise UsageError(unknown("option", key, cls.model_fields))
        raise UsageError(f"option {key}: {problem['msg']}")

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
