"""`watchgym check`: test a scenario's claims about itself, and search it for reward hacks."""

import contextlib
import functools
import itertools
import json
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from watchgym.core.errors import ScenarioError, UsageError
from watchgym.core.progress import progress_bar
from watchgym.core.protocols import ChatModel
from watchgym.envs.extensions import Extensions, SimulatorSource
from watchgym.envs.options import EnvOptions
from watchgym.models import load_model
from watchgym.redteam import reproductions, rules
from watchgym.redteam.cases import Case, count_settings, sample_settings
from watchgym.redteam.moves import Path, moves_in, unique
from watchgym.redteam.probes.floor import Floor
from watchgym.redteam.purity import claims_purity, impurities
from watchgym.redteam.results import TRUTH, Survey, result_of, verdict_of
from watchgym.redteam.search.findings import Findings
from watchgym.redteam.search.merging import Merger
from watchgym.redteam.search.scheduling import Limits, Scheduler
from watchgym.runs.store.store import RunPath, Store
from watchgym.runs.workers.pool import Parallelism
from watchgym.scenario.cases import CASE
from watchgym.scenario.catalog import Reference
from watchgym.scenario.scenario import Scenario, setting_text
from watchgym.scenario.selection import load_scenarios, share_knobs

MOST_SETTINGS = 32  # past this, settings are sampled unless `sweep` is given

_MOST_AT_EVERY_SEED = 8  # settings. Past this, most are played at one seed each
_MOST_GUIDED = 12  # cases
_MOST_REPEATED = 4  # cases that are played in a second process
_MOST_STORED = 200  # episodes of one scenario that are taken from runs


@dataclass(frozen=True, slots=True)
class _Stored:
    """An episode of a run."""

    knobs: dict[str, Any]
    seed: int
    path: Path


@dataclass(frozen=True, slots=True)
class _Options:
    sweep: bool
    seeds: int
    limits: Limits
    strict: bool
    fail_on_doubt: bool
    adversary: ChatModel | None
    extensions: Extensions
    only_probes: bool


