"""Spread out requests that are ready at the same moment.

Requests that start together go through every stage together, each waiting on the CPU work of all the
others, and they stay together turn after turn. Sent a few milliseconds apart, they never meet.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator

_WIDEST_GAP = 0.0035  # a little over the CPU time of one request and its step


class Pacer:
    def __init__(self) -> None:
        self._open = 0
        self._next_start = 0.0
        self._latency = math.inf  # of the latest request

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        self._open += 1
        try:
            # Below the gap at which replies arrive by themselves, so pacing never caps the rate.
            gap = min(_WIDEST_GAP, 0.9 * self._latency / self._open)
            now = time.monotonic()
            start = max(now, self._next_start)
            self._next_start = start + gap
            if start > now:
                await asyncio.sleep(start - now)
            yield
            self._latency = time.monotonic() - start
        finally:
            self._open -= 1
