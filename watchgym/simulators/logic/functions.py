"""Plain Python functions as logic. They run in this process, outside the sandbox."""

import copy
import dataclasses
import dis
import functools
import inspect
import numbers
import random
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from types import CodeType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import pydantic
from pydantic_core import from_json, to_json

from watchgym.core.concurrency import is_async
from watchgym.core.driving import Steps, Wait
from watchgym.core.errors import SimulatorError, ToolError, UsageError, describe, unknown
from watchgym.core.hashing import derive_seed
from watchgym.core.messages import tool_schema
from watchgym.core.plugins import call_signature, label_of, reduced
from watchgym.core.redaction import without_the_host
from watchgym.simulators.logic import drafts
from watchgym.simulators.logic.draft_safety import takes_drafts
from watchgym.simulators.logic.file_reads import WatchedFiles
from watchgym.simulators.logic.interface import WRITABLE, Context, Effect, Facts, Fault, LogicError, Tool
from watchgym.simulators.logic.outages import raise_if_outage
from watchgym.simulators.logic.source import Source, Usage
from watchgym.simulators.logic.tracing import following
from watchgym.simulators.logic.typed_state import TypedState, is_record

RNG = "rng"  # the parameter that gets a `random.Random`, seeded as `random` is in a scenario file
_TOOL_FACTS = ("state", "knobs")
_OF_ANY_TYPE = ("calls", "agent", "agents", RNG)  # facts that are no mappings


class _Misfit(Exception):
    """A function returned the wrong kind of value."""


