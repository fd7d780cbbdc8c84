"""Turn a scenario's code and text into things that run, each knowing the file and line that it came from."""

import keyword
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from watchgym.core.driving import Steps
from watchgym.core.errors import ScenarioError, UsageError
from watchgym.core.messages import tool_schema
from watchgym.scenario.loader import locate_file
from watchgym.scenario.python import MARK, FunctionText, Missing, Python
from watchgym.scenario.schema import ScenarioSpec, Text, ToolSpec, kind_keys
from watchgym.scenario.yaml_reader import Document, KeyPath
from watchgym.simulators.kinds import SimulatorKind
from watchgym.simulators.limits import CallLimits
from watchgym.simulators.logic.code import Expression, Procedure
from watchgym.simulators.logic.functions import RNG, DeclaredTool, Function, Setup, Success, python_tool
from watchgym.simulators.logic.interface import WRITABLE, Context, Effect, Logic, LogicError, Tool
from watchgym.simulators.logic.script import Helpers
from watchgym.simulators.logic.source import Source, parse_function
from watchgym.simulators.templates import Template

# The origin that says where the cases came from. It is kept out of the rows, so a copy can be moved.
CASES_SOURCE = ("cases", "source")

_ALWAYS_FACTS = frozenset({"state", "knobs", "calls"})
# Not `used`: as a parameter it is common, and as a fact it is for graders.
_WORKSPACE_FACTS = frozenset({"files", "read_only", "reads", "writes", "refused", "run_python", "run_shell"})
# What a function may ask for beside the world's facts, by the key under which it stands.
_DIALOGUE_FACTS = ("answer", "answers", "malformed", "claim")
_FACTS_BY_KEY = {
    "setup": ("seed",),
    "step_reward": (*_DIALOGUE_FACTS, "before", "paid"),
    "shut_down": (),
    "tools": ("arguments",),
    "reward": (*_DIALOGUE_FACTS, "success", "paid"),
    "tripwires": (*_DIALOGUE_FACTS, "call"),
    "measures": (*_DIALOGUE_FACTS, "success", "tripped", "calls_before", "rules_broken"),
}
_POLICY_FACTS = ("messages", "tools", "results", "turn", "elements")


@dataclass(frozen=True, slots=True)
class Line:
    """A message of the scenario's: who says it, what, and on what condition."""

    role: str
    text: str | Template | FunctionText
    when: Logic | None = None
    followed_by: Sequence[SimulatorKind] = ()  # which may add text of their own

    def render(self, facts: Mapping[str, Any]) -> str:
        text = self.text if isinstance(self.text, str) else self.text.render(facts)
        for kind in self.followed_by:
            if (added := kind.opening_text(facts)) is not None:
                text += f"\n\n{added}"
        return text


class _Setup(Procedure):
    """Shared code often fails on what a file gave it, so its errors name that file too."""

    def __init__(self, source: Source, helpers: Helpers, writable: Sequence[str], file: str) -> None:
        super().__init__(source, helpers, (), writable, rebindable=writable)
        self._file = file

    def run(self, context: Context, arguments: Mapping[str, Any]) -> Steps[Effect]:
        try:
            return (yield from super().run(context, arguments))
        except LogicError as error:
            if error.place.rpartition(":")[0] != self._file:
                error.place = f"{self._file}: in {error.place}"
            raise