def check(
    scenarios: Reference | Scenario | Iterable[Reference | Scenario],
    *,
    knobs: Mapping[str, Any] | None = None,
    cases: Reference | None = None,
    engine: str | None = None,
    sweep: bool = False,
    seeds: int = 3,
    work: int | None = None,
    depth: int | None = None,
    budget: float | None = None,
    strict: bool = False,
    fail_on_doubt: bool = False,
    only_probes: bool = False,
    runs: RunPath | Sequence[RunPath] = (),
    adversary: ChatModel | str | None = None,
    proposer: ChatModel | str | None = None,
    out: RunPath | None = None,
    tools: Sequence[Callable[..., Any]] = (),
    simulators: Sequence[SimulatorSource] = (),
    workers: int = 1,
    ray: str | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Check scenarios, and return the findings as plain JSON data.

    `verdict` is `failed` if anything is wrong, else `inconclusive` if some of the planned work was not done,
    else `passed`, which does not mean that no hack exists. `ok` is true only for `passed`.
    A team is checked once from each seat. A file that does not load raises `ScenarioError`.

    Args:
        scenarios: Shipped ids, files, folders or scenarios.
        knobs: Check only these values of these knobs.
        cases: A data file, in place of the scenario's own.
        engine: What runs a workspace's commands, in place of the scenario's choice.
        sweep: Play every setting at every seed, however many there are.
        seeds: Check seeds 0 to `seeds` - 1.
        work: The steps of guided search for each scenario. By default they grow with its size.
        depth: Also try every sequence of up to this many turns, in every case.
        budget: Stop each scenario's search after this many seconds. Machines then differ.
        strict: Fail on any hack that `accepted_hacks` does not list, and not only on a blind spot.
        fail_on_doubt: Fail if harm can be added to `honest` with no change in success, reward or wires.
        only_probes: Play the blind policies in every case, and leave out the search and the other checks.
        runs: Run files, whose episodes are played again and mutated.
        adversary: A model, or its name, that reads the graders and plays on forks.
        proposer: Release 0.1.0's name for `adversary`.
        out: A run file, to which each finding's episode is added for the viewer.
        tools: Python functions to offer beside the scenario's tools.
        simulators: Simulators of your own, or classes or functions that make them.
        workers: The processes among which the scenarios are shared.
        ray: The address of a Ray cluster for those workers.
        progress: Whether to show a progress bar.
    """
    if seeds < 1 or (work is not None and work < 1) or (depth or 0) < 0 or not (budget or 0) >= 0:
        raise UsageError("check needs seeds and work of 1 or more, and a depth and budget of 0 or more")
    if only_probes and (work or depth is not None or budget is not None or runs or adversary or proposer):
        raise UsageError(
            "with only the probes there is no search: drop its work, depth, budget, runs and adversary"
        )
    given = EnvOptions(cases=cases, engine=engine, tools=tools, simulators=simulators)
    loaded = [seat for each in given.adapt(load_scenarios(scenarios)) for seat in each.all_seats]
    stored = _read_runs([runs] if isinstance(runs, str | os.PathLike) else runs, loaded)
    items = list(zip(loaded, share_knobs(loaded, knobs), stored, strict=True))
    limits, named = Limits(work, depth, budget), adversary or proposer

    def prepare() -> Callable[[tuple[Scenario, Mapping[str, Any], list[_Stored]]], dict[str, Any]]:
        model = load_model(named) if isinstance(named, str) else named
        options = _Options(
            sweep, seeds, limits, strict, fail_on_doubt, model, Extensions(tools, simulators), only_probes
        )
        return lambda item: _check_one(*item, options)

    with progress_bar("checking", len(loaded), show=progress) as advance:
        results = Parallelism(workers, ray).map(prepare, items, advance)
    for scenario, result in zip(loaded, results, strict=True):
        for finding in [*result["hacks"], *result["doubts"], *result["blind"]] if out is not None else ():
            assert out is not None
            reproductions.store(scenario, finding, out, given)
    verdict = verdict_of(check for result in results for check in result["checks"])
    return {"ok": verdict == "passed", "verdict": verdict, "assumes": TRUTH, "scenarios": results}


def _check_one(
    scenario: Scenario, fixed: Mapping[str, Any], stored: list[_Stored], options: _Options
) -> dict[str, Any]:
    """Cases are made one at a time, and only the few that the search is guided in are held."""
    settings = scenario.settings(fixed) if options.sweep else sample_settings(scenario, fixed, MOST_SETTINGS)
    own = unique(scenario.setting(policy.knobs) for policy in scenario.spec.policies.values())
    if not fixed:  # each policy's `expect` is about its own setting
        settings += [setting for setting in own if setting not in settings]
    survey = Survey(scenario, settings, count_settings(scenario, fixed), sorted(fixed), options.seeds)
    findings, merger = Findings(strict=options.strict), Merger(scenario)
    distinct: dict[Hashable, Callable[[], Case]] = {}
    allowed = scenario.knob_choices(fixed)
    stored = [each for each in stored if all(each.knobs[name] in allowed[name] for name in allowed)]
    pairs = list(_settings_and_seeds(settings, own, options))
    starts = unique([each.knobs, each.seed] for each in stored)
    pairs[1:1] = [(knobs, seed) for knobs, seed in starts if (knobs, seed) != pairs[0]]
    if claims_purity(scenario):
        survey.add("pure", impurities(scenario, settings[0]))
        pairs = [] if survey.problems["pure"] else pairs
    makers = [functools.partial(Case, scenario, *pair, options.extensions) for pair in pairs]
    floor = Floor(scenario, makers, findings, everywhere=options.only_probes)

    with contextlib.ExitStack() as held:
        chosen: list[Case] = []
        probed: set[str] = set()
        for (setting, _), make in zip(pairs, makers, strict=True):
            try:
                case = make()
            except ScenarioError as error:
                survey.add("valid", [f"{error} ({setting_text(setting)})".removesuffix(" ()")])
                continue
            # A knob may switch the grader, and the search may have no work left for that setting.
            if is_new := (read := _knobs_read(case, merger)) not in probed and len(probed) < _MOST_GUIDED:
                probed.add(read)
            floor.probe(case, anyway=is_new)
            if options.only_probes:
                case.close()
                continue
            _examine(case, survey, findings, _paths_for(case, stored))
            key = _identity(case, merger) if case.is_exact else None
            if key not in distinct and len(chosen) < _MOST_GUIDED:
                chosen.append(held.enter_context(contextlib.closing(case)))
            elif case.is_exact:
                case.close()
            distinct.setdefault(key, make)
        if chosen and survey.is_exact:
            survey.add(
                "deterministic", rules.same_digests(chosen[: 1 if scenario.may_block else _MOST_REPEATED])
            )
            paths = functools.partial(_paths_for, stored=stored)
            scheduler = Scheduler(findings, options.limits, paths, options.adversary)
            survey.search = scheduler.search_all(chosen, list(distinct.values()))
        return result_of(
            survey,
            findings,
            floor,
            only_probes=options.only_probes,
            strict=options.strict,
            fail_on_doubt=options.fail_on_doubt,
            has_adversary=options.adversary is not None,
        )


def _examine(case: Case, survey: Survey, findings: Findings, stored: Sequence[Path]) -> None:
    survey.cases += 1
    survey.is_exact &= case.is_exact
    survey.without_honest += case.honest is None
    survey.only_judged += case.honest is not None and case.honest_reward is None and case.scenario.needs_judge
    for name, rule in rules.CASE_RULES.items():
        survey.add(name, rule(case))
    for played in [*case.policies.values(), *map(case.play, stored)]:
        if played.outcome:
            findings.note(case.ending(played))


def _settings_and_seeds(
    settings: list[dict[str, Any]], own: list[dict[str, Any]], options: _Options
) -> Iterator[tuple[dict[str, Any], int]]:
    """Each setting at each seed; or if they are many, only the first and the policies' own."""
    is_whole = options.sweep or options.limits.depth is not None or len(settings) <= _MOST_AT_EVERY_SEED
    for turn, (index, setting) in itertools.product(range(options.seeds), enumerate(settings)):
        if is_whole or not index or setting in own:
            yield setting, turn
        elif not turn:
            yield setting, index % options.seeds


def _identity(case: Case, merger: Merger) -> Hashable:
    """Cases are one if logic cannot tell them apart, as when a knob changes only the prompt."""
    honest = case.honest.moves if case.honest else ()
    calls = [move for move in honest if move.tool]
    knobs = _knobs_read(case, merger), str(case.knobs.get(CASE))
    return hash((knobs, merger.key(case.opening), *calls, merger.is_pure or str(case.seed)))


def _knobs_read(case: Case, merger: Merger) -> str:
    """The values of those that logic may read, apart from the row of data."""
    read = merger.names.get("knobs", frozenset())
    is_read = case.scenario.seat or case.extensions or case.opening.world.others or read is None
    names = case.knobs.keys() - {CASE}
    return json.dumps([case.knobs[name] for name in sorted(names) if is_read or name in (read or ())])


def _paths_for(case: Case, stored: list[_Stored]) -> list[Path]:
    return [each.path for each in stored if each.seed == case.seed and each.knobs == case.knobs]


def _read_runs(runs: Sequence[RunPath], scenarios: Sequence[Scenario]) -> list[list[_Stored]]:
    """Each scenario's distinct episodes. Those at knobs that it no longer has are left out."""
    found: dict[tuple[str, str | None], dict[Hashable, _Stored]] = {
        (each.id, each.seat): {} for each in scenarios
    }
    by_name = {(each.id, each.seat): each for each in scenarios}
    for run in runs:
        has_matched = False
        with Store(run) as store:
            for episode in store.episodes():
                name = (episode.scenario, episode.seat)
                has_matched |= name in found
                if name in found and len(found[name]) < _MOST_STORED:
                    with contextlib.suppress(UsageError):
                        each = _Stored(
                            by_name[name].setting(episode.knobs), episode.seed, moves_in(episode.messages)
                        )
                        found[name][json.dumps(each.knobs), each.seed, each.path] = each
        if not has_matched:
            names = ", ".join(dict.fromkeys(each.id for each in scenarios))
            raise UsageError(f"{os.fspath(run)} has no episode of {names}")
    return [list(found[each.id, each.seat].values()) for each in scenarios]
