"""Estimate a record from the best evidence that it has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from watchgym.components.carbon.assumptions import Assumptions
from watchgym.components.carbon.columns import record_of, renamed, require_known
from watchgym.components.carbon.formulas import Working
from watchgym.components.carbon.records import Record
from watchgym.components.carbon.regression import Features, Regression
from watchgym.core.errors import UsageError

_FEWEST_OF_A_KIND = 3


@dataclass(frozen=True, slots=True)
class Footprint:
    """A training's emissions in kg CO2e, with a 95% interval. Without a `tier`, the figures are None."""

    name: str
    tier: int | None
    method: str
    kg_co2e: float | None = None
    low: float | None = None
    high: float | None = None
    kwh: float | None = None
    device_hours: float | None = None
    flop: float | None = None
    atci_g_per_eflop: float | None = None
    imputed: dict[str, Any] = field(default_factory=dict)  # the values that were filled in
    notes: list[str] = field(default_factory=list)


class Estimated(NamedTuple):
    record: Record
    footprint: Footprint
    doubts: dict[str, float]  # by assumption, for totals, in which all records share them
    features: Features | None = None  # if a regression gave it


class Estimator:
    """It fits a regression for each tier that has its `fewest` tier 1 records to learn from."""

    def __init__(
        self,
        assumptions: Assumptions,
        known: Sequence[Estimated] = (),
        fewest: Mapping[int, int] | None = None,
    ) -> None:
        self._assumptions = assumptions
        self.fits: dict[int, Regression] = {}
        self._shifts: dict[int, dict[str, Any]] = {}  # how each assumption moves the coefficients
        for tier, least in (fewest or {}).items():
            usable = _teachers(known, tier)
            rows = [_features(Working(each.record, assumptions), tier) for each in usable]
            if len(rows) >= least and np.log([row.size for row in rows]).std() > 1e-3:
                kg = [each.footprint.kg_co2e or 0 for each in usable]
                fit = self.fits[tier] = Regression("flop" if tier == 2 else "parameters", rows, kg)
                names = sorted({name for each in usable for name in each.doubts})
                self._shifts[tier] = {n: fit.solver @ [e.doubts.get(n, 0) for e in usable] for n in names}

    def __call__(self, record: Record) -> Estimated:
        work = Working(record, self._assumptions)
        if record.emissions_kg:
            return _result(work, 1, "disclosed emissions", record.emissions_kg, record.energy_kwh)
        if record.energy_kwh:
            return _result(work, 1, "disclosed energy", record.energy_kwh * work.grid(), record.energy_kwh)
        if hours := work.stated_hours():
            return _from_hours(work, 1, "device hours", hours)
        if not (record.compute or record.size):
            return Estimated(record, Footprint(record.name, None, "not estimable"), {})
        tier = 2 if record.compute else 3
        # A fit to fine-tunes says nothing of pre-training, and the other way round.
        if (fit := self.fits.get(tier)) and (tier == 2 or record.origin in (None, *fit.levels["kind"])):
            return self._regressed(work, tier, fit)
        return _from_hours(work, tier, "formula", work.hours_for(record.compute or work.guessed_flop()))

    def _regressed(self, work: Working, tier: int, fit: Regression) -> Estimated:
        row = _features(work, tier)
        if not fit.range[0] <= row.size <= fit.range[1]:
            work.notes.append("outside the fitted range")
        for group, level in row.levels.items():
            if level not in fit.levels[group] and fit.levels[group] != {"unknown"}:
                work.notes.append(f"the fit has no term for {group}={level}")
        # The residuals hold this record's own doubts, but not those that all the fitted records share.
        (terms,) = fit.design([row])
        work.doubts = {name: float(terms @ shift) for name, shift in self._shifts[tier].items()}
        kg = _exp(float(fit.predict([row])[0]))
        return _result(work, tier, "regression", kg, margin=fit.margin(row))._replace(features=row)


def estimate(record: Record | Mapping[str, Any], assumptions: Assumptions | None = None) -> Footprint:
    """One training by itself, so tiers 2 and 3 use the formulas. A dict's values may carry units."""
    if not isinstance(record, Record):
        cells, faults = renamed(record, {}), list[str]()
        for column in cells:
            require_known(column)
        record = record_of(cells, "model", faults)
        if faults:
            raise UsageError(faults[0].removeprefix("model: "))
    return Estimator(assumptions or Assumptions())(record).footprint


def _teachers(known: Sequence[Estimated], tier: int) -> list[Estimated]:
    if tier == 2:
        return [each for each in known if each.record.compute]
    sized = [each for each in known if each.record.size]
    kinds = [each.record.origin for each in sized]
    common = {kind for kind in set(kinds) if kinds.count(kind) >= _FEWEST_OF_A_KIND}
    return [each for each in sized if each.record.origin in common]


def _features(work: Working, tier: int) -> Features:
    record = work.record
    if tier == 2:
        family = work.device.name.removesuffix(" PCIe").removesuffix(" NVL") if work.device else "unknown"
        return Features(record.compute or 0, work.grid(), {"hardware": family})
    levels = {"kind": record.origin or "unknown", "modality": (record.modality or "unknown").casefold()}
    return Features(work.size(), work.grid(), levels)


def _from_hours(work: Working, tier: int, method: str, hours: float) -> Estimated:
    kwh = work.energy(hours)
    return _result(work, tier, method, kwh * work.grid(), kwh, hours)


def _result(
    work: Working,
    tier: int,
    method: str,
    kg: float,
    kwh: float | None = None,
    hours: float | None = None,
    margin: float = 0,
) -> Estimated:
    record, factor = work.record, _exp(math.hypot(margin, *work.doubts.values()))
    flop = record.compute
    figures = (kg, kg / factor, kg * factor, kwh, hours or record.device_hours, flop, flop and atci(kg, flop))
    footprint = Footprint(record.name, tier, method, *figures, work.imputed, work.notes)
    return Estimated(record, footprint, work.doubts)


def atci(kg: float, flop: float) -> float:
    """AI training carbon intensity, in g CO2e per EFLOP."""
    return 1000 * kg / (flop / 1e18)


def _exp(log: float) -> float:
    return math.exp(max(-200, min(log, 200)))  # a wild extrapolation stays a JSON number
