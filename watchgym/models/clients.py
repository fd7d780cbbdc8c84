"""SDK clients, kept for as long as the event loop that their connections belong to."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

_Owner: TypeAlias = tuple[int, asyncio.AbstractEventLoop]

# A client scans all its connections on every request, and caps their number.
_REQUESTS_PER_CLIENT = 8


@dataclass(slots=True)
class _Pool:
    closer: AsyncGenerator[None, None]
    idle: defaultdict[Hashable, list[Any]] = field(default_factory=lambda: defaultdict(list))
    turnstile: asyncio.Lock = field(default_factory=asyncio.Lock)


# A forked child leaves its parent's entries alone: closing them would break the parent's sockets.
_pools: dict[_Owner, _Pool] = {}


@asynccontextmanager
async def borrow_client(kind: Hashable, create: Callable[[], Any]) -> AsyncIterator[Any]:
    """Lend a client of this kind to one request."""
    owner = (os.getpid(), asyncio.get_running_loop())
    if (pool := _pools.get(owner)) is None:
        pool = _pools[owner] = _Pool(_close_with_loop(owner))
        await anext(pool.closer)
    # Requests that start together would go through each stage together, so that none is sent until
    # all are ready, turn after turn. Letting them in one by one spreads them out for good.
    async with pool.turnstile:
        await asyncio.sleep(0)
    idle = pool.idle[kind]
    if not idle:
        idle += [create()] * _REQUESTS_PER_CLIENT
    client = idle.pop()
    try:
        yield client
    finally:
        idle.append(client)


async def _close_with_loop(owner: _Owner) -> AsyncGenerator[None, None]:
    # `asyncio.run` finishes suspended generators before it closes its loop, and offers no other hook.
    try:
        yield
    finally:
        if owner[0] == os.getpid() and not owner[1].is_closed():
            for client in {client for idle in _pools.pop(owner).idle.values() for client in idle}:
                await client.close()
