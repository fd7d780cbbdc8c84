"""How wrong each tier is on records whose emissions are known, and hidden from it."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from watchgym.components.carbon.assumptions import Assumptions
from watchgym.components.carbon.records import Record
from watchgym.components.carbon.regression import r_squared
from watchgym.components.carbon.tiers import Estimated, Estimator
from watchgym.core.statistics import rate

FOLDS = 5

_HIDDEN = {1: ["emissions_kg", "energy_kwh"]}
_HIDDEN[2] = [*_HIDDEN[1], "hours", "device_hours"]
_HIDDEN[3] = [*_HIDDEN[2], "flop", "tokens", "epochs", "forward_flop", "samples"]


def held_out(
    known: Sequence[Estimated],
    assumptions: Assumptions,
    fitted_tiers: Sequence[int],
    seed: int,
    advance: Callable[[], None],
) -> list[dict[str, Any]]:
    """Cross-validation. Records with the same emissions share a fold, since one would give away the other."""
    kg = np.array([each.footprint.kg_co2e for each in known], dtype=float)
    distinct, groups = np.unique(np.log(kg).round(9), return_inverse=True)
    folds = np.random.default_rng(seed).permutation(len(distinct))[groups] % FOLDS
    trials: dict[int, list[dict[str, Any]]] = {tier: [] for tier in _HIDDEN}
    for fold in range(FOLDS):
        taught = [each for each, its in zip(known, folds, strict=True) if its != fold]
        estimator = Estimator(assumptions, taught, dict.fromkeys(fitted_tiers, 3))
        median = float(np.median(kg[folds != fold])) if taught else None
        for index in np.flatnonzero(folds == fold).tolist():
            record = known[index].record
            is_disclosed = bool(record.emissions_kg or record.energy_kwh)
            for tier in _HIDDEN:
                guess = estimator(_hide(record, tier)).footprint
                if guess.tier == tier and (is_disclosed or tier > 1):
                    truth = {"truth": float(kg[index]), "median": median, "disclosed": is_disclosed}
                    trials[tier].append(asdict(guess) | truth)
        advance()
    return [{"tier": tier} | _figures(rows) for tier, rows in trials.items() if rows]


def _hide(record: Record, tier: int) -> Record:
    return dataclasses.replace(record, **dict.fromkeys(_HIDDEN[tier]))  # type: ignore[arg-type]


def _figures(rows: list[dict[str, Any]]) -> dict[str, Any]:
    truth, guesses = (np.log([row[key] for row in rows]) for key in ("truth", "kg_co2e"))
    medians = [row["median"] for row in rows]
    return {
        "records": len(rows),
        "disclosed": sum(row["disclosed"] for row in rows),
        "methods": sorted({row["method"] for row in rows}),
        "error_factor": float(np.exp(np.median(abs(guesses - truth)))),
        "baseline_error_factor": float(np.exp(np.median(abs(np.log(medians) - truth))))
        if all(medians)
        else None,
        "r2": r_squared(truth, guesses),
        "coverage": asdict(
            rate(sum(r["low"] * (1 - 1e-9) <= r["truth"] <= r["high"] * (1 + 1e-9) for r in rows), len(rows))
        ),
        "pairs_kg": [[row["truth"], row["kg_co2e"]] for row in rows],
    }
