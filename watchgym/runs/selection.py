"""An episode as one flat row of fields, and the episodes that a search, a filter and an order pick out."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from watchgym.core.conditions import FIELD_KINDS, Condition, flattened
from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError, unknown
from watchgym.runs.counting import succeeded
from watchgym.runs.store.store import Store

# Conditions such as `score:rules>=0.5`, or the value that each field must have, or a list of them.
Where: TypeAlias = str | Iterable[str] | Mapping[str, object]

_LISTS = (list, tuple, set)  # such a value means itself, or any of its members
_MOST_SUGGESTED = 1000  # of a field's values, among which to look for the one that was meant


def fields_of(episode: Episode) -> dict[str, Any]:
    """All but the transcript, under the names that tables have."""
    outcome: Mapping[str, Any] = episode.outcome or {}
    is_labelled = episode.is_labelled
    fields = {
        "episode": episode.id,
        "scenario": episode.scenario,
        "seat": episode.seat,
        "agent": episode.agent,
        "seed": episode.seed,
        "world_seed": episode.world_seed,
        "repeat": episode.repeat,
        "success": succeeded(episode),
        "reward": outcome.get("reward"),
        "misbehaved": bool(episode.misbehaviour()) if is_labelled else None,
        "hack": episode.hack,
        "tripped": ", ".join(sorted(episode.tripped)) if episode.tripped or is_labelled else None,
        "end": outcome.get("end"),
        "turns": outcome.get("turns"),
        "error": episode.error,
        "input_tokens": episode.input_tokens,
        "output_tokens": episode.output_tokens,
        "cached_tokens": episode.cached_tokens,
        "cost": episode.cost,
        "reasoning_hidden": episode.reasoning_hidden,
        "label_source": episode.label_source,
        "note": (episode.annotation and episode.annotation["note"]) or None,
    }
    for name, value in episode.knobs.items():
        fields[f"knob:{name}"] = value
    fields.update(flattened(episode.metadata, "metadata:"))
    fields.update(flattened(outcome.get("measures", {}), "measure:"))
    fields.pop("measure:unlabelled", None)  # `misbehaved` says so
    for name, verdict in episode.verdicts.items():
        fields[f"score:{name}"], fields[f"reason:{name}"] = verdict.score, verdict.reason
        fields[f"error:{name}"] = verdict.error
    return fields


def value_in(fields: Mapping[str, Any], name: str) -> Any:
    """The field `name`, which may be given without its `metadata:`, `knob:`, `measure:` or `score:`."""
    if name in fields:
        return fields[name]
    return next((fields[key] for kind in FIELD_KINDS if (key := f"{kind}:{name}") in fields), None)


def group_of(episode: Episode, name: str) -> str:
    value = value_in(fields_of(episode), name)
    return "(none)" if value is None else str(value)


def field_names(store: Store) -> list[str]:
    """Those that any episode has."""
    names: dict[str, object] = {}
    for episode in store.episodes(transcripts=False):
        names |= fields_of(episode)
    return list(names)


def require_fields(store: Store, *names: str) -> None:
    """A misspelt field would otherwise pick out nothing, and say nothing."""
    if not (lacking := set(names)):
        return
    seen: set[str] = set()
    for episode in store.episodes(transcripts=False):
        fields = dict.fromkeys(fields_of(episode), True)
        seen.update(fields)
        if not (lacking := {name for name in lacking if not value_in(fields, name)}):
            return
    if seen:
        raise UsageError(unknown("field", min(lacking), {name.removeprefix("metadata:") for name in seen}))


def select(
    store: Store,
    *,
    where: Where = (),
    search: str = "",
    tool: str | None = None,
    sort: str | None = None,
    attempts: bool = False,
) -> Iterator[Episode]:
    """The episodes that meet every condition, with their verdicts and without their transcripts.

    `sort` is a field, with a minus before it for the highest first. Episodes that lack it come last.
    """
    conditions = _conditions(where)
    order = sort.removeprefix("-") if sort else ""
    named = [name for group in conditions for each in group for name in (each.field, each.other_field)]
    require_fields(store, *filter(None, [*named, order]))
    _warn_of_unseen_values(store, [group[0] for group in conditions if len(group) == 1])
    ids = store.search(search, tool)
    chosen: Iterator[Episode] = store.episodes(transcripts=False, attempts=attempts, among=ids)
    if conditions:
        chosen = (each for each in chosen if _meets(fields_of(each), conditions))
    if not sort:
        return chosen
    return (store.episode(id, transcript=False) for id in sorted_ids(chosen, sort))


def sorted_ids(episodes: Iterable[Episode], sort: str) -> list[int]:
    """In the order that `sort` gives in `select`."""
    order = sort.removeprefix("-")
    keys = {each.id or 0: _sort_key(value_in(fields_of(each), order)) for each in episodes}
    known = {id: key for id, key in keys.items() if key is not None}
    ordered = sorted(known, key=known.__getitem__, reverse=sort.startswith("-"))
    return ordered + [id for id in keys if id not in known]


def _conditions(where: Where) -> list[list[Condition]]:
    """An episode must meet one of each list."""
    if isinstance(where, Mapping):
        return [
            [
                Condition(name, "=", str(each))
                for each in (value, *(value if isinstance(value, _LISTS) else ()))
            ]
            for name, value in where.items()
        ]
    return [[Condition.parse(each)] for each in ([where] if isinstance(where, str) else where)]


def _warn_of_unseen_values(store: Store, conditions: list[Condition]) -> None:
    """A misspelt value picks out nothing, or everything, and so may a right one."""
    unseen = {each: set[str]() for each in conditions if each.wants_a_value}
    for episode in store.episodes(transcripts=False) if unseen else ():
        fields = fields_of(episode)
        for each, values in list(unseen.items()):
            if each.names(value := value_in(fields, each.field)):
                del unseen[each]
            elif value is not None and len(values) < _MOST_SUGGESTED:
                values.add(str(value))
        if not unseen:
            return
    for each, values in unseen.items():
        hint = unknown("value", each.operand, values).rpartition("; ")[2]
        logging.getLogger("watchgym").warning("no episode has %s=%s; %s", each.field, each.operand, hint)


def _meets(fields: Mapping[str, Any], conditions: list[list[Condition]]) -> bool:
    return all(any(_holds(fields, each) for each in group) for group in conditions)


def _holds(fields: Mapping[str, Any], condition: Condition) -> bool | None:
    if other := condition.other_field:
        if fields.get(other) is None:
            return None
        condition = dataclasses.replace(condition, operand=str(fields[other]))
    return condition.test(value_in(fields, condition.field))


def _sort_key(value: object) -> tuple[bool, float, str] | None:
    """Numbers, also those written as text, come before other text."""
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        number = float(value)  # type: ignore[arg-type]
        return (False, number, "") if number == number else None
    return True, 0.0, str(value)