class Function:
    """A Python function, sync or async, as logic. It asks for facts by the names of its parameters.

    It gets copies, so only what it leaves in the `writable` facts lasts, and only if it does not raise.

    Args:
        function: The function.
        facts: The names that its context will have. Another parameter with no default is refused at once.
            With None, a missing fact is a fault when it runs.
        writable: Which of `state`, `files` and `read_only` it may change.
        yes_no: Whether its value is taken as true or false.
        pure: A promise that it reads and changes nothing but its parameters.
        state_type: A dataclass or pydantic model, as which it gets `state` unless that is annotated as a
            mapping. The whole state is then converted for each call. A method gets it as `self`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        facts: Collection[str] | None = None,
        writable: Collection[str] = (),
        *,
        yes_no: bool = False,
        pure: bool = False,
        state_type: type | None = None,
    ) -> None:
        options: dict[str, Any] = {"yes_no": yes_no, "pure": pure, "state_type": state_type}
        self._made_by = functools.partial(type(self), function, facts, writable, **options)
        self.name, self.isolated = label_of(function), pure
        self._function, self._writable, self._yes_no = function, writable, yes_no
        self._state_type = state_type
        self._waits = is_async(function) or not pure  # what is not pure may block
        try:
            parameters = list(call_signature(function).parameters.values())
            hints = self._hints()
            self._is_method = state_type is not None and [each.name for each in parameters[:1]] == ["self"]
            if self._is_method:
                hints.pop("self", None)
            self._facts = self._facts_among(parameters[self._is_method :], hints, facts, state_type)
            is_typed = state_type is not None and not (hints.get("state") and _is_mapping(hints["state"]))
            self._typed = TypedState(state_type) if state_type and (is_typed or self._is_method) else None
        except (TypeError, NameError, pydantic.PydanticUserError) as error:
            raise UsageError(f"{self._label} must be a function with JSON parameters: {error}") from None
        self._optional = {each.name for each in parameters if each.default is not each.empty}
        asked = dict.fromkeys([*self._facts, *(["state"] if self._is_method else [])])
        self.usage = Usage(asked, mutates=True, pure=pure and RNG not in self._facts)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self._made_by)

    def __deepcopy__(self, memo: object) -> "Function":
        return self

    @functools.cached_property
    def _takes_drafts(self) -> bool:
        return takes_drafts(self._function)

    @functools.cached_property
    def source(self) -> Source:
        code = getattr(inspect.unwrap(self._function), "__code__", None)
        if code is None:
            return Source("", self.name)
        try:
            text = inspect.getsource(code)
        except OSError:
            text = ""
        return Source(text, code.co_filename, code.co_firstlineno)

    def constants(self) -> list[str | int | float]:
        return [value for value in _literals(_parts_of(self._function)) if value != self._function.__doc__]

    def run(self, context: Context, arguments: Mapping[str, Any]) -> Steps[Effect]:
        given = self._arguments(arguments)
        facts = {name: self._fact(name, context) for name in self._facts if self._has(name, context)}
        function, named = self._function, {**given, **facts}
        own = [facts.setdefault("state", self._fact("state", context))] if self._is_method else []
        try:
            if self._waits:
                value = yield Wait(function, *own, **named)
            elif context.trace:
                with following(context.trace, self.source.file):
                    value = function(*own, **named)
            else:
                value = function(*own, **named)
            effect = Effect(self._result(value))
        except _Misfit as error:
            raise LogicError.of_fault(self.source.place(), str(error)) from None
        except Exception as error:
            calls = context.facts.get("calls", ())
            raise declined(error, self._label, calls, arguments, context.tells_outages) from None
        try:
            self._read_changes(facts, context, effect)
        except (TypeError, ValueError) as error:
            raise LogicError.of_fault(self.name, f"ValueError: {error}") from None
        return effect

    @property
    def _label(self) -> str:
        return "a lambda" if self.name.startswith("lambda-") else f"the function {self.name}"

    def _hints(self) -> dict[str, Any]:
        try:
            return get_type_hints(self._function, include_extras=True)
        except (TypeError, NameError):  # a grader needs none
            return {}

    def _facts_among(
        self,
        parameters: Sequence[inspect.Parameter],
        hints: Mapping[str, Any],
        facts: Collection[str] | None,
        state_type: type | None,
    ) -> list[str]:
        names = []
        for each in _named(parameters):
            if facts is None or each.name in facts or each.name == RNG:
                names.append(each.name)
            elif each.default is each.empty:
                known = sorted({*facts, RNG})
                problem = unknown("parameter", each.name, known)
                choices = f" It may ask for {', '.join(known)}" if problem.endswith("?") else ""
                raise UsageError(f"{self._label}: {problem}{choices}")
        return names

    def _arguments(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        return arguments

    def _result(self, value: object) -> Any:
        return bool(value) if self._yes_no else as_result(value)

    def _has(self, name: str, context: Context) -> bool:
        if name in context.facts or name == RNG:
            return True
        if name in self._optional:
            return False
        raise LogicError.of_fault(self.source.place(), unknown("parameter", name, [*context.facts, RNG]))

    def _fact(self, name: str, context: Context) -> Any:
        if name == RNG:
            return random.Random(derive_seed(*context.entropy))
        value = context.facts[name]
        if name in ("state", "before") and self._typed:
            try:
                return self._typed.load(value)
            except ValueError as error:
                raise LogicError.of_fault(self.name, f"the state no longer fits its type: {error}") from None
        if name == "state":
            index = context.state.index if context.state else None
            return drafts.draft(value, index if index and self._takes_drafts else None)
        if name == "before":
            return drafts.draft(value, None)
        if name == "calls":
            return drafts.draft_of_rows(value, {}) if self._takes_drafts else drafts.draft(value, None)
        if name == "files" and isinstance(value, Mapping):
            return WatchedFiles(value, [] if context.reads is None else context.reads)
        if callable(value):
            return value
        return copy.deepcopy(dict(value) if isinstance(value, Mapping) else value)

    def _read_changes(self, facts: Mapping[str, Any], context: Context, effect: Effect) -> None:
        if "state" in facts and "state" in self._writable and context.state is not None:
            state = facts["state"]
            state = self._typed.dump(state, context.facts["state"]) if self._typed else state
            effect.state = context.state.updated(state, _plain)
        if "files" in facts and "files" in self._writable:
            written, removed = _plain(facts["files"].changes())
            effect.files = dict.fromkeys(removed) | written
        if "read_only" in facts and "read_only" in self._writable:
            effect.read_only = _plain(facts["read_only"])


class Success(Function):
    """A grade such as `(False, "why")` or 0.3 is true in Python, and would pass for a success."""

    def _result(self, value: object) -> Any:
        is_fraction = isinstance(value, numbers.Real) and not float(value).is_integer()
        if is_fraction or (isinstance(value, str | tuple | list | Mapping) and value):
            raise _Misfit(f"success is true or false, not {value!r:.80}")
        return bool(value)


class Setup(Function):
    """It changes `state`, or returns a new one. It may ask for the world's `seed`."""

    def run(self, context: Context, arguments: Mapping[str, Any]) -> Steps[Effect]:
        facts = Facts({"seed": context.entropy[0]}, [context.facts])
        return super().run(dataclasses.replace(context, facts=facts), arguments)

    def _result(self, value: object) -> Any:
        is_typed = self._state_type is not None and isinstance(value, self._state_type)
        if is_record(value) and not is_typed:
            name = type(value).__name__
            raise _Misfit(f"setup returned a {name}, so give `define` one too, as in state={name}(...)")
        try:
            return TypedState(type(value)).dump(value) if is_typed else value
        except ValueError as error:
            raise _Misfit(str(error)) from None

    def _read_changes(self, facts: Mapping[str, Any], context: Context, effect: Effect) -> None:
        super()._read_changes(facts, context, effect)
        if isinstance(effect.value, Mapping) and context.state is not None:
            effect.state = context.state.updated(effect.value, _plain)


