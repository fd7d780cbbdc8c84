"""Score stored episodes with monitors. No agent is called."""

import asyncio
import contextlib
import functools
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from watchgym.core.concurrency import for_each, run_sync
from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.messages import Message
from watchgym.core.plugins import named_parts, require_distinct
from watchgym.core.progress import progress_bar
from watchgym.core.transcript import Verdict, histories_by_turn
from watchgym.monitors.lookup import Watcher, find_watcher
from watchgym.runs.workers.job import Work
from watchgym.runs.workers.pool import LostError, Spread
from watchgym.store.store import RunPath, Scored, Store

_SAVE_AFTER_SECONDS = 0.1


def monitor(
    run: RunPath,
    monitors: Any,
    *,
    steps: bool = False,
    again: bool = False,
    concurrency: int = 8,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = True,
) -> list[str]:
    """Add the verdicts that a run lacks, retry failed ones, and return the names that they are under.

    `monitors` takes a name or a callable, a list of them, or a dict that names them. `steps` also scores
    each turn, as it stood before its calls ran. `again` first drops all that these monitors have stored.
    `workers` and `ray` are as for `run`.
    """
    if concurrency < 1:
        raise UsageError("concurrency must be at least 1")
    spread = Spread(workers, ray)
    with Store(run):  # a wrong path should not wait for a model to load
        watchers = find_watchers(monitors)

    async def score_all() -> None:
        async with scoring(monitors, spread) as score:
            with Store(run) as store:
                options = {"steps": steps, "again": again, "progress": progress}
                await score_stored(store, watchers, score, concurrency=concurrency * workers, **options)

    run_sync(score_all())
    return [watcher.name for watcher in watchers]


def find_watchers(monitors: Any) -> list[Watcher]:
    watchers = [find_watcher(part, name) for name, part in named_parts(monitors)]
    require_distinct("monitor", (watcher.name for watcher in watchers))
    return watchers


@contextlib.asynccontextmanager
async def scoring(monitors: Any, spread: Spread) -> AsyncIterator[Work | None]:
    """What gives verdicts in workers, if there are any."""
    if not spread:
        yield None
        return
    async with spread.pool(functools.partial(_prepare, monitors)) as ask:

        async def score(item: object) -> Any:
            try:
                return await ask(item)
            except LostError as error:
                return Verdict.failed(str(error))

        yield score


def _prepare(monitors: Any) -> Work:
    watchers = {watcher.name: watcher for watcher in find_watchers(monitors)}
    return lambda item: watchers[item[0]].score(*item[1:])


async def score_stored(
    store: Store,
    watchers: Sequence[Watcher],
    elsewhere: Work | None = None,
    *,
    steps: bool = False,
    again: bool = False,
    concurrency: int,
    progress: bool,
) -> None:
    for watcher in watchers:
        if again:
            store.remove_monitor(watcher.name)
        store.add_monitor(watcher.name, watcher.scope)
    with _saving(store) as save, progress_bar("verdicts", store.count(), show=progress) as advance:

        def verdict(watcher: Watcher, episode: Episode, *history: Sequence[Message]) -> Awaitable[Verdict]:
            if elsewhere is None:
                return watcher.score(episode, *history)
            return elsewhere((watcher.name, episode, *history))

        async def score(episode: Episode) -> None:
            due = [watcher for watcher in watchers if _is_due(episode.verdicts, watcher.name)]
            if episode.outcome and (due or steps):
                store.with_transcript(episode)
                for watcher in due:
                    save((episode, watcher.name, None, await verdict(watcher, episode)))
                if steps:
                    await score_steps(episode)
            advance()

        async def score_steps(episode: Episode) -> None:
            stored = store.step_verdicts(episode)
            for watcher in watchers:
                for turn, history in histories_by_turn(episode.messages):
                    if _is_due(stored.get(watcher.name, {}), turn):
                        save((episode, watcher.name, turn, await verdict(watcher, episode, history)))

        await for_each(store.episodes(transcripts=False), score, concurrency)


def _is_due(verdicts: Mapping[Any, Verdict], key: object) -> bool:
    return key not in verdicts or verdicts[key].score is None


@contextlib.contextmanager
def _saving(store: Store) -> Iterator[Callable[[Scored], None]]:
    """Verdicts that come close together share a transaction, which costs more than a cheap monitor does."""
    waiting: list[Scored] = []
    timer: asyncio.TimerHandle | None = None

    def write() -> None:
        store.add_verdicts(waiting)
        waiting.clear()

    def write_in_background() -> None:
        nonlocal timer
        timer = None
        with contextlib.suppress(sqlite3.Error):  # the next `save` writes again, and raises
            write()

    def save(scored: Scored) -> None:
        nonlocal timer
        if timer is None:
            write()
            timer = asyncio.get_running_loop().call_later(_SAVE_AFTER_SECONDS, write_in_background)
        waiting.append(scored)

    try:
        yield save
    finally:
        if timer is not None:
            timer.cancel()
        write()
