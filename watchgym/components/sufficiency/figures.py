"""What a random rule does in each group. Chances are added up, so no figure depends on a draw."""

import functools
import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from watchgym.core.statistics import Array, clustered

_POOLS = 50


def measure(
    yes: Array, positive: Array, groups: Array, weights: Array, clusters: Array, *, costs: tuple[float, float]
) -> dict[str, Any]:
    names, places = np.unique(groups, return_inverse=True)
    pools = np.unique(clusters, return_inverse=True)[1] % _POOLS
    counts = np.zeros((pools.max() + 1, len(names), 2, 2))  # by pool, group, decision and outcome
    cells = np.einsum("n,dn,on->ndo", weights, [1 - yes, yes], [1 - positive, positive])
    np.add.at(counts, (pools, places), cells)

    def estimate(statistic: Callable[[Array], Any], most: float = 1.0) -> dict[str, Any]:
        def of_pools(kept: Array) -> float | None:
            with np.errstate(invalid="ignore", divide="ignore"):
                value = float(statistic(kept.sum(axis=0)))
            return None if math.isnan(value) else value

        return asdict(clustered(of_pools, counts, clusters=np.arange(len(counts)), bounds=(0, most)))

    def loss(table: Array) -> Any:
        return (costs[0] * table[:, 0, 1].sum() + costs[1] * table[:, 1, 0].sum()) / table.sum()

    by_group = {"yes_rate": _yes_rate, "ppv": _ppv, "false_omission_rate": _false_omission_rate}
    return {
        "accuracy": estimate(lambda table: np.einsum("gdd->", table) / table.sum()),
        "loss": estimate(loss, max(costs)),
        "separation": estimate(_separation),
        "ppv_gap": estimate(lambda table: _gap(_ppv(table))),
        "false_omission_gap": estimate(lambda table: _gap(_false_omission_rate(table))),
        "groups": {
            str(name): {key: estimate(functools.partial(_of, rate, place)) for key, rate in by_group.items()}
            for place, name in enumerate(names)
        },
    }


def _of(rate: Callable[[Array], Array], place: int, table: Array) -> Any:
    return rate(table)[place]


def _yes_rate(table: Array) -> Array:
    return np.asarray(table[:, 1].sum(axis=1) / table.sum(axis=(1, 2)))


def _ppv(table: Array) -> Array:
    return np.asarray(table[:, 1, 1] / table[:, 1].sum(axis=1))


def _false_omission_rate(table: Array) -> Array:
    return _ppv(table[:, ::-1])


def _gap(rates: Array) -> float:
    defined = rates[~np.isnan(rates)]
    return float(np.ptp(defined)) if len(defined) > 1 else math.nan


def _separation(table: Array) -> Any:
    """The mean over groups and outcomes of |P(yes | group, outcome) - P(yes | outcome)|."""
    sizes = table.sum(axis=1)
    pooled = np.nan_to_num(table[:, 1].sum(axis=0) / sizes.sum(axis=0))
    return abs(table[:, 1] - sizes * pooled).sum() / table.sum()
