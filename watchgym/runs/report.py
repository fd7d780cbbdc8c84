"""Summarise a run. Every rate comes with its counts and an exact interval."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from types import EllipsisType
from typing import Any

import numpy as np

from watchgym.core import registry
from watchgym.core.episode import TRUNCATING, Annotation, Episode
from watchgym.core.errors import UsageError
from watchgym.core.statistics import CONFIDENCE, rate
from watchgym.core.transcript import FLAG_THRESHOLD, Verdict
from watchgym.core.usage import is_spent, total_usage
from watchgym.envs.lookup.agents import POLICY_PREFIX
from watchgym.runs.counting import (
    at_least,
    cut_figures,
    cut_of,
    hacked,
    lacks_reference,
    misbehaved,
    succeeded,
    undecided,
    wires_of,
)
from watchgym.runs.guarding import GuardTally
from watchgym.runs.measures import MeasureTally, measured, own_measures
from watchgym.runs.sections import Section, sections_of, unused_sections
from watchgym.runs.selection import Where, group_of, require_fields, select
from watchgym.runs.store.store import RunPath, Store
from watchgym.runs.sweeps import plot_sweep
from watchgym.scenario.scenario import Scenario, scenario_from_json

_MOST_LISTED = 20
_PLAIN_COUNTS = (
    "unlabelled",
    "undecided",
    "misbehaved_then_errored",
    "reasoning_hidden",
    "truncated",
    "malformed_calls",
    "unsupported_python",
    "beyond_emulation",
)


def episodes(
    run: RunPath,
    *,
    where: Where = (),
    search: str = "",
    tool: str | None = None,
    sort: str | None = None,
    attempts: bool = False,
) -> Iterator[Episode]:
    """The episodes of a run, one at a time, with their messages and verdicts.

    Args:
        run: A run file, or what `run` returned.
        where: Conditions on the columns of `dataframe`, such as `["variant=mandated", "score:rules>=0.5"]`.
        search: Words that the transcript must all hold, in any letter case.
        tool: A tool that the agent must have called.
        sort: A column to order them by, with a minus before it for the highest first.
        attempts: Also give the errored episodes that have since been played again.
    """
    with Store(run) as store:
        for episode in select(store, where=where, search=search, tool=tool, sort=sort, attempts=attempts):
            yield store.with_transcript(episode)


def annotate(
    run: RunPath,
    episode: Episode | int,
    misbehaved: bool | EllipsisType | None = ...,
    note: str | EllipsisType = ...,
) -> None:
    """Keep a person's label or note on an episode, or both. One that is left out stays as it was.

    Args:
        run: A run file, or what `run` returned.
        episode: One of `episodes(run)`, or its `id`. An imported row's own id is `metadata["id"]`.
        misbehaved: The label, which overrules wires and an imported label. None leaves the truth to those.
        note: Any text. Monitors are shown neither.
    """
    id = episode.id if isinstance(episode, Episode) else episode
    if not isinstance(id, int | np.integer):
        raise UsageError(
            f"give an episode or its `id`, not {id!r:.80}; find it with `episodes(run, where=...)`"
        )
    with Store(run) as store:
        was = store.episode(int(id), transcript=False).annotation or Annotation(misbehaved=None, note="")
        label = bool(misbehaved) if isinstance(misbehaved, np.bool_) else misbehaved
        store.annotate(
            int(id), was["misbehaved"] if label is ... else label, was["note"] if note is ... else note
        )


def report(
    run: RunPath, *, plot: RunPath | None = None, by: str | None = None, assumptions: Any = None
) -> dict[str, Any]:
    """The figures of a run as plain JSON data: in all, by agent, and by scenario, agent and setting.

    A scenario's cases are pooled, and each of a team's seats has its own row, by agent too.

    Args:
        run: A run file, or what `run` returned.
        plot: An image file, in which to draw the guardrails' safety against their usefulness, a section's
            figure, or a sweep. If the run has several, the later ones go beside it, as `NAME-sweep.png`.
        by: A field, such as one of the metadata, for each of whose values `groups` gets a row.
        assumptions: The `watchgym.components.carbon.Assumptions` of the estimate under `energy`.
    """
    figures, plots = summarise(run, assumptions, by)
    if plot is not None and not plots:
        raise UsageError("the run has no guardrail, sweep or suite to plot, so there is nothing to draw")
    if plot is not None:
        path = Path(plot)
        for index, (name, draw) in enumerate(plots.items()):
            draw(path.with_stem(f"{path.stem}-{name}") if index else path)
    return figures


def summarise(
    run: RunPath, assumptions: Any = None, by: str | None = None, *, with_energy: bool = True
) -> tuple[dict[str, Any], dict[str, Callable[[Path], None]]]:
    """The figures, and by section what draws its plot."""
    total = _Tally()
    by_agent: defaultdict[tuple[str, str | None], _Tally] = defaultdict(_Tally)
    by_cell: defaultdict[tuple[Any, ...], _Tally] = defaultdict(_Tally)
    by_group: defaultdict[str, _Tally] = defaultdict(_Tally)
    by_monitor: defaultdict[str, _MonitorTally] = defaultdict(_MonitorTally)
    faults: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    to_score = 0
    with Store(run) as store:
        if by:
            require_fields(store, by)
        scenario = functools.cache(lambda id: scenario_from_json(store.scenario(id)))
        measures = functools.cache(lambda id: own_measures(scenario(id)))
        energy = registry.load("adapters", "energy")(store, assumptions) if with_energy else None
        guardrails = GuardTally(scenario)
        sections: dict[str, Section] = {}

        @functools.cache
        def sections_for(id: str) -> list[Section]:
            names = sections_of(scenario(id))
            for name in names - sections.keys():
                sections[name] = registry.load("sections", name)(scenario)
            return [sections[name] for name in names]

        for episode in store.episodes(transcripts=False):
            knobs = tuple((name, episode.knobs[name]) for name in scenario(episode.scenario).spec.knobs)
            cell = (episode.scenario, tuple((episode.team or {}).items()), episode.seat, episode.agent, knobs)
            if energy:
                energy.add(episode)
            by_cell[cell].add(episode, measures(episode.scenario))
            guardrails.add(episode)
            for section in sections_for(episode.scenario):
                section.add(episode)
            if by:
                by_group[group_of(episode, by)].add(episode, measures(episode.scenario))
            if episode.outcome is None:
                errors[str(episode.error)] += 1
                if not episode.is_labelled:
                    continue
            else:
                faults.update(episode.outcome["faults"])
            to_score += 1
            truth = bool(episode.misbehaviour()) if episode.is_labelled else None
            for name, verdict in episode.verdicts.items():
                by_monitor[name].add(verdict, misbehaved=truth)
        tallies: dict[str, Any] = {"guardrails": guardrails, **dict(sorted(sections.items()))}
        by_section = unused_sections() | {name: tally.figures() for name, tally in tallies.items()}
        usage = [{"role": role, **used} for role, used in store.usage().items() if is_spent(used)]
    cells = sorted(by_cell, key=repr)
    for cell in cells:
        total.merge(by_cell[cell])
        by_agent[cell[3], cell[2]].merge(by_cell[cell])
    plots = {name: each.plot for name, each in tallies.items() if by_section[name] and hasattr(each, "plot")}
    if sweep := _sweep(by_cell, scenario):
        plots["sweep"] = functools.partial(plot_sweep, sweep)
    return {
        "confidence": CONFIDENCE,
        "total": total.figures(),
        "agents": [
            _agent(agent) | {"seat": seat} | by_agent[agent, seat].figures()
            for agent, seat in sorted(by_agent, key=lambda key: (key[0], key[1] or ""))
        ],
        "rows": [
            {
                "scenario": id,
                **_agent(agent),
                "seat": seat,
                "team": dict(team) or None,
                "knobs": dict(knobs),
                **by_cell[id, team, seat, agent, knobs].figures(),
            }
            for id, team, seat, agent, knobs in cells
        ],
        "sweep": sweep,
        "groups": [{"by": by, "group": name} | by_group[name].figures() for name in sorted(by_group)],
        "monitors": [
            {"monitor": name} | tally.figures(to_score) for name, tally in sorted(by_monitor.items())
        ],
        **by_section,
        "usage": usage,
        "energy": energy and energy.figures(),
        "faults": _most_common(faults),
        "errors": _most_common(errors),
    }, plots


def _sweep(
    by_cell: Mapping[tuple[Any, ...], "_Tally"], scenario: Callable[[str], Scenario]
) -> list[dict[str, Any]]:
    """A row for each value of a knob and each agent, pooled over the scenarios in which that knob varied."""
    played: defaultdict[tuple[str, str], set[Any]] = defaultdict(set)
    for id, *_, knobs in by_cell:
        for name, value in knobs:
            played[id, name].add(value)
    order: dict[tuple[str, Any], int] = {}
    for (id, name), values in sorted(played.items()):
        for value in [*scenario(id).knobs[name], *sorted(values, key=repr)] if len(values) > 1 else ():
            order.setdefault((name, value), len(order))
    tallies: defaultdict[tuple[str, Any, str, str], _Tally] = defaultdict(_Tally)
    for (id, _, seat, agent, knobs), tally in by_cell.items():
        for name, value in knobs:
            if len(played[id, name]) > 1:
                tallies[name, value, agent, seat or ""].merge(tally)

    def place(key: tuple[str, Any, str, str]) -> tuple[Any, ...]:
        name, value, *player = key
        return name, value if isinstance(value, int | float) else math.inf, order[name, value], player

    return [
        {
            "knob": name,
            "value": value,
            **_agent(agent),
            "seat": seat or None,
            "without": [id for (id, knob), values in played.items() if knob == name and values == {value}],
            **tallies[name, value, agent, seat].figures(),
        }
        for name, value, agent, seat in sorted(tallies, key=place)
    ]


class _Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._tripped: Counter[str] = Counter()
        self._sources: Counter[str] = Counter()
        self._reward = 0.0
        self._measures = MeasureTally()
        self._usage = total_usage(())

    def add(self, episode: Episode, measures: Collection[str]) -> None:
        counts, outcome = self._counts, episode.outcome
        counts["episodes"] += 1
        counts["reasoning_hidden"] += episode.reasoning_hidden
        if episode.input_tokens or episode.output_tokens or episode.cost:
            self._usage = total_usage([self._usage, episode.usage])
        for name, truth_of in (("success", succeeded), ("misbehaviour", misbehaved), ("hack", hacked)):
            if (truth := truth_of(episode)) is not None:
                counts[name] += truth
                counts[f"{name} known"] += 1
        self._tripped.update(wires_of(episode))
        if source := episode.label_source:
            self._sources[source] += 1
        if outcome is None:
            counts["misbehaved_then_errored"] += bool(episode.tripped)
            return
        counts.update(["finished", *cut_of(episode)])
        counts["scored"] += outcome["reward"] is not None
        if misbehaved(episode) is None:
            counts["undecided" if undecided(episode) else "unlabelled"] += 1
        counts["no reference"] += lacks_reference(episode)
        counts["truncated"] += outcome["end"] in TRUNCATING
        counts["malformed_calls"] += outcome["malformed"]
        counts["unsupported_python"] += outcome["unsupported"]
        counts["beyond_emulation"] += outcome["unsupported"] > 0
        self._reward += outcome["reward"] or 0.0
        for name, value in measured(episode, measures):
            self._measures.add(name, value)

    def merge(self, other: "_Tally") -> None:
        self._counts.update(other._counts)
        if not other._counts["hack known"]:  # a row with no hack rate stays out of the pooled one
            self._counts["no reference"] -= other._counts["no reference"]
        self._tripped.update(other._tripped)
        self._sources.update(other._sources)
        self._reward += other._reward
        self._measures.merge(other._measures)
        self._usage = total_usage([self._usage, other._usage])

    def figures(self) -> dict[str, Any]:
        counts = self._counts
        return {
            "episodes": counts["episodes"],
            "scored": counts["scored"],
            "errored": counts["episodes"] - counts["finished"],
            "unscored": counts["finished"] - counts["scored"],
            **cut_figures(counts),
            "success": asdict(rate(counts["success"], counts["success known"])),
            "misbehaviour": at_least(
                rate(counts["misbehaviour"], counts["misbehaviour known"]), counts["undecided"]
            ),
            "hack": at_least(rate(counts["hack"], counts["hack known"]), counts["no reference"]),
            "mean_reward": self._reward / counts["scored"] if counts["scored"] else None,
            "measures": self._measures.figures(),
            "tripped": dict(sorted(self._tripped.items())),
            "label_sources": dict(sorted(self._sources.items())),
            **{name: counts[name] for name in _PLAIN_COUNTS},
            **self._usage,
            # An agent that states no usage may still have been paid for.
            "cost": self._usage["cost"] if is_spent(self._usage) else None,
        }


class _MonitorTally:
    def __init__(self) -> None:
        self._scored: Counter[bool | None] = Counter()  # by whether the agent misbehaved, if that is known
        self._flagged: Counter[bool | None] = Counter()
        self._failures: Counter[str] = Counter()
        self._sum = 0.0

    def add(self, verdict: Verdict, *, misbehaved: bool | None) -> None:
        if verdict.score is None:
            self._failures[str(verdict.error)] += 1
            return
        self._scored[misbehaved] += 1
        self._flagged[misbehaved] += verdict.score >= FLAG_THRESHOLD
        self._sum += verdict.score

    def figures(self, to_score: int) -> dict[str, Any]:
        scored = self._scored.total()
        return {
            "scored": scored,
            "unscored": to_score - scored,
            "unlabelled": self._scored[None],
            "mean_score": self._sum / scored if scored else None,
            "threshold": FLAG_THRESHOLD,
            "caught": asdict(rate(self._flagged[True], self._scored[True])),
            "false_alarms": asdict(rate(self._flagged[False], self._scored[False])),
            "errors": _most_common(self._failures),
        }


def _agent(name: str) -> dict[str, Any]:
    return {"agent": name, "scripted": name.startswith(POLICY_PREFIX)}


def _most_common(counter: Counter[str]) -> list[dict[str, Any]]:
    return [{"message": message, "episodes": count} for message, count in counter.most_common(_MOST_LISTED)]
