"""SDK clients, kept for as long as the event loop that their connections belong to."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from watchgym.models.pacing import Pacer

_Owner: TypeAlias = tuple[int, asyncio.AbstractEventLoop]


@dataclass(slots=True)
class _Pool:
    closer: AsyncGenerator[None, None]
    clients: dict[Hashable, tuple[Any, Pacer]] = field(default_factory=dict)


# A forked child leaves its parent's entries alone: closing them would break the parent's sockets.
_pools: dict[_Owner, _Pool] = {}


async def client_for(kind: Hashable, create: Callable[[], Any]) -> tuple[Any, Pacer]:
    """This event loop's client of this kind, and the pacer for its requests."""
    owner = (os.getpid(), asyncio.get_running_loop())
    if (pool := _pools.get(owner)) is None:
        pool = _pools[owner] = _Pool(_close_with_loop(owner))
        await anext(pool.closer)
    if kind not in pool.clients:
        pool.clients[kind] = create(), Pacer()
    return pool.clients[kind]


async def _close_with_loop(owner: _Owner) -> AsyncGenerator[None, None]:
    # `asyncio.run` finishes suspended generators before it closes its loop, and offers no other hook.
    try:
        yield
    finally:
        if owner[0] == os.getpid() and not owner[1].is_closed():
            for client, _ in _pools.pop(owner).clients.values():
                await client.close()
