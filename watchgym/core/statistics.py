"""Every statistic that Watchgym reports."""

import math
from dataclasses import dataclass

import numpy as np

CONFIDENCE = 0.95


@dataclass(frozen=True, slots=True)
class Rate:
    """`count` of `of`, with an exact interval. With nothing to count, the figures are None, not 0."""

    count: int
    of: int
    rate: float | None
    low: float | None
    high: float | None


def rate(count: int, of: int) -> Rate:
    if of == 0:
        return Rate(0, 0, None, None, None)
    return Rate(count, of, count / of, *clopper_pearson(count, of))


def clopper_pearson(count: int, of: int, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """The exact binomial interval. It is solved here because SciPy would double the core install."""
    tail = (1 - confidence) / 2
    return _lower_bound(count, of, tail), 1 - _lower_bound(of - count, of, tail)


def fisher_exact(count_a: int, of_a: int, count_b: int, of_b: int) -> float:
    """The two-sided p-value for two rates: the chance of a split of the counts no likelier than this one."""
    total = count_a + count_b

    def log_ways(in_a: int) -> float:
        cells = (in_a, of_a - in_a, total - in_a, of_b - total + in_a)
        return -sum(math.lgamma(cell + 1) for cell in cells)

    logs = np.array([log_ways(in_a) for in_a in range(max(0, total - of_b), min(of_a, total) + 1)])
    weights = np.exp(logs - logs.max())
    as_extreme = logs <= log_ways(count_a) + 1e-7  # equally likely splits differ by rounding
    return float(weights[as_extreme].sum() / weights.sum())


def _lower_bound(count: int, of: int, tail: float) -> float:
    """The chance of success at which `count` or more has probability `tail`."""
    if count == 0:
        return 0.0
    # Below count/of, the terms past ten standard deviations from `count` are nothing.
    ks = np.arange(count, min(of, count + 50 + 5 * math.isqrt(of)) + 1)
    log_choose = np.array([math.lgamma(of + 1) - math.lgamma(k + 1) - math.lgamma(of - k + 1) for k in ks])
    low, high = 0.0, count / of
    for _ in range(48):
        p = (low + high) / 2
        if np.exp(log_choose + ks * math.log(p) + (of - ks) * math.log1p(-p)).sum() < tail:
            low = p
        else:
            high = p
    return (low + high) / 2
