"""`watchgym.define`: the keys of a scenario file as keywords, with functions in place of code."""

import dataclasses
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from watchgym.core.errors import ScenarioError, UsageError
from watchgym.core.identity import identity_of
from watchgym.core.plugins import label_of
from watchgym.scenario.cases import given_cases
from watchgym.scenario.compiling import signature_tool
from watchgym.scenario.loader import extend
from watchgym.scenario.python import GRADING_KEYS, MARK, Python
from watchgym.scenario.scenario import Scenario, compiled
from watchgym.scenario.schema import CasesSpec
from watchgym.scenario.yaml_reader import MAX_DEPTH, Document, KeyPath, Origin
from watchgym.simulators.logic.typed_state import TypedState, holds, is_record

# No code stands in or below these keys.
_DATA_KEYS = ("state", "knobs", "parameters", "with", "expect", "limits", "cases", "helpers", "files")
_TEXT_KEYS = ("summary", "category", "field", "description", "text", "judge", "narrate", "say", "think")
# The keys of these mappings are the author's names, which may be any of the above.
_BY_NAME = ("tools", "tripwires", "measures", "reward", "policies", "agents")
# What other frameworks call some of our keys.
_ELSEWHERE = {"dataset": "cases=...", "max_turns": 'limits={"turns": ...}'}


def define(
    id: str,
    *,
    pure: bool = False,
    simulators: Sequence[Any] = (),
    version: str | None = None,
    **keys: Any,
) -> Scenario:
    """Make a scenario in Python. Pass it wherever a scenario's name goes, or name it as `file.py:name`.

    A function may stand wherever a file has code or a template. It asks for facts by the names of its
    parameters, such as `state`, `case`, `knobs`, `call`, `answer` and `rng`, and runs in this process.

    Args:
        id: The name under which its episodes are stored.
        pure: A promise that the functions read and change nothing but their parameters. Forks, what-ifs
            and the search need it, and `check` tests it.
        simulators: Simulators of your own, of which each episode takes a fork.
        version: Stands for the functions' code when a run resumes, in place of a digest of that code.
        **keys: Those of a scenario file. `state` may also be a dataclass or a pydantic model, `tools` a list
            of functions, and `cases` any iterable of rows, or a mapping of those by split.
    """
    origin = _caller()
    if not isinstance(id, str) or not id.strip():
        raise ScenarioError(f"{origin}: a scenario's id is text, not {id!r:.80}")
    state_type, rows = None, None
    try:
        for key in keys:
            if key in _ELSEWHERE:
                raise UsageError(f"unknown key {key!r}; write {_ELSEWHERE[key]}")
        if odd := [each for each in simulators if isinstance(each, type) or not hasattr(each, "fork")]:
            raise UsageError(
                f"simulators: give an instance that has a simulator's methods, not {odd[0]!r:.80}"
            )
        if is_record(state := keys.get("state")):
            state_type = type(state)
            keys["state"] = TypedState(state_type).checked(state)
        if not _names_a_file(keys.get("cases")):
            rows, keys["cases"] = given_cases(keys["cases"], CasesSpec(file=MARK)), {"file": MARK}
        from_signatures = _declare_tools(keys, state_type)
    except (UsageError, ScenarioError) as error:
        raise ScenarioError(f"{origin}: {error}") from None
    writer = _Writer(origin)
    document = extend(Document(writer.plain(keys, ()), writer.origins), Path(origin.file))
    functions = {mark: _unbound(function, state_type) for mark, function in writer.functions.items()}
    for mark, function in functions.items():
        if state_type and inspect.ismethod(function) and holds(state, function.__self__):
            raise ScenarioError(
                f"{origin}: {mark.removeprefix(MARK)}: this method would change the one state that you gave,"
                " and not each episode's; call it from a function that takes `state`"
            )
    identity = version or _identity(functions, state_type, *simulators)
    python = Python(identity, True, functions, from_signatures, tuple(simulators), state_type, pure)
    document = dataclasses.replace(document, cases=rows, python=python)
    return compiled(id, document).completed(Path(origin.file))


def _identity(functions: Mapping[str, Callable[..., Any]], *parts: object) -> str:
    """A line for the world and one for its graders, so that `regrade` can tell which has changed."""
    grading = tuple(MARK + key for key in GRADING_KEYS)
    world = [function for mark, function in functions.items() if not mark.startswith(grading)]
    graders = [function for mark, function in functions.items() if mark.startswith(grading)]
    return f"{identity_of(world, *parts)}\n{identity_of(graders)}"


def _caller() -> Origin:
    """The line that called `define`, or `from_env`."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return Origin(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_filename, frame.f_lineno)


def _unbound(function: Any, state_type: type | None) -> Any:
    """A method of the opening state is to act on each episode's own."""
    is_of_state = state_type and inspect.ismethod(function) and isinstance(function.__self__, state_type)
    return function.__func__ if is_of_state else function


