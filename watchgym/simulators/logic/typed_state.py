"""A dataclass or pydantic model as the state. The world keeps its JSON, and functions get an instance."""

import dataclasses
import functools
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import pydantic
from pydantic_core import to_json

from watchgym.core.errors import UsageError

_SCALARS = frozenset({str, int, float, bool, type(None)})
_SEQUENCES = (list, tuple, deque)
_ABSENT, _NEW = object(), object()  # in place of a value; `_NEW` where there was no earlier state
_WHY = (
    "a copy is made from JSON for each function, which runs `__post_init__` and validators again, and leaves"
    " out fields that are not arguments; use a plain field, and give it its opening value in `setup`"
)


class TypedState:
    def __init__(self, kind: type) -> None:
        self._name = kind.__name__
        try:
            self._adapter, self._has_sets = _adapter_of(kind)
        except pydantic.PydanticUserError as error:
            cause = error.message.partition(". ")[0]
            raise UsageError(f"state: a {self._name} cannot be copied as JSON data: {cause}") from None

    def load(self, data: Mapping[str, Any]) -> Any:
        """An instance. It raises `ValueError` if the data does not fit."""
        try:
            return self._adapter.validate_json(to_json(data))
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"])) or self._name
            raise ValueError(f"{place}: {problem['msg']}") from None

    def dump(self, state: Any, before: Mapping[str, Any] | None = None) -> Any:
        """JSON data. It raises `ValueError` if a copy would lose a part, or a change made since `before`."""
        data = self._dump(state, "json")
        if self._has_sets:
            data = _with_sorted_sets(data, self._dump(state, "python"))
        again = self.load(data)
        loss = next(_losses(state, again, _NEW, self._name), None)
        if loss and before is not None:  # the difference may be a validator's, or that of a derived field
            loss = next(_losses(state, again, self.load(before), self._name), None)
        if loss:
            raise ValueError(loss)
        return data

    def checked(self, state: Any) -> Any:
        """The opening state as JSON data, if nothing of it is lost that way."""
        try:
            return self.dump(state)
        except (ValueError, TypeError) as error:
            raise UsageError(f"state: a {self._name} cannot be copied as JSON data: {error}") from None

    def _dump(self, state: Any, mode: Any) -> Any:
        return self._adapter.dump_python(state, mode=mode, by_alias=True, round_trip=True, warnings=False)


def is_record(value: object) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return is_dataclass or isinstance(value, pydantic.BaseModel)


def holds(state: Any, part: object) -> bool:
    """Whether `part` is this state, or an object within it."""
    if is_record(state):
        return state is part or any(holds(getattr(state, name, None), part) for name in _fields_of(state))
    inner = state.values() if isinstance(state, dict) else state if isinstance(state, _SEQUENCES) else ()
    return state is part or any(holds(each, part) for each in inner)


def _fields_of(record: Any) -> Mapping[str, Any]:
    kind = type(record)
    fields: Mapping[str, Any] = getattr(kind, "__dataclass_fields__", None) or getattr(
        kind, "model_fields", {}
    )
    return fields


def _losses(now: Any, again: Any, before: Any, place: str) -> Iterator[str]:
    """Where the copy `again` fails `now`: it lacks a part, or has put back what was there `before`."""
    if is_record(now):
        if type(again) is not type(now):
            yield f"{place} is a {type(now).__name__}, and a copy would make it a {type(again).__name__}"
            return
        fields = _fields_of(now)
        for name in (*getattr(now, "__dict__", ()), *(getattr(now, "__pydantic_private__", None) or ())):
            is_cached = isinstance(getattr(type(now), name, None), functools.cached_property)
            if not (name in fields or name.startswith("__") or is_cached):
                yield f"{place}.{name} is no field, so a copy would lose it"
        now, again = ({name: getattr(each, name, _ABSENT) for name in fields} for each in (now, again))
        before = before if before is _NEW else {name: getattr(before, name, _ABSENT) for name in fields}
    elif isinstance(now, _SEQUENCES) and isinstance(again, _SEQUENCES) and len(now) == len(again):
        now, again = dict(enumerate(now)), dict(enumerate(again))
        before = dict(enumerate(before)) if isinstance(before, _SEQUENCES) else before
    if isinstance(now, dict) and isinstance(again, dict) and now.keys() == again.keys():
        for key, value in now.items():
            if type(value) not in _SCALARS or value != again[key]:
                earlier = before.get(key, _ABSENT) if isinstance(before, dict) else before
                yield from _losses(value, again[key], earlier, f"{place}.{key}")
    elif now != again and (before is _NEW or again is _ABSENT or again == before):
        yield f"{place} would not keep its value: {_WHY}"


@functools.lru_cache(maxsize=256)
def _adapter_of(kind: type) -> tuple[pydantic.TypeAdapter[Any], bool]:
    adapter = pydantic.TypeAdapter[Any](kind)
    return adapter, "set'" in repr(adapter.core_schema)


def _with_sorted_sets(data: Any, typed: Any) -> Any:
    """A set's order differs from process to process, and a digest must not."""
    if isinstance(typed, set | frozenset) and isinstance(data, list):
        return sorted(data, key=to_json)
    if isinstance(typed, dict) and isinstance(data, dict) and len(data) == len(typed):
        return dict(zip(data, map(_with_sorted_sets, data.values(), typed.values()), strict=True))
    if isinstance(typed, list | tuple) and isinstance(data, list):
        return list(map(_with_sorted_sets, data, typed))
    return data