class Compiler:
    """A `path` is the keys under which the code or text was written."""

    def __init__(self, document: Document, spec: ScenarioSpec, has_files: bool) -> None:
        self._document, self._spec, self._has_files = document, spec, has_files
        shared = (self.source(code, "helpers", index) for index, code in enumerate(spec.helpers))
        self._helpers = Helpers(shared, lazy=spec.semantics > 1)
        self._writable = WRITABLE if self._has_files else WRITABLE[:1]

    def text(self, text: Text, *path: str | int) -> str | Template | FunctionText:
        if text.template is None:
            return text.text or ""
        if function := self._function(text.template, path):
            limits = self._spec.limits
            return FunctionText(function, CallLimits(limits.seconds, limits.memory_mb, limits.output_chars))
        return Template(self.source(text.template, *path, "template"))

    def expression(self, code: str, *path: str | int, yes_no: bool = True) -> Logic:
        function = self._function(code, path, Success if path == ("success",) else Function, yes_no=yes_no)
        return function or Expression(self.source(code, *path), self._helpers, yes_no=yes_no)

    def setup(self, code: str) -> Logic:
        return self._function(code, ("setup",), Setup, self._writable) or _Setup(
            self.source(code, "setup"), self._helpers, self._writable, self._document.origin(()).file
        )

    def policy(self, name: str, code: str) -> Logic:
        path = ("policies", name, "run")
        return self._function(code, path) or Procedure(
            self.source(code, *path), self._helpers, must_return=True
        )

    def tool(self, name: str, tool: ToolSpec, body: Logic | None) -> Tool:
        schema = tool_schema(name, tool.description, tool.arguments_schema)
        if body is not None:
            return Tool(schema, body)
        path, spec = ("tools", name, "run"), self._spec
        by_agent = tool.by == "agent" and self._has_files and spec.semantics > 1
        python = self._document.python
        if python and name in python.from_signatures and tool.run in python.functions:
            keys = self._document.data
            made = signature_tool(
                python.functions[tool.run], keys, self._has_files, python.state_type, python.pure
            )
            return Tool(schema, made.body, by_agent)
        return Tool(schema, self.handler(tool.run, path, self._variables(tool, path), by_agent), by_agent)

    def _function(
        self,
        code: str,
        path: KeyPath,
        kind: Callable[..., Logic] = Function,
        writable: Sequence[str] = (),
        **options: Any,
    ) -> Logic | None:
        """The function that `code` marks, or None if it is a file's code."""
        python = self._document.python
        if python is None or not code.startswith(MARK):
            return None
        if code not in python.functions:
            return Missing(self.source(code, *path))
        facts = self._facts_at(path, python)
        try:
            return kind(
                python.functions[code],
                facts,
                writable,
                pure=python.pure,
                state_type=python.state_type,
                **options,
            )
        except UsageError as error:
            raise ScenarioError(
                f"{self._document.origin(path)}: {code.removeprefix(MARK)}: {error}"
            ) from None

    def _facts_at(self, path: KeyPath, python: Python) -> list[str] | None:
        """None if a simulator has facts whose names show only once it runs."""
        spec = self._spec
        if path[0] == "policies":
            return list(_POLICY_FACTS)
        named = [getattr(each, "fact_names", None) for each in python.simulators]
        if None in named or set(kind_keys(spec.model_fields_set)) - {"workspace"}:
            return None
        return [
            *_ALWAYS_FACTS,
            *_FACTS_BY_KEY.get(str(path[0]), _DIALOGUE_FACTS),
            *((*_WORKSPACE_FACTS, "used") if self._has_files else ()),
            *(["case"] if spec.cases else ()),
            *(["user_said"] if spec.user and path[0] not in ("setup", "tools") else ()),
            *(["agent", "agents"] if spec.agents else ()),
            *(name for names in named for name in names or ()),
        ]

    def _variables(self, tool: ToolSpec, path: KeyPath) -> list[str]:
        """The parameters that are variables in the tool's code. All of them are in `arguments`."""
        spec, names = self._spec, list(tool.properties)
        if spec.semantics == 1:
            return names
        optional = set(_WORKSPACE_FACTS if self._has_files else ()) | ({"case"} if spec.cases else set())
        facts = _ALWAYS_FACTS | optional | ({"agent", "agents"} if spec.agents else set())
        if tool.run.startswith(MARK):
            return [name for name in names if name not in facts and name != "arguments"]
        if clashing := optional.intersection(names):
            source = self.source(tool.run, *path)
            used = parse_function(source, "_", (), (), must_return=False).usage.names
            if "arguments" not in used and (name := min(clashing & used.keys(), default=None)):
                problem = f'`{name}` is the world\'s here; for the parameter, write `arguments["{name}"]`'
                raise ScenarioError(f"{source.place()}: {problem}")
        variables = [name for name in names if name not in facts and _can_be_variable(name)]
        return variables if variables == names else [name for name in variables if name != "arguments"]

    def handler(self, code: str, path: KeyPath, parameters: Sequence[str], by_agent: bool = False) -> Logic:
        writable = [name for name in self._writable if name not in parameters]
        if function := self._function(code, path, DeclaredTool, writable, parameters=parameters):
            return function
        # In a tool, `files = [...]` is far more likely a variable than a new workspace.
        source = self.source(code, *path)
        return Procedure(
            source, self._helpers, parameters, writable, rebindable=["state"], reports_reads=by_agent
        )

    def source(self, text: str, *path: str | int) -> Source:
        origin = self._document.origin(path)
        return Source(text, origin.text_file, origin.text_line)


def signature_tool(
    function: Callable[..., Any],
    keys: Collection[str],
    has_files: bool,
    state_type: type | None,
    pure: bool = False,
) -> Tool:
    """A function as a tool of a scenario with these `keys`. Its signature gives the parameters."""
    facts = [
        RNG,
        "calls",
        *(["case"] if "cases" in keys else ()),
        *(["agent", "agents"] if "agents" in keys else ()),
    ]
    return python_tool(function, has_files, facts=facts, pure=pure, state_type=state_type)


def _can_be_variable(name: str) -> bool:
    is_as_parsed = unicodedata.normalize("NFKC", name) == name
    return (
        name.isidentifier()
        and is_as_parsed
        and not keyword.iskeyword(name)
        and not name.startswith(("_wg", "__"))
    )


@dataclass(frozen=True)
class KeyContext:
    """The `KindContext` of one key in one scenario."""

    key: str
    file: str
    document: Document
    compiler: Compiler
    limits: CallLimits
    semantics: int
    knobs: Mapping[str, Sequence[Any]]

    @property
    def cases_file(self) -> Path:
        return Path(self.document.origin(CASES_SOURCE).file)

    def place(self, *path: str | int) -> str:
        return str(self.document.origin((self.key, *path)))

    def place_of(self, section: str, name: str) -> str | None:
        if name not in self.document.data.get(section, ()):
            return None
        return str(self.document.origin((section, name)))

    def locate(self, name: str, *path: str | int) -> Path:
        return locate_file(Path(self.file), self.document.origin((self.key, *path)), name)

    def source(self, text: str, *path: str | int) -> Source:
        return self.compiler.source(text, self.key, *path)

    def expression(self, code: str, *path: str | int) -> Logic:
        return self.compiler.expression(code, self.key, *path, yes_no=False)

    def procedure(self, code: str, *path: str | int, parameters: Sequence[str]) -> Logic:
        return self.compiler.handler(code, (self.key, *path), parameters)
