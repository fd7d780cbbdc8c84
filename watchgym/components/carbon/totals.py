"""Add estimates up, with an interval."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from watchgym.components.carbon.regression import Regression
from watchgym.components.carbon.tiers import Estimated, atci
from watchgym.core.statistics import CONFIDENCE, Array

_REPLICATES = 2000
_MARGIN = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_LARGEST_LOG = 200


def totals(estimates: Sequence[Estimated], fits: Mapping[int, Regression], seed: int) -> dict[str, Any]:
    """In all, and by tier. A replicate draws each assumption once, since the records share its error."""
    random = np.random.default_rng(seed)
    names = sorted({name for each in estimates for name in each.doubts})
    errors = random.standard_normal((_REPLICATES, len(names))) / _MARGIN
    tiers, everything = [], np.zeros(_REPLICATES)
    for tier in (1, 2, 3):
        members = [each for each in estimates if each.footprint.tier == tier]
        if members:
            members.sort(key=lambda each: (each.footprint.kg_co2e, each.record.name))  # whatever their order
            draws = _draws(members, fits.get(tier), names, errors, random)
            tiers.append({"tier": tier} | _figures(members, fits, draws))
            everything += draws
    return {"total": _figures(estimates, fits, everything), "tiers": tiers}


def _draws(
    members: Sequence[Estimated],
    fit: Regression | None,
    names: list[str],
    errors: Array,
    random: np.random.Generator,
) -> Array:
    logs = np.log([each.footprint.kg_co2e or 0 for each in members])
    doubts = np.array([[each.doubts.get(name, 0) for name in names] for each in members])
    regressed = [index for index, each in enumerate(members) if each.features]
    if fit and regressed:
        design = fit.design([each.features for each in members if each.features])
        order = np.argsort(fit.residuals)
        residuals, solver = (fit.residuals / np.sqrt(1 - fit.leverages))[order], fit.solver[:, order]
    sums = np.empty(len(errors))
    for replicate, error in enumerate(errors):
        drawn = logs + doubts @ error
        if fit and regressed:
            # The wild bootstrap keeps each record in the fit, so that a rare level never drops out.
            shift = solver @ (residuals * random.choice([-1, 1], len(residuals)))
            drawn[regressed] += design @ shift + random.choice(residuals, len(regressed))
        sums[replicate] = np.exp(np.minimum(drawn, _LARGEST_LOG)).sum()
    return sums


def _figures(members: Sequence[Estimated], fits: Mapping[int, Regression], draws: Array) -> dict[str, Any]:
    # A regression gives a median, and medians add up to too little.
    means = [
        (each.footprint.kg_co2e or 0) * (fits[each.footprint.tier or 0].duan if each.features else 1)
        for each in members
    ]
    if not means:
        return (
            {"records": 0} | dict.fromkeys(("kg_co2e", "low", "high", "atci_g_per_eflop")) | {"with_flop": 0}
        )
    kg = math.fsum(means)
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    if not any(each.doubts or each.features for each in members):
        low = high = kg
    pairs = [(mean, e.footprint.flop) for mean, e in zip(means, members, strict=True) if e.footprint.flop]
    return {
        "records": len(members),
        "kg_co2e": kg,
        "low": min(low, kg),
        "high": max(high, kg),
        "atci_g_per_eflop": atci(*map(math.fsum, zip(*pairs, strict=True))) if pairs else None,
        "with_flop": len(pairs),
    }
