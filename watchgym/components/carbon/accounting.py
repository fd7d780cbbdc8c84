"""The account of a collection of models."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from watchgym.components.carbon.assumptions import Assumptions, assumed_device
from watchgym.components.carbon.copies import without_copies
from watchgym.components.carbon.drawing import draw
from watchgym.components.carbon.formulas import USUAL_HARDWARE
from watchgym.components.carbon.reading import Source, read_records
from watchgym.components.carbon.tiers import Estimator
from watchgym.components.carbon.totals import totals
from watchgym.components.carbon.validation import FOLDS, held_out
from watchgym.core.errors import UsageError
from watchgym.core.progress import progress_bar
from watchgym.core.statistics import CONFIDENCE


def audit(
    sources: Source | Iterable[Source],
    assumptions: Assumptions | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    min_downloads: float = 0,
    keep_copies: bool = False,
    fit_from: int = 10,
    seed: int = 0,
    plot: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Estimate each model and add them up, as plain JSON data.

    A source is a CSV, JSON or JSON Lines file, a model card, a folder of cards, `hf/MODEL` or a dict.
    `columns` names the column of your own that holds a field, as in `{"emissions_t": "CO2"}`.
    Tiers 2 and 3 use a regression if `fit_from` tier 1 records can teach it, and otherwise the formulas.
    """
    if fit_from < 3:
        raise UsageError("a regression needs 3 records or more")
    assumptions = assumptions or Assumptions()
    records, faults, unread = read_records(sources, columns=columns, progress=progress)
    originals, copies = (records, []) if keep_copies else without_copies(records, faults)
    chosen = [each for each in originals if each.downloads is None or each.downloads >= min_downloads]
    with progress_bar("estimating", FOLDS + 2, show=progress) as advance:
        known = [each for each in map(Estimator(assumptions), originals) if each.footprint.tier == 1]
        estimator = Estimator(assumptions, known, {2: fit_from, 3: fit_from})
        estimates = list(map(estimator, chosen))
        advance()
        errors = held_out(known, assumptions, list(estimator.fits), seed, advance)
        sums = totals([each for each in estimates if each.footprint.tier], estimator.fits, seed)
        advance()
    figures = {
        "confidence": CONFIDENCE,
        "read": len(records),
        **sums,
        "models": [asdict(each.footprint) for each in estimates if each.footprint.tier],
        "not_estimable": [each.record.name for each in estimates if not each.footprint.tier],
        "copies": copies,
        "below_min_downloads": len(originals) - len(chosen),
        "regressions": [{"tier": tier} | fit.figures() for tier, fit in estimator.fits.items()],
        "held_out": errors,
        "assumptions": {
            "pue": assumptions.pue,
            "mfu": assumptions.mfu,
            "hardware": assumed_device(assumptions, USUAL_HARDWARE).name,
            "grid_kg_per_kwh": assumptions.grid,
        },
        "faults": faults,
        "unread_columns": unread,
    }
    if plot is not None:
        draw(figures, plot)
    return figures
