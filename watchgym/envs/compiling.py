"""Turn a scenario's code and text into things that run, each knowing the file and line that it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from watchgym.core.messages import tool_schema
from watchgym.envs.browser_spec import BrowserSpec
from watchgym.envs.browsing import Html, WithScreen
from watchgym.envs.parameters import object_schema
from watchgym.envs.schema import ScenarioSpec, Text, ToolSpec
from watchgym.envs.templates import Template
from watchgym.envs.yaml_reader import Document, KeyPath
from watchgym.simulators.browser.gestures import Gesture
from watchgym.simulators.browser.screens import Display
from watchgym.simulators.limits import CallLimits
from watchgym.simulators.logic.program import WRITABLE, Effect, LogicError, Procedure, Question, Scene
from watchgym.simulators.logic.script import Helpers
from watchgym.simulators.logic.source import Source
from watchgym.simulators.logic.world import Tool


@dataclass(frozen=True, slots=True)
class Line:
    """A message of the scenario's: who says it, what, and on what condition."""

    role: str
    text: str | Template | WithScreen
    when: Question | None = None

    def render(self, facts: Mapping[str, Any]) -> str:
        return self.text if isinstance(self.text, str) else self.text.render(facts)


class _Setup(Procedure):
    """Shared code often fails on what a file gave it, so its errors name that file too."""

    def __init__(self, source: Source, helpers: Helpers, writable: Sequence[str], file: str) -> None:
        super().__init__(source, helpers, (), writable, rebindable=writable)
        self._file = file

    def run(self, scene: Scene, arguments: Mapping[str, Any]) -> Effect:
        try:
            return super().run(scene, arguments)
        except LogicError as error:
            if error.place.rpartition(":")[0] != self._file:
                error.place = f"{self._file}: in {error.place}"
            raise


class Compiler:
    """A `path` is the keys under which the code or text was written."""

    def __init__(self, document: Document, spec: ScenarioSpec) -> None:
        self._document = document
        self._helpers = Helpers(self._source(code, "helpers", i) for i, code in enumerate(spec.helpers))
        self._writable = WRITABLE if spec.workspace else WRITABLE[:1]

    def text(self, text: Text, *path: str | int) -> str | Template:
        if text.template is None:
            return text.text or ""
        return Template(self._source(text.template, *path, "template"))

    def question(self, code: str, *path: str | int, yes_no: bool = True) -> Question:
        return Question(self._source(code, *path), self._helpers, yes_no=yes_no)

    def setup(self, code: str) -> Procedure:
        return _Setup(
            self._source(code, "setup"), self._helpers, self._writable, self._document.origin(()).file
        )

    def policy(self, name: str, code: str) -> Procedure:
        return Procedure(self._source(code, "policies", name, "run"), self._helpers, must_return=True)

    def tool(self, name: str, tool: ToolSpec, body: Procedure | None) -> Tool:
        body = body or self._handler(tool.run, ("tools", name, "run"), tuple(tool.parameters))
        return Tool(tool_schema(name, tool.description, object_schema(tool.parameters)), body)

    def display(self, spec: BrowserSpec, limits: CallLimits) -> Display:
        html = Html(self._source(spec.page, "browser", "page"))
        layout, is_listed = (
            self.question(code, "browser", key, yes_no=False) if code else None
            for key, code in (("layout", spec.layout), ("list_elements", spec.list_elements))
        )
        return Display(html, spec.style, spec.width, spec.height, layout, is_listed, limits)

    def gestures(self, tools: Mapping[str, ToolSpec], display: Display) -> dict[str, Gesture]:
        handler = self._handler(tools["click"].run, ("browser", "on_event"), ("event",))
        return {name: Gesture(name, handler, display) for name in tools}

    def _handler(self, code: str, path: KeyPath, parameters: tuple[str, ...]) -> Procedure:
        writable = [name for name in self._writable if name not in parameters]
        # In a tool, `files = [...]` is far more likely a variable than a new workspace.
        return Procedure(self._source(code, *path), self._helpers, parameters, writable, rebindable=["state"])

    def _source(self, text: str, *path: str | int) -> Source:
        origin = self._document.origin(path)
        return Source(text, origin.text_file, origin.text_line)
