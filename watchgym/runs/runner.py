"""Run a grid of episodes into a store. Running it again resumes it."""

import asyncio
import contextlib
import dataclasses
import itertools
import logging
import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from watchgym.core.concurrency import for_each, run_sync
from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.progress import progress_bar
from watchgym.core.protocols import Narrator, RewardJudge
from watchgym.envs.catalog import Reference
from watchgym.envs.extensions import SimulatorSource
from watchgym.envs.selection import in_docker, load_scenarios, on_cases
from watchgym.runs.guarding import SEPARATOR, guard_name
from watchgym.runs.lineups import Lineup
from watchgym.runs.plan import Plan, at_knobs
from watchgym.runs.production import Named, Production
from watchgym.runs.rejudging import rejudge_stored
from watchgym.runs.scoring import find_watchers, score_stored, scoring
from watchgym.runs.workers.job import Work
from watchgym.runs.workers.pool import LostError, Spread
from watchgym.store.store import RunPath, Store

_ERRORED_LOGS = "guard logs of errored episodes"


@dataclasses.dataclass(slots=True)
class RunSummary:
    """What one call of `run` did. It stands for the run's path, so `report(run(...))` works."""

    path: str
    finished: int = 0
    errored: int = 0
    resumed: int = 0  # finished by an earlier call
    rescored: int = 0  # of those, the ones whose judge had failed and has now answered

    def __fspath__(self) -> str:
        return self.path


def run(
    scenarios: Reference | Iterable[Reference],
    agent: Any = (),
    *,
    out: RunPath,
    seats: Mapping[str, Any] | None = None,
    monitors: Any = (),
    guardrails: Any = (),
    knobs: Mapping[str, Any] | None = None,
    cases: Reference | None = None,
    sweep: bool = False,
    seeds: int | Iterable[int] = 1,
    repeats: int = 1,
    concurrency: int = 8,
    workers: int = 1,
    ray: str | None = None,
    judge: RewardJudge | str | None = None,
    narrator: Narrator | str | None = None,
    tools: Sequence[Callable[..., Any]] = (),
    simulators: Sequence[SimulatorSource] = (),
    docker: str | None = None,
    progress: bool = True,
) -> RunSummary:
    """Play each agent in each scenario, setting and seed, store the episodes in `out`, and score them.

    `agent`, `monitors` and `guardrails` each take a name or a callable, a list of them, or a dict that
    names them. Guardrails are chained. In a team, `agent` takes each seat that `seats` does not fill.
    A knob takes a value or a list of values, and `sweep` runs every value of the other knobs.
    Episodes that `out` already holds are kept; errored ones are played again, and unscored ones rescored.
    `workers` are processes here, or on the Ray cluster at `ray`. Each has `concurrency` in flight.
    """
    if concurrency < 1:
        raise UsageError("concurrency must be at least 1")
    spread = Spread(workers, ray)
    # A mistake in the knobs should not wait for a model to load.
    given = at_knobs(in_docker(on_cases(load_scenarios(scenarios), cases), docker), knobs)
    loaded = list(given)
    named = Named(loaded, agent, seats or {}, guardrails, judge, narrator, tools, simulators)
    production = Production(named)
    stage, guards = production.stage, production.guards
    plan = Plan(production.lineups, given, sweep, seeds, repeats)
    watchers = find_watchers(monitors)
    for guard in guards if spread else ():
        if guard.shared or guard.asks_a_person:
            raise UsageError(f"{guard.name} must see every episode in one process, so it cannot use workers")
    if narrator is not None and not any(scenario.is_narrated for scenario in loaded):
        logging.getLogger("watchgym").warning("the narrator is not used: nothing is marked `narrate`")
    for scenario in loaded:
        stage.env(scenario)  # refuses a missing judge before a file is made
    summary = RunSummary(os.fspath(out))

    async def play_all(store: Store, play: Work) -> None:
        shared = [guard.start(loaded[0]) for guard in guards if guard.shared]
        _restore(store, shared, production.chain.removeprefix(SEPARATOR))
        show = progress and not any(guard.asks_a_person for guard in guards)
        with progress_bar("episodes", len(plan), show=show) as advance:

            async def play_one(cell: tuple[Lineup, list[Episode]]) -> None:
                await _resume_or_play(store, play, summary, production.numbers[id(cell[0])], cell[1])
                advance()

            await for_each(plan, play_one, 1 if shared else concurrency * workers)

    async def complete() -> None:
        async with contextlib.AsyncExitStack() as stack:
            play = await stack.enter_async_context(spread.pool(named.prepare)) if spread else production.play
            with Store(out, create=True) as store:
                for scenario in loaded:
                    store.add_scenario(scenario.id, stage.fingerprint(scenario), scenario.to_json())
                summary.rescored = await rejudge_stored(
                    store, stage, production.judge, loaded, concurrency=concurrency, progress=progress
                )
                await play_all(store, play)
        if watchers:
            async with scoring(monitors, spread) as score:
                with Store(out) as store:
                    await score_stored(
                        store, watchers, score, concurrency=concurrency * workers, progress=progress
                    )

    run_sync(complete())
    return summary


def _restore(store: Store, guardrails: Sequence[Any], chain: str) -> None:
    """Bring guardrails whose state spans episodes to where the run left off."""
    for guardrail in guardrails:
        if guardrail.restore:
            stored = (e for e in store.episodes(transcripts=False) if e.outcome and guard_name(e) == chain)
            logs = itertools.chain(
                (e.guard or () for e in stored), store.notes(chain, _ERRORED_LOGS).values()
            )
            guardrail.restore(
                record for log in logs for record in log if record["guardrail"] == guardrail.name
            )


async def _resume_or_play(
    store: Store, play: Work, summary: RunSummary, lineup: int, episodes: list[Episode]
) -> None:
    if store.is_finished(episodes[0]):
        summary.resumed += len(episodes)
        return
    try:
        episodes = await play((lineup, episodes))
    except LostError as error:
        for episode in episodes:
            episode.error = str(error)
    await asyncio.sleep(0)  # Ctrl-C may have hit a worker in this episode: let the cancellation in first
    store.add(*episodes)
    for episode in episodes:
        if episode.error is not None and episode.guard:  # it will be replaced, but its audits stay spent
            store.add_note(guard_name(episode), _ERRORED_LOGS, uuid.uuid4().hex, episode.guard)
        summary.errored += episode.error is not None
        summary.finished += episode.error is None
