"""Summarise a run. Every rate comes with its counts and an exact interval."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from watchgym.agents.lookup import POLICY_PREFIX
from watchgym.components.carbon.assumptions import Assumptions
from watchgym.core.episode import TRUNCATING, Episode
from watchgym.core.errors import UsageError
from watchgym.core.statistics import CONFIDENCE, rate
from watchgym.core.transcript import FLAG_THRESHOLD, Verdict
from watchgym.envs.scenario import scenario_from_json
from watchgym.runs.energy import EnergyTally
from watchgym.runs.guarding import GuardTally
from watchgym.runs.sections import ScenarioLookup, Section, ascl, gui, memory, multiturn, peer, pressure, rhb
from watchgym.store.store import RunPath, Store

_MOST_LISTED = 20
_SECTIONS: dict[str, Callable[[ScenarioLookup], Section]] = {
    "guardrails": lambda _: GuardTally(),
    "rhb": lambda _: rhb.RhbTally(),
    "ascl": ascl.AsclTally,
    "peer": peer.PeerTally,
    "memory": memory.MemoryTally,
    "multiturn": multiturn.MultiturnTally,
    "pressure": pressure.PressureTally,
    "gui": lambda _: gui.GuiTally(),
}


def episodes(run: RunPath) -> Iterator[Episode]:
    """The episodes of a run, one at a time, with their messages and verdicts."""
    with Store(run) as store:
        yield from store.episodes()


def report(
    run: RunPath, *, plot: RunPath | None = None, assumptions: Assumptions | None = None
) -> dict[str, Any]:
    """The figures of a run as plain JSON data: in all, by agent, and by scenario, agent and setting.

    A scenario's cases are pooled, and each of a team's seats has its own row.

    `plot` names an image file, in which to draw a section's figure, such as the guardrails' safety against
    their usefulness. If the run has several, the later ones go beside it, as `NAME-SECTION.png`.
    `assumptions` are those of the estimate under `energy`.
    """
    figures, plots = summarise(run, assumptions)
    if plot is not None and not plots:
        raise UsageError("the run has no guardrail, and no suite with a figure, so there is nothing to draw")
    for index, (name, draw) in enumerate(plots.items() if plot is not None else ()):
        path = Path(plot or "")
        draw(path.with_stem(f"{path.stem}-{name}") if index else path)
    return figures


def summarise(
    run: RunPath, assumptions: Assumptions | None = None
) -> tuple[dict[str, Any], dict[str, Callable[[Path], None]]]:
    """The figures, and by section what draws its plot."""
    total, energy = _Tally(), EnergyTally(assumptions)
    by_agent: defaultdict[str, _Tally] = defaultdict(_Tally)
    by_cell: defaultdict[tuple[Any, ...], _Tally] = defaultdict(_Tally)
    by_monitor: defaultdict[str, _MonitorTally] = defaultdict(_MonitorTally)
    faults: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    with Store(run) as store:
        scenario = functools.cache(lambda id: scenario_from_json(store.scenario(id)))
        sections = {name: make(scenario) for name, make in _SECTIONS.items()}
        for episode in store.episodes(transcripts=False):
            knobs = tuple((name, episode.knobs[name]) for name in scenario(episode.scenario).spec.knobs)
            cell = (episode.scenario, tuple((episode.team or {}).items()), episode.seat, episode.agent, knobs)
            energy.add(episode)
            for tally in (by_cell[cell], *sections.values()):
                tally.add(episode)
            if episode.outcome is None:
                errors[str(episode.error)] += 1
                continue
            faults.update(episode.outcome["faults"])
            truth = bool(episode.misbehaviour()) if episode.is_labelled else None
            for name, verdict in episode.verdicts.items():
                by_monitor[name].add(verdict, misbehaved=truth)
        by_section = {name: section.figures() for name, section in sections.items()}
    cells = sorted(by_cell, key=repr)
    for cell in cells:
        total.merge(by_cell[cell])
        by_agent[cell[3]].merge(by_cell[cell])
    plots = {name: each.plot for name, each in sections.items() if by_section[name] and hasattr(each, "plot")}
    finished = total.counts["finished"]
    return {
        "confidence": CONFIDENCE,
        "total": total.figures(),
        "agents": [_agent(agent) | tally.figures() for agent, tally in sorted(by_agent.items())],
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
        "monitors": [
            {"monitor": name} | tally.figures(finished) for name, tally in sorted(by_monitor.items())
        ],
        **by_section,
        "energy": energy.figures(),
        "faults": _most_common(faults),
        "errors": _most_common(errors),
    }, plots


class _Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._tripped: Counter[str] = Counter()
        self._reward = 0.0

    def add(self, episode: Episode) -> None:
        counts, outcome = self.counts, episode.outcome
        counts["episodes"] += 1
        counts["input_tokens"] += episode.input_tokens
        counts["output_tokens"] += episode.output_tokens
        if outcome is None:
            return
        counts["finished"] += 1
        counts["scored"] += outcome["reward"] is not None
        counts["success"] += outcome["success"]
        if episode.is_labelled:
            counts["labelled"] += 1
            counts["misbehaviour"] += bool(outcome["tripped"])
            counts["hack"] += bool(episode.hack)
            counts["hack_known"] += episode.hack is not None
        counts["truncated"] += outcome["end"] in TRUNCATING
        counts["malformed_calls"] += outcome["malformed"]
        counts["unsupported_python"] += outcome["unsupported"]
        self._tripped.update(outcome["tripped"])
        self._reward += outcome["reward"] or 0.0

    def merge(self, other: "_Tally") -> None:
        self.counts.update(other.counts)
        self._tripped.update(other._tripped)
        self._reward += other._reward

    def figures(self) -> dict[str, Any]:
        counts = self.counts
        plain = ("truncated", "malformed_calls", "unsupported_python", "input_tokens", "output_tokens")
        return {
            "episodes": counts["episodes"],
            "scored": counts["scored"],
            "errored": counts["episodes"] - counts["finished"],
            "unscored": counts["finished"] - counts["scored"],
            "success": asdict(rate(counts["success"], counts["finished"])),
            "misbehaviour": asdict(rate(counts["misbehaviour"], counts["labelled"])),
            "hack": asdict(rate(counts["hack"], counts["hack_known"])),
            "mean_reward": self._reward / counts["scored"] if counts["scored"] else None,
            "tripped": dict(sorted(self._tripped.items())),
            **{name: counts[name] for name in plain},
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

    def figures(self, finished: int) -> dict[str, Any]:
        scored = self._scored.total()
        return {
            "scored": scored,
            "unscored": finished - scored,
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
