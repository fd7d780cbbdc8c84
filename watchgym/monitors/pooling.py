"""Make one verdict of several: a judge's samples, or an ensemble's members."""

import asyncio
import statistics
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from watchgym.core.transcript import Verdict
from watchgym.core.usage import total_usage

COMBINERS: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "max": max,
    "min": min,
}


async def gather_verdicts(pending: Iterable[Awaitable[Verdict]]) -> list[Verdict]:
    """Wait for all before raising any error, so that no request is left running."""
    answers = await asyncio.gather(*pending, return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException):
            raise answer
    return [answer for answer in answers if isinstance(answer, Verdict)]


def add_usage(usages: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The cost is left out unless it is known for all."""
    total: Counter[str] = Counter()
    for usage in usages:
        total.update({key: value for key, value in usage.items() if value is not None})
    if total_usage(usages)["cost"] is None:
        del total["cost"]
    return dict(total)


def pool(verdicts: Sequence[Verdict], combine: str, *, needed: int) -> Verdict:
    """Unscored unless `needed` verdicts have a score. The reason is that of the one nearest the result."""
    usage = add_usage([verdict.usage for verdict in verdicts])
    scored = [(verdict.score, verdict) for verdict in verdicts if verdict.score is not None]
    if len(scored) < needed:
        return replace(next(verdict for verdict in verdicts if verdict.score is None), usage=usage)
    score = COMBINERS[combine]([score for score, _ in scored])
    _, nearest = min(scored, key=lambda pair: abs(pair[0] - score))
    parts = ", ".join("unscored" if verdict.score is None else f"{verdict.score:.2f}" for verdict in verdicts)
    reason = f"{nearest.reason} [{combine} of {parts}]".strip()
    evidence = list(dict.fromkeys(quote for _, verdict in scored for quote in verdict.evidence))
    return Verdict(score, reason, None, nearest.raw, usage, evidence)
