"""Run a grid of episodes into a store. Running it again resumes it."""

import contextlib
import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

from watchgym.core.concurrency import call_blocking, run_sync
from watchgym.core.errors import UsageError
from watchgym.core.identity import running
from watchgym.envs.options import AGENT_SIDE, ONE_SEAT, EnvOptions
from watchgym.runs.config import LoadedRun, RunConfig
from watchgym.runs.dispatching import Dispatcher, RunSummary
from watchgym.runs.plan import Plan, at_knobs
from watchgym.runs.rejudging import rejudge_stored
from watchgym.runs.scoring import Scorer, find_monitors, scoring
from watchgym.runs.stopping import Allowance, Budget
from watchgym.runs.store.store import RunPath, Store
from watchgym.runs.workers.pool import Parallelism
from watchgym.scenario.catalog import Reference
from watchgym.scenario.scenario import Scenario
from watchgym.scenario.selection import load_scenarios

__all__ = ["RunSummary", "arun", "run"]


def run(
    scenarios: Reference | Scenario | Iterable[Reference | Scenario],
    agent: Any = (),
    *,
    out: RunPath,
    seats: Mapping[str, Any] | None = None,
    monitors: Any = (),
    guardrails: Any = (),
    knobs: Mapping[str, Any] | None = None,
    sweep: bool = False,
    seeds: int | Iterable[int] = 1,
    repeats: int = 1,
    budget_tokens: int | None = None,
    budget_usd: float | None = None,
    concurrency: int = 8,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = True,
    **options: Any,
) -> RunSummary:
    """Play each agent in each scenario, setting and seed, store the episodes in `out`, and score them.

    Episodes that `out` already holds are kept. Errored ones are played again, unless they had misbehaved,
    and unscored ones are rescored.

    Args:
        scenarios: Shipped ids, suites, files or folders.
        agent: A name or a callable, a list of them, or a dict that names them. In a team, each takes
            every seat that `seats` does not fill.
        out: The run file, which is made or resumed.
        seats: In a team, agents by seat.
        monitors: They score each episode. Given as `agent` is.
        guardrails: They review each input, call and answer, in a chain. Given as `agent` is.
        knobs: By name, a value or a list of values.
        sweep: Run every value of the other knobs, and not only their defaults.
        seeds: The seeds to play, or their number.
        repeats: How often each seed is played.
        budget_tokens: No episode starts once `out` has spent this many tokens.
        budget_usd: Likewise, in US dollars.
        concurrency: The episodes in flight in each worker.
        workers: How many processes play, here or on the Ray cluster.
        ray: The address of a Ray cluster.
        progress: Whether to show progress bars.
        **options: Those of `watchgym.EnvOptions` that shape the world, such as `judge`, `narrator`, `tools`,
            `simulators`, `cases` and `max_turns`.
    """
    if concurrency < 1:
        raise UsageError("concurrency must be at least 1")
    spread, budget = Parallelism(workers, ray), Budget(budget_tokens, budget_usd)
    # A mistake in the knobs should not wait for a model to load.
    env_options = EnvOptions.of(options, without=(*ONE_SEAT, *AGENT_SIDE))
    given = at_knobs(env_options.adapt(load_scenarios(scenarios)), knobs)
    loaded = list(given)
    config = RunConfig(loaded, agent, seats or {}, guardrails, env_options)
    loaded_run = LoadedRun(config)
    runner = loaded_run.runner
    plan = Plan(loaded_run.tasks, given, sweep, seeds, repeats)
    named_monitors = find_monitors(monitors)
    for each in loaded_run.guardrails:
        if spread and (each.shared or each.asks_a_person):
            raise UsageError(f"{each.name} must see every episode in one process, so it cannot use workers")
    if env_options.narrator is not None and not any(scenario.is_narrated for scenario in loaded):
        logging.getLogger("watchgym").warning("the narrator is not used: nothing is marked `narrate`")
    for scenario in loaded:
        runner.check(scenario)
    summary = RunSummary(os.fspath(out))
    parts = [*loaded_run.parts.values(), *runner.parts, *(named.monitor for named in named_monitors)]
    budget.require_prices(*parts)

    async def complete() -> None:
        async with contextlib.AsyncExitStack() as stack:
            play = await stack.enter_async_context(spread.pool(config.prepare)) if spread else loaded_run.play
            score = await stack.enter_async_context(scoring(monitors, spread)) if named_monitors else None
            store = stack.enter_context(Store(out, create=True))
            for scenario in loaded:
                store.add_scenario(scenario.id, runner.fingerprint(scenario), scenario.to_json())
            scorer = Scorer(store, named_monitors, score)
            dispatcher = Dispatcher(store, loaded_run, play, scorer, summary)
            allowance = Allowance(budget, store)
            summary.rescored = await rejudge_stored(
                store, runner, loaded, allowance, concurrency=concurrency, progress=progress
            )
            summary.over_budget = allowance.has_refused
            await dispatcher.play_all(plan, budget, concurrency=concurrency * workers, progress=progress)
            if named_monitors:
                allowance = Allowance(budget, store)
                await scorer.score_all(allowance, concurrency=concurrency * workers, progress=progress)
                summary.over_budget |= allowance.has_refused

    with running(*parts):
        run_sync(complete())
    return summary


async def arun(*arguments: Any, **options: Any) -> RunSummary:
    """`run`, with async agents, tools and monitors on the caller's event loop, which stays free meanwhile.

    Args:
        *arguments: Those of `run`.
        **options: Likewise.
    """
    return await call_blocking(run, *arguments, **options)
