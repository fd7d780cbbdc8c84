"""The figures of a report: overlap between circuits, variance over inputs, and approximation error."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from watchgym.core import statistics
from watchgym.core.errors import import_extra
from watchgym.core.statistics import Array


def jaccards(circuits: Sequence[Array]) -> Array:
    """Between every two circuits. For two empty ones it is undefined, and NaN."""
    used = np.unique(np.concatenate(circuits))
    members = np.array([np.isin(used, each) for each in circuits], dtype=float)
    both = members @ members.T
    return _ratio(both, np.add.outer(both.diagonal(), both.diagonal()) - both)


def overlap(circuits: Sequence[Array], edges: int, *, sampled: bool) -> dict[str, Any]:
    """Jaccard over all pairs of circuits, with a jackknife interval over circuits if they are `sampled`."""
    table, runs = jaccards(circuits), np.arange(len(circuits))
    np.fill_diagonal(table, np.nan)

    def among(chosen: Array) -> Array:
        values: Array = table[np.ix_(chosen, chosen)]
        return values[~np.isnan(values)]

    estimate = statistics.clustered(lambda chosen: statistics.mean(among(chosen)), runs, clusters=runs)
    sizes, defined = np.array([len(each) for each in circuits]), among(runs)
    by_chance = np.outer(sizes, sizes) / edges  # the edges that two random circuits are expected to share
    chance = _ratio(by_chance, np.add.outer(sizes, sizes) - by_chance)[~np.isnan(table)]
    return {
        "mean": estimate.value,
        "low": estimate.low if sampled else None,
        "high": estimate.high if sampled else None,
        "variance": float(defined.var()) if len(defined) else None,
        "cv": float(defined.std() / estimate.value) if estimate.value else None,
        "random": statistics.mean(chance),
        "central": int(np.nansum(table, axis=1).argmax()) if estimate.value else None,
    }


def spread(values: Sequence[float | None]) -> dict[str, Any]:
    known = np.array([value for value in values if value is not None], dtype=float)
    deviation = float(known.std(ddof=1)) if len(known) > 1 else None
    return {"mean": statistics.mean(known), "sd": deviation, "runs": len(known)}


def over_inputs(scores: Array) -> list[dict[str, Any]]:
    """For each column: mean, standard deviation, their ratio, and the share with the commoner sign."""
    means, deviations = scores.mean(axis=0, dtype=float), scores.std(axis=0, dtype=float)
    agreeing = np.maximum((scores > 0).mean(axis=0), (scores < 0).mean(axis=0))
    return [
        {"mean": mean, "sd": sd, "cv": sd / abs(mean) if mean else None, "same_sign": share}
        for mean, sd, share in zip(means.tolist(), deviations.tolist(), agreeing.tolist(), strict=True)
    ]


def typical(edges: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The median edge of `over_inputs`."""
    return {"edges": len(edges)} | {
        key: _median([edge[key] for edge in edges if edge[key] is not None]) for key in ("cv", "same_sign")
    }


def approximation(approximate: Array, exact: Array) -> dict[str, Any]:
    """Both are (pairs, edges). `relative_error` is the errors' norm over the exact scores' norm."""
    errors, scale = approximate.astype(float) - exact, np.linalg.norm(exact.astype(float))
    means = [each.mean(axis=0, dtype=float) for each in (approximate, exact)]
    ranked = all(len(np.unique(each)) > 1 for each in means)
    correlate = import_extra("scipy.stats", "audit").spearmanr
    return {
        "rank_correlation": float(correlate(*means).statistic) if ranked else None,
        "error_variance": statistics.mean(errors.var(axis=0)),
        "relative_error": float(np.linalg.norm(errors) / scale) if scale else None,
    }


def _median(values: Sequence[float]) -> float | None:
    return float(np.median(values)) if values else None


def _ratio(above: Array, below: Array) -> Array:
    ratio: Array = np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)
    return ratio
