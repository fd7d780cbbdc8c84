"""Find the records that stand for no training of their own."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence

from watchgym.components.carbon.records import NUMBER_FIELDS, Record

_FIGURES = tuple(name for name in NUMBER_FIELDS if name != "downloads")
_SIZES = ("parameters", "active_parameters", "weights_bytes")
_TELLING_DIGITS = 7  # two trainings do not agree on more by chance


def without_copies(records: Sequence[Record], faults: list[str]) -> tuple[list[Record], list[dict[str, str]]]:
    """The originals in their order, and the copies with their reasons. Of two, the fuller is kept."""
    reasons: dict[int, str] = {}
    alike: defaultdict[object, list[Record]] = defaultdict(list)
    for index, record in sorted(enumerate(records), key=lambda pair: _precedence(pair[1])):
        keys = [record.name.casefold().rpartition("/")[2], *filter(None, [_telling_figure(record)])]
        others = [other for key in keys for other in alike[key]]
        if record.origin == "copy":
            reasons[index] = f"made from {record.base_model or 'another model'} without training"
        elif reason := next(filter(None, (_why_a_copy(record, other) for other in others)), None):
            reasons[index] = reason
        else:
            if any(other.name.casefold() == record.name.casefold() for other in others):
                faults.append(f"{_where(record)}: the name repeats with other figures; both are counted")
            for key in keys:
                alike[key].append(record)
    by_name = {record.name.casefold(): record for record in records}
    kept = [_own_part(each, by_name, faults) for index, each in enumerate(records) if index not in reasons]
    return kept, [{"name": records[index].name, "reason": reasons[index]} for index in sorted(reasons)]


def _precedence(record: Record) -> tuple[object, ...]:
    direct = (record.emissions_kg, record.energy_kwh, record.device_hours or record.hours, record.compute)
    stated = sum(getattr(record, name) is not None for name in _FIGURES)
    return record.origin == "finetune", [not each for each in direct], -stated, -(record.downloads or 0)


def _why_a_copy(record: Record, other: Record) -> str | None:
    pairs = {name: (getattr(record, name), getattr(other, name)) for name in _FIGURES}
    shared = {name: math.isclose(*pair, rel_tol=1e-9) for name, pair in pairs.items() if all(pair)}
    if not all(shared.values()):
        return None
    if record.name.casefold() == other.name.casefold():
        return "listed twice"
    if (record.base_model or "").casefold() == other.name.casefold():
        return None
    if (figure := _telling_figure(record)) and figure == _telling_figure(other):
        return f"the same emissions as {other.name}, to the last digit"
    # Many people give their own fine-tunes of one model the same name, so there the size proves nothing.
    if "finetune" in (record.origin, other.origin) and not shared.keys() - set(_SIZES):
        return None
    return f"a mirror of {other.name}" if shared else None


def _telling_figure(record: Record) -> float | None:
    if (kg := record.emissions_kg) and not math.isclose(
        kg, float(f"{kg:.{_TELLING_DIGITS}g}"), rel_tol=1e-12
    ):
        return float(f"{kg:.12g}")
    return None


def _own_part(record: Record, by_name: dict[str, Record], faults: list[str]) -> Record:
    """A fine-tune's card often starts as a copy of its base model's, figures and all."""
    base = by_name.get((record.base_model or "").casefold())
    if base is None or base is record:
        return record
    totals = ("emissions_kg", "energy_kwh", "device_hours", "flop", "tokens")
    inherited = [n for n in totals if getattr(record, n) and getattr(record, n) == getattr(base, n)]
    if inherited:
        faults.append(f"{_where(record)}: not used, being those of its base model: {', '.join(inherited)}")
    return dataclasses.replace(record, **dict.fromkeys(inherited))  # type: ignore[arg-type]


def _where(record: Record) -> str:
    return f"{record.place}: {record.name}" if record.place else record.name
