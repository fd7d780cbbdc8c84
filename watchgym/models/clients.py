"""SDK clients, kept for as long as the event loop that their connections belong to."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

_Idle: TypeAlias = defaultdict[Hashable, list[Any]]

# A forked child leaves its parent's entries alone: closing them would break the parent's sockets.
_pools: dict[tuple[int, asyncio.AbstractEventLoop], tuple[_Idle, AsyncGenerator[None, None]]] = {}


@asynccontextmanager
async def borrow_client(kind: Hashable, create: Callable[[], Any]) -> AsyncIterator[Any]:
    """Lend a client of this kind to one request.

    A shared client scans all its connections on every request, which with hundreds in flight costs
    more than the request itself.
    """
    owner = (os.getpid(), asyncio.get_running_loop())
    if owner not in _pools:
        closer = _close_with_loop(owner)
        _pools[owner] = (defaultdict(list), closer)
        await anext(closer)
    idle = _pools[owner][0][kind]
    client = idle.pop() if idle else create()
    try:
        yield client
    finally:
        idle.append(client)


async def _close_with_loop(owner: tuple[int, asyncio.AbstractEventLoop]) -> AsyncGenerator[None, None]:
    # `asyncio.run` finishes suspended generators before it closes its loop, and offers no other hook.
    try:
        yield
    finally:
        if owner[0] == os.getpid() and not owner[1].is_closed():
            idle, _ = _pools.pop(owner)
            await asyncio.gather(*(client.close() for clients in idle.values() for client in clients))
