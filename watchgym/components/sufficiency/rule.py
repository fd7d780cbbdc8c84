"""A sufficient rule: for each group and range of scores, the chance of yes."""

import os
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from watchgym.components.sufficiency import drawing, figures
from watchgym.components.sufficiency.cases import as_cases, as_groups, as_numbers
from watchgym.components.sufficiency.regions import Region
from watchgym.components.sufficiency.tracing import Goal
from watchgym.core.errors import UsageError, unknown
from watchgym.core.files import read_saved, write_saved
from watchgym.core.statistics import Array

_Share = Annotated[float, pydantic.Field(ge=0, le=1)]
_WHAT = "a sufficient rule that Watchgym saved"


class GroupRule(pydantic.BaseModel):
    """Bin i holds the raw scores over `cuts[i - 1]`, up to and with `cuts[i]`."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)

    cuts: list[float]
    calibrated: list[_Share]
    masses: list[_Share]
    chances: list[_Share]

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        lengths = {len(self.cuts) + 1, len(self.calibrated), len(self.masses), len(self.chances)}
        if len(lengths) > 1 or self.cuts != sorted(self.cuts):
            raise ValueError("the cuts must rise, and lie between the bins")
        return self


class Rule(pydantic.BaseModel):
    """What `optimal_rule` and `fit_rule` return."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal[1]
    goal: Goal
    ppv: float
    false_omission_rate: float
    groups: dict[str, GroupRule]

    @property
    def constant_groups(self) -> list[str]:
        """Those that always get one answer. For the other answer there is nothing to compare."""
        return [name for name, group in self.groups.items() if set(group.chances) in ({0}, {1})]

    def probability(self, scores: ArrayLike, groups: ArrayLike) -> Array:
        """The chance of yes for each raw score. `groups` may be one name for all."""
        return self._looked_up("chances", scores, groups)

    def decide(self, scores: ArrayLike, groups: ArrayLike, *, seed: Any = None) -> Array:
        """Draw the decisions. `seed` is a number or a NumPy generator; use a number only once."""
        chances = self.probability(scores, groups)
        return np.asarray(np.random.default_rng(seed).random(len(chances)) < chances)

    def expected(self) -> dict[str, Any]:
        """The figures if the calibration is exact, beside those of the best rule with no constraint."""
        positive, masses, chances = (
            np.concatenate([getattr(group, field) for group in self.groups.values()])
            for field in ("calibrated", "masses", "chances")
        )
        groups = np.repeat(list(self.groups), [len(group.masses) for group in self.groups.values()])
        return self._beside(chances, positive, positive, groups, masses, np.zeros(len(masses)))

    def evaluate(
        self,
        scores: ArrayLike,
        labels: ArrayLike,
        groups: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> dict[str, Any]:
        """The same figures on cases with outcomes, with 95% intervals over the cases or their `clusters`."""
        cases = as_cases(scores, labels, groups, weights, clusters)
        chances, calibrated = (self._looked_up(field, scores, groups) for field in ("chances", "calibrated"))
        return self._beside(chances, calibrated, *cases[1:])

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw each group's feasible region with the chosen point, and the rule."""
        groups = self.groups.items()
        regions = {name: Region(np.array(each.calibrated), np.array(each.masses)) for name, each in groups}
        drawing.draw(self, regions, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_saved(self, path, _WHAT)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return read_saved(cls, path, _WHAT)

    def _beside(self, chances: Array, calibrated: Array, *cases: Array) -> dict[str, Any]:
        costs = self.goal.miss_cost, self.goal.false_alarm_cost
        rules = {"sufficient": chances, "unconstrained": 1.0 * (calibrated > costs[1] / sum(costs))}
        return {name: figures.measure(yes, *cases, costs=costs) for name, yes in rules.items()}

    def _looked_up(self, field: str, scores: ArrayLike, groups: ArrayLike) -> Array:
        values = as_numbers(scores, "scores")
        names, found = as_groups(groups, len(values)), np.empty(len(values))
        for name in np.unique(names):
            if (group := self.groups.get(name)) is None:
                raise UsageError(unknown("group", name, self.groups))
            places = np.searchsorted(group.cuts, values[names == name])
            found[names == name] = np.array(getattr(group, field))[places]
        return found
