"""The authors' estimate of an item's risk, from Storey's benign share and two Gaussian kernel densities."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from watchgym.core.errors import UsageError
from watchgym.guardrails.oscs.settings import Floats, Settings, count, numbers_like

_MOST_GRID_POINTS = 2_000_000
# Beyond this many bandwidths, a kernel is under 1e-17 of its peak.
_KERNEL_REACH = 9


class PaperRisk:
    def __init__(self, benign: Floats, settings: Settings) -> None:
        self._settings, self._calibrated_on = settings, len(benign)
        self.densities = Densities(
            benign, settings.grid_step, settings.density_floor, standardize=settings.standardize
        )
        self._seen_in_tail = 0

    def risk(self, score: float, rank: int, seen: int) -> float:
        """Learn from an item that ranks above `rank` calibration scores, and give its risk."""
        self.densities.learn(score, weight=seen**-self._settings.gamma)
        self._seen_in_tail += p_value(rank, self._calibrated_on) > self._settings.storey_lambda
        return 1.0 - min(1.0, self.benign_share(seen) * self.densities.benign_over_stream(score))

    def benign_share(self, seen: int) -> float:
        return self._seen_in_tail / (seen * (1 - self._settings.storey_lambda))

    def state(self) -> dict[str, Any]:
        return {"stream_density": self.densities.stream.tolist(), "seen_in_tail": self._seen_in_tail}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.densities.stream = numbers_like(self.densities.stream, "stream_density", state["stream_density"])
        self._seen_in_tail = count("seen_in_tail", state["seen_in_tail"])


def p_value(rank: int, calibrated_on: int) -> float:
    """The conformal p-value: uniform for benign items, and small for suspicious ones."""
    return (1 + calibrated_on - rank) / (calibrated_on + 1)


class Densities:
    """Of the benign scores, and of the stream so far.

    Both are held in standard deviations from the mean of the benign scores, which must be sorted.
    """

    def __init__(self, benign: Floats, grid_step: float, floor: float, *, standardize: bool) -> None:
        # Dividing by the largest first keeps the variance of huge or tiny scores representable.
        self._magnitude = float(np.abs(benign).max())
        shrunk = benign / self._magnitude
        self._mean, self._deviation = float(shrunk.mean()), float(shrunk.std())
        self._benign = (shrunk - self._mean) / self._deviation
        count = len(benign)
        self._benign_bandwidth = math.sqrt(count / (count - 1)) * math.pow(0.75 * count, -0.2)
        self._stream_bandwidth = 1.06 * math.pow(count, -0.2)
        if not standardize:
            grid_step = grid_step / self._magnitude / self._deviation
            floor = floor * self._magnitude * self._deviation
        self._floor = floor
        self._grid = self._make_grid(grid_step)
        self._cell_widths = np.gradient(self._grid)
        self._cell_widths[[0, -1]] /= 2  # the trapezoid rule
        self.stream: Floats = np.zeros_like(self._grid)

    def covers(self, score: float) -> bool:
        return bool(self._grid[0] <= self._standardized(score) <= self._grid[-1])

    def learn(self, score: float, weight: float) -> None:
        # A score off the grid keeps its mass, at the edge. Dropping it would inflate the density of
        # all the others, and a detector that separates perfectly would have everything rejected.
        centre = min(max(self._standardized(score), self._grid[0]), self._grid[-1])
        near, kernel = _kernel(self._grid, centre, self._stream_bandwidth)
        self.stream *= 1 - weight
        self.stream[near] += kernel * (weight / (kernel * self._cell_widths[near]).sum())

    def benign_over_stream(self, score: float) -> float:
        """The ratio of the two densities, at a score that has been learned."""
        if not self.covers(score):
            return 0.0
        point = self._standardized(score)
        _, kernel = _kernel(self._benign, point, self._benign_bandwidth)
        benign = float(kernel.sum()) / (len(self._benign) * self._benign_bandwidth * math.sqrt(math.tau))
        return benign / max(float(np.interp(point, self._grid, self.stream)), self._floor)

    def _standardized(self, score: float) -> float:
        return (score / self._magnitude - self._mean) / self._deviation

    def _make_grid(self, step: float) -> Floats:
        low, high = float(self._benign[0]), float(self._benign[-1])
        span = high - low
        advice = "change grid_step, or leave standardize on"
        if step > self._stream_bandwidth:
            raise UsageError(f"the grid is too coarse for these benign scores; {advice}")
        if 5 * span > step * _MOST_GRID_POINTS:
            raise UsageError(f"the grid would have over {_MOST_GRID_POINTS:,} points; {advice}")
        return np.linspace(low - 2 * span, high + 2 * span, math.ceil(5 * span / step) + 1)


def _kernel(points: Floats, centre: float, bandwidth: float) -> tuple[slice, Floats]:
    """Which of the sorted points a Gaussian bump of height 1 reaches, and its values there."""
    reach = _KERNEL_REACH * bandwidth
    near = slice(points.searchsorted(centre - reach), points.searchsorted(centre + reach))
    return near, np.exp(np.square(points[near] - centre) * (-0.5 / bandwidth**2))
