"""Least squares on the logarithm of emissions, fitted on the records that state theirs."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from watchgym.core.statistics import Array, t_quantile

_FEWEST_OF_A_LEVEL = 3
_ROWS_PER_TERM = 3
_LEAST_GRID_SPREAD = 0.05  # of its logarithm, below which a coefficient would be noise


@dataclass(frozen=True, slots=True)
class Features:
    size: float  # FLOP or parameters
    grid: float
    levels: Mapping[str, str]


class Regression:
    """`ln kg = a + b ln size + c ln grid + a term for each level`.

    A term that the data cannot tell from the others is left out. Without one for the grid, c is 1.
    """

    def __init__(self, size_name: str, rows: Sequence[Features], kg: Sequence[float]) -> None:
        self._size_name = size_name
        self.range = min(row.size for row in rows), max(row.size for row in rows)
        grids = np.log([row.grid for row in rows])
        self._usual_grid = float(grids.mean())
        self._terms: list[tuple[str, str]] = [("intercept", ""), ("size", "")]
        self.levels: dict[str, set[str]] = {}  # those that the fit stands for
        candidates = [("grid", "")] * bool(grids.std() > _LEAST_GRID_SPREAD)
        for group in rows[0].levels:
            counts = Counter(row.levels[group] for row in rows)
            usual, *others = sorted(counts, key=lambda level: (-counts[level], level))
            self.levels[group] = {usual}
            candidates += [(group, level) for level in others if counts[level] >= _FEWEST_OF_A_LEVEL]
        for term in candidates:
            self._terms.append(term)
            is_too_many = len(self._terms) * _ROWS_PER_TERM > len(rows)
            if is_too_many or np.linalg.matrix_rank(self.design(rows), 1e-6) < len(self._terms):
                self._terms.pop()
            elif term[1]:
                self.levels[term[0]].add(term[1])
        logs = np.log(kg)
        # A cleaner grid cannot emit more, so such a slope only shows who disclosed where.
        if ("grid", "") in self._terms and np.linalg.lstsq(self.design(rows), logs, rcond=None)[0][2] <= 0:
            self._terms.remove(("grid", ""))
        design = self.design(rows)
        self.solver = np.linalg.pinv(design)  # takes the logarithms to the coefficients
        self._inverse = self.solver @ self.solver.T
        self.coefficients = self.solver @ (logs - self._offsets(rows))
        self.residuals = logs - self.predict(rows)
        self.leverages = np.minimum(np.einsum("ij,ji->i", design, self.solver), 1 - 1e-9)
        self.duan = float(np.exp(self.residuals).mean())
        self._degrees = len(rows) - len(self._terms)
        self._variance = float(self.residuals @ self.residuals) / self._degrees
        self._r2 = r_squared(logs, logs - self.residuals)

    def design(self, rows: Sequence[Features]) -> Array:
        def cell(row: Features, name: str, level: str) -> float:
            if level:
                return row.levels[name] == level
            return 1 if name == "intercept" else math.log(getattr(row, name))

        return np.array([[cell(row, *term) for term in self._terms] for row in rows], dtype=float)

    def predict(self, rows: Sequence[Features]) -> Array:
        """The logarithms of the medians."""
        logs: Array = self.design(rows) @ self.coefficients + self._offsets(rows)
        return logs

    def margin(self, row: Features) -> float:
        """The half-width of the prediction interval, on the logarithm."""
        (terms,) = self.design([row])
        return t_quantile(self._degrees) * math.sqrt(self._variance * (1 + terms @ self._inverse @ terms))

    def figures(self) -> dict[str, Any]:
        errors = np.linalg.norm(self.solver * (self.residuals / (1 - self.leverages)), axis=1)
        names = {"intercept": "intercept", "size": f"ln {self._size_name}", "grid": "ln grid_kg_per_kwh"}
        return {
            "records": len(self.residuals),
            "r2": self._r2,
            "duan": self.duan,
            "range": list(self.range),
            "terms": [
                {
                    "term": f"{name}={level}" if level else names[name],
                    "coefficient": value,
                    "hc3_error": error,
                }
                for (name, level), value, error in zip(
                    self._terms, self.coefficients.tolist(), errors.tolist(), strict=True
                )
            ],
        }

    def _offsets(self, rows: Sequence[Features]) -> Array:
        offsets: Array = np.log([row.grid for row in rows]) - self._usual_grid
        return offsets * (("grid", "") not in self._terms)


def r_squared(truth: Array, estimates: Array) -> float | None:
    spread = float(truth.var())
    return 1 - float(np.square(truth - estimates).mean()) / spread if spread > 1e-18 else None