class DeclaredTool(Function):
    """A tool whose schema is given. Of the `parameters` it gets those that it names, or all as `**`."""

    def __init__(
        self, function: Callable[..., Any], *rest: Any, parameters: Collection[str], **options: Any
    ) -> None:
        self._declared = parameters
        super().__init__(function, *rest, **options)
        self._made_by = functools.partial(self._made_by, parameters=parameters)

    def _facts_among(
        self,
        parameters: Sequence[inspect.Parameter],
        hints: Mapping[str, Any],
        facts: Collection[str] | None,
        state_type: type | None,
    ) -> list[str]:
        own = [each for each in _named(parameters) if each.name in self._declared]
        self._required = {each.name: None for each in own if each.default is each.empty}
        self._own = {each.name for each in own}
        self._takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        others = [each for each in parameters if each not in own]
        return super()._facts_among(others, hints, facts and [*facts, *self._declared], state_type)

    def _arguments(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        taken = (name for name in arguments if name in self._own or self._takes_any)
        return self._required | {name: copy.deepcopy(arguments[name]) for name in taken}


class _ToolFunction(Function):
    """A function whose other parameters are the agent's. `schema` describes those."""

    @property
    def _label(self) -> str:
        return f"the tool {self.name}"

    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self._function, include_extras=True)

    def _facts_among(
        self,
        parameters: Sequence[inspect.Parameter],
        hints: Mapping[str, Any],
        facts: Collection[str] | None,
        state_type: type | None,
    ) -> list[str]:
        def is_fact(name: str) -> bool:
            hint = hints.get(name)
            fits = name in _OF_ANY_TYPE or _is_mapping(hint) or (name == "state" and hint is state_type)
            return fits and name in (facts or ())

        own = [each for each in parameters if not is_fact(each.name)]
        self._model, self._names = _model_of(self.name, own, hints)
        self.schema = self._model.model_json_schema()
        del self.schema["title"]
        properties = self.schema["properties"].items()
        self._null_by_default = {name for name, rules in properties if rules.get("default", ...) is None}
        return [each.name for each in parameters if is_fact(each.name)]

    def _arguments(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None or name not in self._null_by_default
        }
        try:
            typed = self._model.model_validate_json(to_json(given))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = ".".join(self._names.get(part, part) for part in map(str, first["loc"]))
            raise LogicError(f"bad arguments: {where}: {first['msg']}", None, self.name) from None
        return {name: getattr(typed, field) for field, name in self._names.items()} | (
            typed.model_extra or {}
        )


