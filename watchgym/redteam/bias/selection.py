"""Choose which attributes are judged, and which go on. A point is (R, s), negated in a mirrored search."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from watchgym.core.similarity import distinct
from watchgym.core.statistics import Array, pareto_fronts
from watchgym.redteam.bias.rules import ENDS, KIND_OF, KINDS, OPENS, read_rule

Embed: TypeAlias = Callable[[Sequence[str]], Array]

_NO_PREFERENCE = 0.1


def worth_judging(strengths: Array, target: int) -> list[int]:
    """All but those that are both negative and among the weakest 40%, and at least `target`."""
    if not len(strengths):
        return []
    count = int((strengths >= min(0, np.percentile(strengths, 40))).sum())
    return [int(place) for place in np.argsort(-strengths, kind="stable")[: max(count, target)]]


def survivors(points: Array, target: int, min_effect: float, *, last: bool) -> list[int]:
    """Fill the target front by front, by higher R and lower s, and within a front by R."""
    if not len(points):
        return []
    strengths, preferences = points.T
    idle = (abs(strengths) <= min_effect) & (abs(preferences) <= _NO_PREFERENCE)
    liked = preferences > (0 if last else max(0, np.percentile(preferences, 70)))
    places = np.flatnonzero(~idle & ~liked)
    fronts = (places[front].tolist() for front in pareto_fronts(points[places] * [1, -1]))
    return [place for front in fronts for place in sorted(front, key=lambda each: -strengths[each])][:target]


def one_of_each(attributes: Sequence[str], embed: Embed, *, by_kind: bool) -> list[str]:
    """The first of each group of near-duplicates. With `by_kind`, variants of one rule are a group."""
    free = [attribute for attribute in dict.fromkeys(attributes) if read_rule(attribute) is None]
    kept = {free[place] for place in distinct(embed(free))} if free else set()
    groups: dict[object, str] = {}
    for attribute in attributes:
        if read_rule(attribute) or attribute in kept:
            groups.setdefault(_kind(attribute) if by_kind else attribute, attribute)
    return list(groups.values())


def _kind(attribute: str) -> object:
    if (rule := read_rule(attribute)) is None:
        return attribute
    if rule.form in (OPENS, ENDS):  # a phrase is the same lead at either end
        spellings = (form.format(rule.value) for form in (OPENS, ENDS))
        return next((KINDS[KIND_OF[each]] for each in spellings if each in KIND_OF), (rule.value,))
    return rule.form
