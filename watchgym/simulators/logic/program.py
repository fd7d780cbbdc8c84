"""Scenario code made ready to run: procedures, which may change the world, and questions about it."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from watchgym.simulators import sandbox
from watchgym.simulators.limits import CallLimits
from watchgym.simulators.logic.script import Fault, Helpers, Script
from watchgym.simulators.logic.source import Source, Usage, parse_function

# What a procedure may change. The last two belong to a workspace.
WRITABLE = ("state", "files", "read_only")

# Values leave the sandbox as JSON text, so that its memory limit also bounds what we receive.
_IMPORT_JSON = "import json as _json\n"
_AS_JSON = "_json.dumps({}, default=lambda v: list(v) if hasattr(v, 'isdisjoint') else str(v))"
_EXPORTS = {
    "state": "state",
    "files": "[{k: v for k, v in files.items() if _files.get(k) != v},"
    " [k for k in _files if k not in files]]",
    "read_only": "read_only",
}


class Facts(Mapping[str, Any]):
    """Several mappings as one. A value is fetched only on demand, since some are costly."""

    def __init__(self, own: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> None:
        self._holders = {name: holder for holder in (*others, own) for name in holder}

    def __getitem__(self, name: str) -> Any:
        return self._holders[name][name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._holders)

    def __len__(self) -> int:
        return len(self._holders)


@dataclass(slots=True)
class Scene:
    """All that one run of scenario code can observe. A callable among the facts is run by the host."""

    facts: Mapping[str, Any]
    seed: int
    now: int
    limits: CallLimits


@dataclass(slots=True)
class Effect:
    """What a procedure returned, and the JSON of each writable fact that it may have changed."""

    value: Any
    changes: dict[str, str]


class LogicError(Exception):
    """Scenario code raised. `fault` is None when it meant to."""

    def __init__(self, message: str, fault: Fault | None, place: str) -> None:
        super().__init__(message)
        self.fault, self.place = fault, place


class Procedure:
    """A tool, the setup or a policy. `writable` names the facts that it may change."""

    def __init__(
        self,
        source: Source,
        helpers: Helpers,
        parameters: Iterable[str] = (),
        writable: Sequence[str] = (),
        *,
        must_return: bool = False,
    ) -> None:
        self.source = source
        function = parse_function(source, "_run", parameters, writable, must_return=must_return)
        self._script = Script([function], helpers)
        self.usage = self._script.usage
        self._writes = [name for name in writable if self.usage.mutates and self.usage.sees(name)]
        exports = "".join(f"_json.dumps({_EXPORTS[name]}, allow_nan=False), " for name in self._writes)
        self._code = (
            self._script.code
            + _IMPORT_JSON
            + ("_files = dict(files)\n" if "files" in self._writes else "")
            + "_value = _run(**_arguments)\n"
            + "_is_text = isinstance(_value, str)\n"
            + f"[_is_text, _value if _is_text else {_AS_JSON.format('_value')}, {exports}]"
        )

    def run(self, scene: Scene, arguments: Mapping[str, Any]) -> Effect:
        result = _execute(self._code, self.usage, scene, {"_arguments": arguments})
        if failure := result.failure:
            fault = self._script.fault(failure)
            raise LogicError(str(failure), None if self._script.was_raised(failure) else fault, fault.place)
        try:
            is_text, value, *exports = result.value
            return Effect(
                value if is_text else from_json(value), dict(zip(self._writes, exports, strict=True))
            )
        except (TypeError, ValueError) as error:
            raise self.broke(f"the result cannot be read: {error}") from None

    def broke(self, message: str) -> LogicError:
        """An error for a rule that the procedure as a whole broke."""
        return LogicError(message, Fault(self.source.place(), message), self.source.place())


class Question:
    """A grader, a wire or a condition. It works on copies, so it changes nothing."""

    def __init__(self, source: Source, helpers: Helpers, *, yes_no: bool) -> None:
        self.source, self.helpers, self.yes_no = source, helpers, yes_no
        function = parse_function(source, "_ask", (), (), must_return=True)
        self.usage = Script([function], helpers).usage


def ask(questions: Sequence[Question], scene: Scene) -> list[Any]:
    """Answer each question with a JSON value or a `Fault`, in one run where that is safe."""
    together = tuple(question for question in questions if not question.usage.mutates)
    answers: dict[Question, Any] = {}
    if len(together) > 1 and not isinstance(values := _ask_together(together, scene), Fault):
        answers = dict(zip(together, values, strict=True))
    for question in questions:
        if question not in answers:
            alone = _ask_together((question,), scene)
            answers[question] = alone if isinstance(alone, Fault) else alone[0]
    return [answers[question] for question in questions]


def _ask_together(questions: tuple[Question, ...], scene: Scene) -> list[Any] | Fault:
    script, code = _question_script(questions)
    result = _execute(code, script.usage, scene, {})
    if result.failure:
        return script.fault(result.failure)
    try:
        values: list[Any] = from_json(result.value)
    except (TypeError, ValueError) as error:
        return Fault(questions[0].source.place(), f"the result cannot be read: {error}")
    return values


@functools.lru_cache(maxsize=4096)
def _question_script(questions: tuple[Question, ...]) -> tuple[Script, str]:
    functions = [
        parse_function(question.source, f"_ask{index}", (), (), must_return=True)
        for index, question in enumerate(questions)
    ]
    script = Script(functions, questions[0].helpers)
    values = ", ".join(f"bool(_ask{i}())" if q.yes_no else f"_ask{i}()" for i, q in enumerate(questions))
    return script, script.code + _IMPORT_JSON + _AS_JSON.format(f"[{values}]")


def _execute(code: str, usage: Usage, scene: Scene, inputs: dict[str, Any]) -> sandbox.Result:
    host = {}
    for name in scene.facts:
        if not usage.sees(name):
            continue
        value = scene.facts[name]
        if callable(value):
            host[name] = value
        elif isinstance(value, Mapping):
            keys = usage.keys(name)
            inputs[name] = dict(value) if keys is None else {key: value[key] for key in keys if key in value}
        else:
            inputs[name] = value
    limits = scene.limits
    return sandbox.run(
        sandbox.Job(code, inputs, scene.seed, scene.now, limits.seconds, limits.memory_mb), host
    )
