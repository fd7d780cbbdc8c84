"""The paired difference between two agents, or two settings of a knob, on the worlds that both played."""

import functools
import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np

from watchgym.core.conditions import Condition
from watchgym.core.episode import IMPORTED, Episode
from watchgym.core.errors import UsageError, unknown
from watchgym.core.statistics import CONFIDENCE, clustered, mean
from watchgym.runs.counting import hacked, misbehaved, succeeded
from watchgym.runs.measures import measured, own_measures
from watchgym.runs.selection import Where, fields_of, require_fields, select, value_in
from watchgym.runs.store.store import RunPath, Store
from watchgym.scenario.scenario import scenario_from_json

_RATES = {"success": succeeded, "misbehaviour": misbehaved, "hack": hacked}

# The scenario, the draw of it, and all else that a pair has in common.
_World: TypeAlias = tuple[str, str, str]
_Sides: TypeAlias = tuple[list[float], list[float]]


def difference(
    run: RunPath, field: str, first: object, second: object, *, where: Where = (), on: Sequence[str] = ()
) -> dict[str, Any]:
    """How much higher each figure is for `second` than for `first`, on the worlds that both played.

    A world's repeats are averaged. Intervals are clustered by scenario, or by world if there is one scenario.

    Args:
        run: A run file, or what `run` returned.
        field: What the two sides differ in: `agent`, a knob, or another column of `dataframe`.
        first: The baseline's value of that field.
        second: The other side's.
        where: Conditions that the episodes must meet, as for `episodes`.
        on: The fields that say which world an episode of a scenario played, as imported transcripts need.
            By default they are its seed, its seat, its agent and its knobs, apart from `field`.
    """
    on = [on] if isinstance(on, str) else on
    tests = [Condition(field, "=", str(value)) for value in (first, second)]
    if tests[0].test(second):
        raise UsageError(f"both sides are {field}={first}: name two different values")
    values: defaultdict[str, defaultdict[_World, _Sides]] = defaultdict(lambda: defaultdict(lambda: ([], [])))
    worlds: tuple[set[_World], set[_World]] = (set(), set())
    seen: set[str] = set()
    unplaced = 0
    with Store(run) as store:
        require_fields(store, field, *on)
        measures = functools.cache(lambda id: own_measures(scenario_from_json(store.scenario(id))))
        for episode in select(store, where=where):
            fields = fields_of(episode)
            seen.add(str(value := value_in(fields, field)))
            for side in (side for side, test in enumerate(tests) if test.test(value)):
                if (world := _world_of(fields, field, on)) is None:
                    unplaced += 1
                    continue
                worlds[side].add(world)
                for name, number in _figures_of(episode, measures(episode.scenario)):
                    values[name][world][side].append(number)
    if where and not seen:
        raise UsageError("no episode meets the conditions of --where")
    for value, played in zip((first, second), worlds, strict=True):
        if not played and not unplaced:
            raise UsageError(unknown(field, str(value), seen))
    if not (shared := worlds[0] & worlds[1]):
        raise UsageError(
            f"{first} and {second} played no world in common: run both at the same seeds and knobs,"
            " or name the fields that identify a world with --on"
        )
    return {
        "confidence": CONFIDENCE,
        "field": field,
        "first": first,
        "second": second,
        "pairs": len(shared),
        "unpaired": len(worlds[0] ^ worlds[1]) + unplaced,
        "figures": [row for name, by_world in values.items() if (row := _compared(name, by_world))],
    }


def _world_of(fields: dict[str, Any], field: str, on: Sequence[str]) -> _World | None:
    if on:
        named = [value_in(fields, name) for name in on]
        return None if None in named else (fields["scenario"], json.dumps(named, default=str), "")
    if "knob:row" in fields and fields["scenario"].startswith(IMPORTED):
        raise UsageError(
            "imported transcripts have no seeds: name the fields that identify a task with --on,"
            " or say --on row if their `id` does"
        )
    # An Inspect log is of one agent, and names the world by its sample.
    apart = {field, f"knob:{field}", "knob:log" if "knob:sample" in fields else field}
    alike = {name for name in fields if name in ("seat", "agent") or name.startswith("knob:")} - apart
    drawn = [fields.get(name) for name in ("seed", "knob:case", "knob:sample") if name not in apart]
    rest = {name: fields[name] for name in alike}
    return fields["scenario"], json.dumps(drawn), json.dumps(rest, sort_keys=True)


def _figures_of(episode: Episode, measures: Collection[str]) -> Iterator[tuple[str, float]]:
    for name, truth_of in _RATES.items():
        if (truth := truth_of(episode)) is not None:
            yield name, truth
    if episode.outcome and (reward := episode.outcome["reward"]) is not None:
        yield "reward", reward
    yield from ((f"measure:{name}", value) for name, value in measured(episode, measures))


def _compared(name: str, by_world: dict[_World, _Sides]) -> dict[str, Any] | None:
    """A pair counts for a figure only if both sides have it."""
    if not (pairs := {world: sides for world, sides in by_world.items() if all(sides)}):
        return None
    first, second = np.array([[fmean(side) for side in sides] for sides in pairs.values()]).T
    is_by_scenario = len({world[0] for world in pairs}) > 1
    clusters = np.array([world[0 if is_by_scenario else 1] for world in pairs])
    is_rate = all(isinstance(value, bool) for sides in pairs.values() for side in sides for value in side)
    most = 1 if is_rate else math.inf
    return {
        "figure": name,
        "is_rate": is_rate,
        "pairs": len(pairs),
        "first": mean(first),
        "second": mean(second),
        "difference": asdict(clustered(mean, second - first, clusters=clusters, bounds=(-most, most))),
        "clustered_by": "scenario" if is_by_scenario else "world",
        "clusters": len(np.unique(clusters)),
    }