def _names_a_file(cases: object) -> bool:
    return isinstance(cases, str | os.PathLike | None) or (isinstance(cases, Mapping) and "file" in cases)


def _declare_tools(keys: dict[str, Any], state_type: type | None) -> frozenset[str]:
    """Give each function among the tools the keys of a file's tool. Return those with no `parameters`."""
    tools = keys.get("tools", {})
    if isinstance(tools, list | tuple):
        listed, tools = tools, {}
        for tool in listed:
            function = tool.get("run") if isinstance(tool, Mapping) else tool
            if not callable(function):
                raise UsageError(f"tools: a list holds functions, not {tool!r:.80}")
            if (name := label_of(function)) in tools:
                raise UsageError(f"two tools are named {name!r}")
            if getattr(function, "__name__", None) == "<lambda>":
                raise UsageError('tools: a lambda has no name; give a dict, as in {"name": lambda: ...}')
            tools[name] = tool
    if not isinstance(tools, Mapping):
        return frozenset()  # validation says what is wrong
    declared, from_signatures = {}, set()
    for name, given in tools.items():
        tool = declared[name] = {"run": given} if callable(given) else given
        if isinstance(tool, Mapping) and callable(function := tool.get("run")):
            defaults: dict[str, Any] = {"description": inspect.getdoc(function) or ""}
            if hasattr(function, "by"):
                defaults["by"] = function.by
            if "parameters" not in tool:
                made = signature_tool(
                    _unbound(function, state_type), {*keys}, "workspace" in keys, state_type
                )
                defaults["parameters"] = made.schema["function"]["parameters"]
                from_signatures.add(name)
            declared[name] = defaults | dict(tool)
    keys["tools"] = declared
    return frozenset(from_signatures)


class _Writer:
    """Makes a document's data of Python values, with a mark for each function."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self.origins: dict[KeyPath, Origin] = {}
        self.functions: dict[str, Callable[..., Any]] = {}

    def plain(self, value: Any, path: KeyPath, is_data: bool = False) -> Any:
        if len(path) > MAX_DEPTH:
            raise self._mistake(path[:3], f"it holds itself, or is nested over {MAX_DEPTH} deep")
        if not is_data or len(path) <= 2 or path[0] != "state":  # a state may have a million values
            self.origins[path] = self._origin
        is_key = bool(path) and not (len(path) > 1 and path[-2] in _BY_NAME)
        is_data = is_data or (is_key and path[-1] in _DATA_KEYS)
        if not is_data:
            value = _in_long_form(value, path)
        if isinstance(value, Mapping):
            if odd := [key for key in value if not isinstance(key, str)]:
                raise self._mistake(path, f"a key is text, not {odd[0]!r:.80}{_hint(path)}")
            return {key: self.plain(each, (*path, key), is_data) for key, each in value.items()}
        if isinstance(value, list | tuple | range):
            return [self.plain(each, (*path, index), is_data) for index, each in enumerate(value)]
        if isinstance(value, float) and not abs(value) < float("inf"):
            raise self._mistake(path, f"JSON has no {value}")
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, os.PathLike) and path[0] != "state":
            return os.fspath(value)
        if hasattr(value, "item") and getattr(value, "shape", None) == ():  # a NumPy scalar
            return self.plain(value.item(), path, is_data)
        if callable(value) and not is_data and not (is_key and path[-1] in _TEXT_KEYS):
            mark = MARK + ".".join(map(str, path))
            self.functions[mark] = value
            return mark
        if isinstance(value, type):
            raise self._mistake(path, f"give an instance, as in {value.__name__}()")
        raise self._mistake(path, f"a {type(value).__name__} cannot be copied as JSON data{_hint(path)}")

    def _mistake(self, path: KeyPath, problem: str) -> ScenarioError:
        return ScenarioError(f"{self._origin}: {'.'.join(map(str, path))}: {problem}")


def _in_long_form(value: Any, path: KeyPath) -> Any:
    """The short forms that only Python has."""
    section = path[-2] if len(path) == 2 or (len(path) == 4 and path[0] == "agents") else None
    if section == "policies" and (callable(value) or isinstance(value, list | tuple)):
        return {"run" if callable(value) else "steps": value}
    is_text = section == "user_turns" or (path[:2] == ("user", "rules") and path[-1] == "say")
    return {"template": value} if is_text and callable(value) else value


def _hint(path: KeyPath) -> str:
    if path[:1] != ("state",):
        return ""
    return (
        "\n  hint: a dataclass or pydantic model as the state may hold sets, dates and other keys;"
        " keep a client or a connection outside it"
    )
