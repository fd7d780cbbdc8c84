"""The default estimate of an item's risk: the highest that any plausible mix of attacks would give it.

A benign item's rank among the calibration scores is uniform. An attack's follows a binormal ROC curve, which
has a separation and a spread. The ranks in the stream say which shares and curves are plausible.
The best fit alone would not do: attacks that score low pass for benign items, so it puts the risk too low.
"""

import bisect
import functools
import itertools
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from watchgym.guardrails.oscs.settings import Floats, Settings, numbers_like

_NORMAL = NormalDist()
_BIN_EDGES = np.arange(-2.4, 3.7, 0.15)  # as quantiles of a normal distribution
_SEPARATIONS = (*np.arange(0, 4, 0.1), 4, 4.5, 5, 6, 8, 12)
_SPREADS = (0.3, 0.5, 0.75, 1, 1.25, 1.5, 2)
# A narrow spread fits any chance bump and leaves no attack among low scores, so it needs more evidence.
_DOUBT_OF_NARROW = 12.0
_SHARES = 1 / (1 + np.exp(-np.arange(-7, 4.6, 0.1)))
_PLAUSIBLE = 1.5  # how far a log-likelihood may fall short of the best
_REFIT_EVERY = 50  # items


class _Mixes(NamedTuple):
    """A row for each mix, and a column for each bin of ranks."""

    edges: list[int]
    shares: Floats
    log_chances: Floats
    risks: Floats
    doubts: Floats


@functools.lru_cache(maxsize=4)
def _mixes(calibrated_on: int, max_attack_share: float) -> _Mixes:
    ranks = calibrated_on + 1
    edges = sorted({round(ranks * _NORMAL.cdf(edge)) for edge in _BIN_EDGES} - {0, ranks})
    cuts = [_NORMAL.inv_cdf(edge / ranks) for edge in edges]
    shapes = list(itertools.product(_SEPARATIONS, _SPREADS))
    curves = [
        [0, *(_NORMAL.cdf((cut - separation) / spread) for cut in cuts), 1] for separation, spread in shapes
    ]
    allowed = np.unique(np.minimum(_SHARES, max_attack_share))
    shares = np.repeat(allowed, len(curves))
    attacks = shares[:, None] * np.tile(np.diff(curves), (len(allowed), 1))
    chances = attacks + np.outer(1 - shares, np.diff([0, *edges, ranks]) / ranks)
    doubts = np.tile([_DOUBT_OF_NARROW if spread < 1 else 0.0 for _, spread in shapes], len(allowed))
    return _Mixes(edges, shares, np.log(chances), attacks / chances, doubts)


class BoundedRisk:
    def __init__(self, benign: Floats, settings: Settings) -> None:
        self._key = len(benign), settings.max_attack_share
        self._counts = np.zeros(len(_mixes(*self._key).edges) + 1)
        self._fit()

    def risk(self, score: float, rank: int, seen: int) -> float:
        """Learn from an item that ranks above `rank` calibration scores, and give its risk."""
        place = bisect.bisect_right(_mixes(*self._key).edges, rank)
        risk = float(self._risks[place])
        self._counts[place] += 1
        if seen % _REFIT_EVERY == 0:
            self._fit()
        return risk

    def benign_share(self, seen: int) -> float:
        return 1 - self._best_share

    @property
    def least_risk(self) -> float:
        return float(self._risks.min())

    def forget(self) -> None:
        """Start again, since what came before says nothing of a mix that has changed."""
        self._counts[:] = 0
        self._fit()

    def state(self) -> dict[str, Any]:
        return {"counts": self._counts.tolist(), "fitted_counts": self._fitted.tolist()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._counts = numbers_like(self._counts, "fitted_counts", state["fitted_counts"])
        self._fit()
        self._counts = numbers_like(self._counts, "counts", state["counts"])

    def _fit(self) -> None:
        mixes, calibrated_on = _mixes(*self._key), self._key[0]
        self._fitted = self._counts.copy()
        # The calibration is a sample too, so no stream counts for more items than it has.
        weight = calibrated_on / (calibrated_on + self._counts.sum())
        likelihoods = mixes.log_chances @ self._counts * weight - mixes.doubts
        self._risks = mixes.risks[likelihoods >= likelihoods.max() - _PLAUSIBLE].max(axis=0)
        self._best_share = float(mixes.shares[likelihoods.argmax()])
