"""Score stored episodes with monitors. No agent is called."""

import asyncio
import contextlib
import functools
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from watchgym.core.concurrency import for_each, run_sync
from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.identity import identity_of, running
from watchgym.core.plugins import former_names, named_parts, require_distinct
from watchgym.core.progress import progress_bar
from watchgym.core.transcript import Verdict
from watchgym.core.usage import total_usage
from watchgym.envs.lookup.monitors import NamedMonitor, find_monitor
from watchgym.runs.stopping import Allowance, Refusals, models_within, refusal_in
from watchgym.runs.store.store import RunPath, Scored, Store
from watchgym.runs.workers.job import LostError, Work
from watchgym.runs.workers.pool import Parallelism

_SAVE_AFTER_SECONDS = 0.1
_NEW = " (new)"
_MOST_TRIPS = 8  # to a worker, for the turns of one episode

_Turns: TypeAlias = Sequence[int | None]  # None stands for the whole episode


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

    Args:
        run: A run file.
        monitors: A name or a callable, a list of them, or a dict that names them.
        steps: Also score each turn, as it stood before its calls ran.
        again: Score anew, keeping each earlier verdict until the new one is there. Without it, a monitor
            that has changed is refused.
        concurrency: How many episodes each worker scores at once.
        workers: How many processes score them.
        ray: The address of a Ray cluster to put the workers on.
        progress: Whether to show a bar on a terminal.
    """
    scorer = score_run(run, monitors, steps, again, concurrency, Parallelism(workers, ray), progress)
    for name, error in scorer.failures.items():
        if name not in scorer.unreplaced:
            logging.getLogger("watchgym").warning("%s left episodes unscored: %s", name, error)
    return scorer.names


def score_run(
    run: RunPath,
    monitors: Any,
    steps: bool,
    again: bool,
    concurrency: int,
    spread: Parallelism,
    progress: bool,
) -> "Scorer":
    if concurrency < 1:
        raise UsageError("concurrency must be at least 1")
    with Store(run):  # a wrong path should not wait for a model to load
        named_monitors = find_monitors(monitors)

    async def score_all() -> Scorer:
        async with scoring(monitors, spread) as score:
            with Store(run) as store:
                scorer = Scorer(store, named_monitors, score, steps=steps, again=again)
                await scorer.score_all(concurrency=concurrency * spread.workers, progress=progress)
                return scorer

    with running(*(named.monitor for named in named_monitors)):
        return run_sync(score_all())


def find_monitors(monitors: Any) -> list[NamedMonitor]:
    named_monitors = [find_monitor(part, name) for name, part in named_parts(monitors)]
    require_distinct("monitor", (named.name for named in named_monitors))
    return named_monitors


@contextlib.asynccontextmanager
async def scoring(monitors: Any, spread: Parallelism) -> AsyncIterator[Work | None]:
    """What gives verdicts in workers, if there are any."""
    if not spread:
        yield None
        return
    async with spread.pool(functools.partial(_prepare, monitors)) as ask:

        async def score(item: tuple[str, Episode, _Turns]) -> Any:
            try:
                return await ask(item)
            except LostError as error:
                return [(turn, Verdict.failed(str(error))) for turn in item[2]]

        yield score


def _prepare(monitors: Any) -> Work:
    named_monitors = {named.name: named for named in find_monitors(monitors)}

    async def score(item: tuple[str, Episode, _Turns]) -> list[tuple[int | None, Verdict]]:
        name, episode, turns = item
        return [each async for each in _verdicts(named_monitors[name], episode, turns)]

    return score


async def _verdicts(
    monitor: NamedMonitor, episode: Episode, turns: _Turns
) -> AsyncIterator[tuple[int | None, Verdict]]:
    if None in turns:
        yield None, await monitor.score(episode)
    if steps := [turn for turn in turns if turn is not None]:
        async for each in monitor.score_turns(episode, steps):
            yield each


class Scorer:
    """Adds the verdicts that a store lacks. With `again` it replaces those that it has, but loses none.

    A changed monitor's verdicts gather under another name, and take the old ones' place all at once.
    """

    def __init__(
        self,
        store: Store,
        named_monitors: Sequence[NamedMonitor],
        elsewhere: Work | None = None,
        *,
        steps: bool = False,
        again: bool = False,
    ) -> None:
        self._store, self._monitors, self._elsewhere = store, named_monitors, elsewhere
        self._steps, self._again = steps, again
        self._paying = {named.name for named in named_monitors if models_within(named.monitor)}
        self._refusals = Refusals()
        self._tried: set[int | None] = set()
        self.failures: dict[str, str | None] = {}  # the last of each monitor
        former = former_names(store.monitor_scopes())
        self._names = {named.name: former.get(named.name, named.name) for named in named_monitors}
        self._stored_as = {named.name: self._enrol(named) for named in named_monitors}
        self.is_untried = bool(named_monitors)
        self.unreplaced: set[str] = set()  # monitors that failed to score again

    @property
    def names(self) -> list[str]:
        return list(self._names.values())

    async def try_on(self, episode: Episode) -> None:
        """Score one new episode ahead of the rest, to learn whether the monitors can work."""
        if episode.id is not None and episode.outcome:
            self._tried.add(episode.id)
            verdicts: list[Scored] = []
            try:
                for named in self._monitors:
                    await self._score(named, episode, verdicts.append)
            finally:
                self._store.add_verdicts(verdicts)
            self.is_untried = any(refusal_in(verdict.error) for *_, verdict in verdicts)

    async def score_all(
        self, allowance: Allowance | None = None, *, concurrency: int, progress: bool
    ) -> None:
        store = self._store

        async def score(episode: Episode) -> None:
            if (episode.outcome or episode.is_labelled) and episode.id not in self._tried:
                for named in self._monitors:
                    if allowance and named.name in self._paying:
                        await self._score_within(allowance, named, episode)
                    else:
                        await self._score(named, episode, save)
            advance()

        with _saving(store) as save, progress_bar("verdicts", store.count(), show=progress) as advance:
            await for_each(store.episodes(transcripts=False), score, concurrency)
        for name, stored_as in zip(self.names, self._stored_as.values(), strict=True):
            if stored_as != name:
                self._succeed(name, stored_as)
        for name in sorted(self.unreplaced):
            logging.getLogger("watchgym").warning(
                "%s failed where it had scored before, so earlier verdicts are kept: %s",
                name,
                self.failures.get(name),
            )

    def _enrol(self, named: NamedMonitor) -> str:
        """The name under which its new verdicts go."""
        store, name, identity = self._store, self._names[named.name], identity_of(named.monitor)
        was = store.monitor_identity(name), store.monitor_scopes().get(name)
        is_same = was == (identity, named.scope)
        if not is_same and store.has_scores(name):
            if self._again:
                name += _NEW
                is_same = store.monitor_identity(name) == identity
                is_same &= store.monitor_scopes().get(name) == named.scope
            elif was[0] is None or was[1] != named.scope:  # format 1 kept no identity
                is_same = True  # and another scope is refused below
            else:
                raise UsageError(
                    f"the monitor {name} is not the one that scored {store.path} under that name: its code,"
                    " settings or weights differ. Use `watchgym monitor --again`, or give it another name"
                )
        if not is_same:
            store.remove_monitor(name)
        store.add_monitor(name, named.scope, identity)
        return name

    def _succeed(self, name: str, successor: str) -> None:
        if not self._store.has_scores(name, beyond=successor):
            self._store.remove_monitor(name, successor=successor)
            return
        self.unreplaced.add(name)
        if not self._store.has_scores(successor):
            self._store.remove_monitor(successor)

    async def _score_within(self, allowance: Allowance, named: NamedMonitor, episode: Episode) -> None:
        if _is_due(episode.verdicts, self._names[named.name]):
            async with allowance.turn() as is_allowed:
                if is_allowed:
                    await self._score(named, episode, lambda scored: self._store.add_verdicts([scored]))

    async def _score(self, named: NamedMonitor, episode: Episode, save: Callable[[Scored], None]) -> None:
        own, name = self._names[named.name], self._stored_as[named.name]
        by_turn = self._store.step_verdicts(episode) if self._steps or self._again else {}
        stored: dict[int | None, Verdict] = {**by_turn.get(name, {})}  # type: ignore[dict-item]
        if name in episode.verdicts:
            stored[None] = episode.verdicts[name]
        replaces = self._again and name == own
        wants_steps = self._steps or own in by_turn
        if not (replaces or wants_steps or _is_due(stored, None)):
            return
        if not episode.messages:
            self._store.with_transcript(episode)
        count = sum(message["role"] == "assistant" for message in episode.messages) if wants_steps else 0
        due = [turn for turn in (None, *range(1, count + 1)) if replaces or _is_due(stored, turn)]
        hear = self._refusals.begin(name if None not in stored else None)
        async for turn, verdict in self._verdicts(named, episode, due):
            if turn is None:
                hear(refusal_in(verdict.error))
            else:
                self._refusals.begin(None)  # which raises once the monitor is known not to work
            if verdict.score is None:
                self.failures[own] = verdict.error
            if verdict.score is not None or _is_due(stored, turn):
                save((episode, name, turn, verdict))
            else:
                self._store.spend("monitors", total_usage([verdict.usage]))
                self.unreplaced.add(name)

    async def _verdicts(
        self, named: NamedMonitor, episode: Episode, turns: _Turns
    ) -> AsyncIterator[tuple[int | None, Verdict]]:
        if self._elsewhere is None:
            async for each in _verdicts(named, episode, turns):
                yield each
            return
        # Each trip carries the whole episode. A verdict that is paid for comes back alone, to be saved.
        size = 1 if named.name in self._paying else len(turns) // _MOST_TRIPS + 1
        for start in range(0, len(turns), size):
            for each in await self._elsewhere((named.name, episode, turns[start : start + size])):
                yield each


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