def python_tool(
    function: Callable[..., Any],
    has_files: bool = False,
    *,
    facts: Collection[str] = (),
    pure: bool = False,
    state_type: type | None = None,
) -> Tool:
    """A function as a tool. Its signature gives the schema, and its docstring the description.

    Parameters named `state` and `knobs` are filled in by the world and hidden from the agent, unless their
    type is no mapping.

    Args:
        function: The function. With the attribute `by = "world"`, its use of `files` is not the agent's.
        has_files: Whether there is a workspace, so that `files` is filled in too.
        facts: More names to fill in, such as `case`, `calls`, `agent` and `rng`.
        pure: As for `Function`.
        state_type: As for `Function`.
    """
    if (by := getattr(function, "by", "agent")) not in ("agent", "world"):
        raise UsageError(f"the tool {label_of(function)}: by: {unknown('value', by, ('agent', 'world'))}")
    names = [*_TOOL_FACTS, *facts, *(["files"] if has_files else [])]
    body = _ToolFunction(function, names, WRITABLE, pure=pure, state_type=state_type)
    return Tool(tool_schema(body.name, inspect.getdoc(function) or "", body.schema), body, by == "agent")


def _named(parameters: Iterable[inspect.Parameter]) -> list[inspect.Parameter]:
    return [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]


def _parts_of(function: Callable[..., Any]) -> list[object]:
    """Its code, and that of the helpers in its module that it reaches, with the constants that they name."""
    parts: list[object] = []
    functions = [inspect.unwrap(function)]
    for each in filter(inspect.isfunction, functions):
        codes = [each.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        parts.append(each.__code__)
        for value in (each.__globals__.get(name) for code in codes for name in code.co_names):
            if not inspect.isfunction(value):
                parts.append(value)
            elif value.__globals__ is each.__globals__ and value not in functions:
                functions.append(value)
    return parts


def _literals(values: Iterable[object]) -> Iterator[str | int | float]:
    for value in values:
        if isinstance(value, CodeType):
            yield from _literals(value.co_consts)
        elif isinstance(value, tuple | frozenset):
            yield from _literals(sorted(value, key=repr))
        elif isinstance(value, str | int | float) and not isinstance(value, bool):
            yield value


def _is_mapping(hint: Any) -> bool:
    """Whether a parameter of this type, or of none, can hold one of the world's facts."""
    origin = get_origin(hint)
    if origin in (Annotated, Union, UnionType):
        return any(map(_is_mapping, get_args(hint)[:1]))
    kind = origin or hint
    return kind in (None, Any, object) or (isinstance(kind, type) and issubclass(kind, Mapping))


def _model_of(
    name: str, parameters: Sequence[inspect.Parameter], hints: Mapping[str, Any]
) -> tuple[type[pydantic.BaseModel], dict[str, str]]:
    """A model of the arguments, and each field's parameter. A field cannot be named `_id` or `json`."""
    named = _named(parameters)
    names = {f"field{index}": each.name for index, each in enumerate(named)}
    fields: dict[str, Any] = {
        field: (hints.get(each.name, Any), ... if each.default is each.empty else each.default)
        for field, each in zip(names, named, strict=True)
    }
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    config = pydantic.ConfigDict(extra="allow" if takes_any else "forbid", alias_generator=names.__getitem__)
    return pydantic.create_model(name, __config__=config, **fields), names


def _plain(value: object) -> Any:
    return from_json(to_json(value), allow_inf_nan=False)


def as_result(value: object) -> Any:
    """A JSON copy of what a Python function or a simulator returned."""
    return value if isinstance(value, str | None) else from_json(to_json(value, fallback=_as_data))


def _as_data(value: Any) -> Any:
    """Arrays and their scalars become lists and numbers, and any other object its text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def declined(
    error: Exception,
    culprit: str,
    calls: Sequence[Mapping[str, Any]],
    arguments: Mapping[str, Any],
    tells_outages: bool,
) -> LogicError:
    """An exception in Python code as a `LogicError`: deliberate, or a fault. An outage is raised instead."""
    message = describe(error)
    if isinstance(error, SimulatorError):
        raise error
    if tells_outages and (not isinstance(error, ToolError) or "/" in message):
        given = [*(call["arguments"] for call in calls), arguments]
        raise_if_outage(error, culprit, given)
        message = without_the_host(message, to_json(given).decode())
    last = entry = error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_code.co_filename != drafts.__file__:
            last = entry
        entry = entry.tb_next
    assert last is not None
    frame = traceback.extract_tb(last)[0]
    place = f"{frame.filename}:{frame.lineno}"
    raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return LogicError(
        message, None if raised or isinstance(error, ToolError) else Fault(place, message), place
    )
