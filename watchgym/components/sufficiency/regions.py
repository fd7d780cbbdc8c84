"""The pairs of PPV (p) and false omission rate (q) that one group's calibrated scores can reach."""

from dataclasses import dataclass

import numpy as np

from watchgym.core.statistics import Array

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Curve:
    """q = (a p + b) / (c p + d), with one row (a, b, c, d) for each piece between the rising `ends`."""

    ends: Array
    pieces: Array

    def pieces_at(self, p: Array) -> Array:
        return self.pieces[np.clip(np.searchsorted(self.ends, p) - 1, 0, len(self.pieces) - 1)]

    def __call__(self, p: Array) -> Array:
        a, b, c, d = self.pieces_at(p).T
        return np.asarray((a * p + b) / (c * p + d))


class Region:
    def __init__(self, scores: Array, masses: Array) -> None:
        values, places = np.unique(-scores, return_inverse=True)
        self._places, self._masses = places, np.bincount(places, masses) / masses.sum()
        self._scores = -values
        # Accepting from the top down: the share accepted, and the share that is accepted and positive.
        self._rates = np.append(0, self._masses.cumsum())
        self._hits = np.append(0, (self._masses * self._scores).cumsum())
        self.base_rate, self.top = float(self._hits[-1]), float(self._scores[0])

    def edge(self) -> Curve | None:
        """The lowest q for each p, which soft thresholds reach. A single score has none."""
        if len(self._scores) < 2:
            return None
        s, base = self._scores[1:], self.base_rate
        excess = self._hits[1:-1] - s * self._rates[1:-1]
        pieces = np.stack([base - excess, -base * s, np.ones_like(s), -s - excess], axis=1)
        pieces[-1] = 0, s[-1], 0, 1  # only the lowest score is ever rejected, and the formula is 0/0
        return Curve((self._hits[1:] / self._rates[1:])[::-1], pieces[::-1])

    def rate(self, p: Array, q: Array) -> Array:
        """The share accepted, which p, q and the base rate fix."""
        rate = (self.base_rate - q) / (p - q)
        return np.where(abs(rate) < TOLERANCE, 0.0, np.where(abs(rate - 1) < TOLERANCE, 1.0, rate))

    def reaches(self, p: Array, q: Array, min_rate: float) -> Array:
        rate = self.rate(p, q)
        rarer = np.minimum(rate, 1 - rate)
        most_hits = np.interp(rate, self._rates, self._hits) + TOLERANCE * rarer + 1e-14
        return np.asarray((rarer >= min_rate * (1 - TOLERANCE)) & ((rarer == 0) | (rate * p <= most_hits)))

    def chances(self, p: float, q: float) -> Array:
        """For each score as it was given, the chance of yes: a soft threshold, mixed with a blind coin."""
        rate = float(self.rate(np.array(p), np.array(q)))
        if rate in (0, 1):
            return np.full(len(self._places), rate)
        threshold = np.clip((rate - self._rates[:-1]) / self._masses, 0, 1)
        best = float(np.interp(rate, self._rates, self._hits)) / rate
        weight = 1.0 if p >= best else (p - self.base_rate) / (best - self.base_rate)
        return np.asarray(np.clip(weight * threshold + (1 - weight) * rate, 0, 1).round(12)[self._places])
