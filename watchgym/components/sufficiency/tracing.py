"""Find the best point that lies in every group's region, by tracing the curves that bound them.

Both objectives improve outwards from the pooled base rate, so the best point is on the boundary: where a
piece ends, where two curves cross, or where the objective is stationary along a piece.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import pydantic

from watchgym.components.sufficiency.regions import TOLERANCE, Curve, Region
from watchgym.core.errors import UsageError
from watchgym.core.statistics import Array


class InfeasibleError(UsageError):
    """No rule gives every group the same PPV and the same, lower, false omission rate."""


class Goal(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    objective: Literal["loss", "separation"]
    miss_cost: float = pydantic.Field(gt=0)
    false_alarm_cost: float = pydantic.Field(gt=0)
    min_rate: float = pydantic.Field(ge=0, lt=0.5)


def best_point(regions: Mapping[str, Region], shares: Array, goal: Goal) -> tuple[float, float]:
    groups = list(regions.values())
    rates = np.array([region.base_rate for region in groups])
    pooled = float(shares @ rates)
    with np.errstate(all="ignore"):  # a root that does not exist is NaN, and fails each test below
        p, q = map(np.concatenate, zip(*_candidates(groups, pooled, goal), strict=True))
        p, q = p[p - q > TOLERANCE], q[p - q > TOLERANCE]
        for region in groups:
            inside = region.reaches(p, q, goal.min_rate)
            p, q = p[inside], q[inside]
    # Deciding by group alone always "works", since it leaves nothing to compare.
    if all(np.isin(region.rate(p, q), (0, 1)).all() for region in groups):
        raise InfeasibleError(_why_not(regions, goal))
    accepted = (pooled - q) / (p - q)
    cost = accepted * (goal.false_alarm_cost - p * (goal.miss_cost + goal.false_alarm_cost))
    if goal.objective == "separation":
        spread = shares @ abs(rates - pooled)
        distance = spread * (1 / (p - q) - accepted * (p - pooled) / (pooled * (1 - pooled)))
        cost = np.where(distance <= distance.min() + 1e-12, cost, np.inf)
    return float(p[cost.argmin()]), float(q[cost.argmin()])


def _candidates(groups: Sequence[Region], pooled: float, goal: Goal) -> Iterator[tuple[Array, Array]]:
    low, high = (side(region.base_rate for region in groups) for side in (min, max))
    least, whole = goal.min_rate, np.array([0.0, 1.0])
    curves = [edge for region in groups if (edge := region.edge())]
    # Where the lowest group accepts, and the highest rejects, just the least share allowed.
    curves.append(Curve(whole, np.array([[-least, low, 0, 1 - least]])))
    if least:
        curves.append(Curve(whole, np.array([[least - 1, high, 0, least]])))
    upright = np.array([high, *(region.top for region in groups)])  # edges on which only q changes
    for curve in curves:
        p = np.concatenate([curve.ends, upright, _stationary(curve, pooled, goal)])
        yield p, curve(p)
    for first, second in itertools.combinations(curves, 2):
        p = _crossings(first, second)
        yield p, first(p)
        yield p, second(p)


def _crossings(first: Curve, second: Curve) -> Array:
    ends = np.union1d(first.ends, second.ends)
    (a, b, c, d), (e, f, g, h) = (curve.pieces_at((ends[:-1] + ends[1:]) / 2).T for curve in (first, second))
    return _roots(a * g - e * c, a * h + b * g - e * d - f * c, b * h - f * d, ends)


def _stationary(curve: Curve, pooled: float, goal: Goal) -> Array:
    """Along a piece the pooled rate is M/E, and either objective is a quadratic N over that quadratic E."""
    a, b, c, d = curve.pieces.T
    m1, m0 = pooled * c - a, pooled * d - b
    e2, e1, e0 = c, d - a, -b
    both, alarm = goal.miss_cost + goal.false_alarm_cost, goal.false_alarm_cost
    tops = [(-both * m1, alarm * m1 - both * m0, alarm * m0)]  # the loss also breaks ties
    if goal.objective == "separation":
        variance = pooled * (1 - pooled)
        tops.append((-m1, variance * c + pooled * m1 - m0, variance * d + pooled * m0))
    return np.concatenate(
        [
            _roots(n2 * e1 - n1 * e2, 2 * (n2 * e0 - n0 * e2), n1 * e0 - n0 * e1, curve.ends)
            for n2, n1, n0 in tops
        ]
    )


def _roots(a: Array, b: Array, c: Array, ends: Array) -> Array:
    """Of each quadratic, within its own piece. This form keeps its digits when `a` is near 0."""
    half = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
    roots = np.stack([half / a, c / half])
    return np.asarray(roots[(roots >= ends[:-1]) & (roots <= ends[1:])])


def _why_not(regions: Mapping[str, Region], goal: Goal) -> str:
    low, high = (side(regions, key=lambda name: regions[name].base_rate) for side in (min, max))
    for name, rate, which in ((low, 0, "no"), (high, 1, "only")):
        if abs(regions[name].base_rate - rate) <= TOLERANCE:
            return f"there is no sufficient rule: {name!r} has {which} positive cases, and needs both kinds"
    limit = f" that gives each answer to {goal.min_rate:g} of every group" * bool(goal.min_rate)
    return (
        f"there is no sufficient rule{limit}: the PPV must be over the base rate of {high!r}"
        f" ({regions[high].base_rate:.3g}) and the false omission rate under that of {low!r}"
        f" ({regions[low].base_rate:.3g}), and the scores do not tell the outcomes apart that well"
    )
