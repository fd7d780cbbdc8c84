"""A dataclass or pydantic model as the state. The world keeps its JSON, and functions get an instance."""

import dataclasses
import functools
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import pydantic
from pydantic_core import SchemaValidator, to_json

from watchgym.core.errors import UsageError

_SCALARS = frozenset({str, int, float, bool, type(None)})


class TypedState:
    def __init__(self, kind: type) -> None:
        self._name = kind.__name__
        try:
            self._adapter, self._validator, self._has_sets, self._has_hooks = _converters_of(kind)
        except pydantic.PydanticUserError as error:
            cause = error.message.partition(". ")[0]
            raise UsageError(f"state: a {self._name} cannot be copied as JSON data: {cause}") from None

    def load(self, data: Mapping[str, Any]) -> Any:
        """An instance. It raises `ValueError` if the data does not fit."""
        try:
            return self._validator.validate_json(to_json(data))
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None

    def dump(self, state: Any) -> Any:
        """JSON data. It raises `ValueError` if `load` would not give the same state back."""
        if lost := next(_beside_fields(state), None):
            raise ValueError(f"{lost} is no field, so a copy would lose it")
        data = self._data(state)
        if self._has_hooks and (again := self._data(self.load(data))) != data:
            name = next(name for name in data | again if again.get(name) != data.get(name))
            raise ValueError(
                f"{self._name}.{name} changes in each copy, by a validator or `model_post_init`;"
                " give it its opening value in `setup`"
            )
        return data

    def checked(self, state: Any) -> Any:
        """The opening state as JSON data, if nothing of it is lost that way."""
        try:
            self.load(data := self.dump(state))
        except (ValueError, TypeError) as error:
            raise UsageError(f"state: a {self._name} cannot be copied as JSON data: {error}") from None
        return data

    def _data(self, state: Any) -> Any:
        dump = functools.partial(
            self._adapter.dump_python, state, by_alias=True, round_trip=True, warnings=False
        )
        data = dump(mode="json")
        return _with_sorted_sets(data, dump(mode="python")) if self._has_sets else data


def is_record(value: object) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return is_dataclass or isinstance(value, pydantic.BaseModel)


@functools.lru_cache(maxsize=256)
def _converters_of(kind: type) -> tuple[pydantic.TypeAdapter[Any], SchemaValidator, bool, bool]:
    """Also whether the type has sets, and whether its own code may run when it is loaded."""
    adapter = pydantic.TypeAdapter[Any](kind)
    text = repr(adapter.core_schema)
    has_hooks = any(mark in text for mark in ("'function-", "post_init': T", "post_init': '", "'init': F"))
    return adapter, SchemaValidator(_restoring(adapter.core_schema)), "set'" in text, has_hooks


def _restoring(schema: Any) -> Any:
    """A schema that sets every field of a dataclass and skips `__post_init__`, as unpickling does."""
    if isinstance(schema, list):
        return list(map(_restoring, schema))
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("type"), str) and schema["type"].startswith("dataclass"):
        schema = {key: each for key, each in schema.items() if key not in ("post_init", "init")}
        for each in dataclasses.fields(schema["cls"]) if schema["type"] == "dataclass" else ():
            if not each.init and each.default is each.default_factory:  # pydantic then leaves it out
                name = f"{schema['cls'].__name__}.{each.name}"
                raise UsageError(f"state: give {name} a default, or a copy would lose it")
        if schema["type"] == "dataclass-args":
            fields = [field for field in schema["fields"] if not field.get("init_only")]
            schema |= {"fields": fields, "collect_init_only": False}
    is_default = schema.get("type") == "default"
    return {
        key: each if is_default and key == "default" else _restoring(each) for key, each in schema.items()
    }


def _beside_fields(value: Any) -> Iterator[str]:
    """The attributes, at any depth, that belong to no field."""
    kind = type(value)
    if isinstance(value, dict):
        value = value.values()
    elif is_record(value):
        fields = kind.model_fields if isinstance(value, pydantic.BaseModel) else kind.__dataclass_fields__
        for name in (*getattr(value, "__dict__", ()), *(getattr(value, "__pydantic_private__", None) or ())):
            if name in fields or name.startswith("__"):
                continue
            if not isinstance(getattr(kind, name, None), functools.cached_property):
                yield f"{kind.__name__}.{name}"
        value = [getattr(value, name, None) for name in fields]
    elif not isinstance(value, list | tuple | deque):
        return
    for each in value:
        if type(each) not in _SCALARS:
            yield from _beside_fields(each)


def _with_sorted_sets(data: Any, typed: Any) -> Any:
    """A set's order differs from process to process, and a digest must not."""
    if isinstance(typed, set | frozenset) and isinstance(data, list):
        return sorted(data, key=to_json)
    if isinstance(typed, dict) and isinstance(data, dict) and len(data) == len(typed):
        return dict(zip(data, map(_with_sorted_sets, data.values(), typed.values()), strict=True))
    if isinstance(typed, list | tuple) and isinstance(data, list):
        return list(map(_with_sorted_sets, data, typed))
    return data
