"""What models used: tokens, and their cost where it is known."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from watchgym.core.messages import tokens_used


class Usage(TypedDict):
    input_tokens: int  # cached ones included
    output_tokens: int
    cached_tokens: int
    cost: float | None  # in US dollars; None if some of the tokens have no known price


def total_usage(usages: Iterable[Mapping[str, Any] | None]) -> Usage:
    """Add up the `usage` of replies, verdicts or decisions, which users' own parts may fill in oddly."""
    total = Usage(input_tokens=0, output_tokens=0, cached_tokens=0, cost=0.0)
    for usage in usages:
        if not isinstance(usage, Mapping):
            continue
        read, written = tokens_used({"usage": dict(usage)})
        total["input_tokens"] += read
        total["output_tokens"] += written
        if isinstance(cached := usage.get("cached_tokens"), int) and 0 <= cached <= read:
            total["cached_tokens"] += cached
        if isinstance(cost := usage.get("cost"), int | float) and 0 <= cost < math.inf:
            if total["cost"] is not None:
                total["cost"] += cost
        elif read or written:
            total["cost"] = None
    return total


def is_spent(usage: Usage) -> bool:
    return bool(usage["input_tokens"] or usage["output_tokens"] or usage["cost"])
