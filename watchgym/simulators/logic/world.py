"""The world of one episode: a JSON state, the scenario's tools, and any other simulators."""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

from pydantic_core import from_json, to_json

from watchgym.core.errors import ScenarioError, SimulatorError, ToolError, UsageError, unknown
from watchgym.core.hashing import digest_of
from watchgym.core.messages import ToolSchema, valid_text
from watchgym.core.protocols import FileSimulator, Observable, Simulator
from watchgym.simulators import clock
from watchgym.simulators.limits import CallLimits, cut_output
from watchgym.simulators.logic.program import Effect, Facts, LogicError, Procedure, Scene
from watchgym.simulators.logic.script import Fault
from watchgym.simulators.logic.trusted import TrustedTool, as_result, host_error

MAX_STATE_CHARS = 4_000_000


@dataclass(frozen=True, slots=True)
class Tool:
    schema: ToolSchema
    body: Procedure | TrustedTool


@dataclass(frozen=True, slots=True)
class Rules:
    """What stays the same from episode to episode. Forks share it."""

    state: dict[str, Any]
    setup: Procedure | None
    tools: Mapping[str, Tool]
    limits: CallLimits
    cases: Mapping[str, Any] | None = None  # by id, of which the knob `case` names one
    agents: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Performed:
    """A call as logic sees it, the text that the agent gets, and any scenario fault."""

    call: dict[str, Any]
    text: str
    fault: Fault | None


class World:
    """A simulator that holds the others, so that logic sees all their facts and they roll back together.

    The state and the calls are replaced, never changed in place, so forks can share them.
    """

    def __init__(
        self, rules: Rules, workspace: FileSimulator | None = None, others: Sequence[Simulator] = ()
    ) -> None:
        self._rules = rules
        self._has_workspace = workspace is not None
        self._simulators = [*([] if workspace is None else [workspace]), *others]
        self._owners: dict[str, int] = {}
        self._seed = 0
        self._knobs: dict[str, Any] = {}
        self._given: dict[str, Any] = {}  # facts that last for the episode
        self._state: dict[str, Any] = {}
        self._calls: list[dict[str, Any]] = []
        self._state_hash = self._log_hash = ""

    @property
    def isolated(self) -> bool:
        return self._sandboxed and all(simulator.isolated for simulator in self._simulators)

    @property
    def deterministic(self) -> bool:
        return self._sandboxed and all(simulator.deterministic for simulator in self._simulators)

    @property
    def _sandboxed(self) -> bool:
        return all(isinstance(tool.body, Procedure) for tool in self._rules.tools.values())

    @property
    def workspace(self) -> FileSimulator | None:
        return cast(FileSimulator, self._simulators[0]) if self._has_workspace else None

    @property
    def others(self) -> list[Simulator]:
        """The simulators beside the workspace."""
        return self._simulators[self._has_workspace :]

    @property
    def state_digest(self) -> str:
        return self._state_hash

    def reset(self, seed: int, knobs: Mapping[str, Any]) -> None:
        self._seed, self._knobs, self._calls = seed, dict(knobs), []
        self._given = {"case": self._rules.cases[knobs["case"]]} if self._rules.cases else {}
        self._given |= {"agents": list(self._rules.agents)} if self._rules.agents else {}
        self._log_hash = digest_of(seed, json.dumps(self._knobs, sort_keys=True))
        self._state, self._state_hash = self._rules.state, digest_of(to_json(self._rules.state).decode())
        self._owners = {}
        for index, simulator in enumerate(self._simulators):
            simulator.reset(seed, dict(knobs))
            for name in (schema["function"]["name"] for schema in simulator.tools()):
                if name in self._owners or name in self._rules.tools:
                    raise UsageError(f"two tools are named {name!r}")
                self._owners[name] = index
        if setup := self._rules.setup:
            scene = Scene(self.facts(), (seed,), clock.start_time(seed), self._rules.limits)
            try:
                self._apply(setup, setup.run(scene, {}))
            except LogicError as error:
                raise ScenarioError(f"{error.place}: setup failed at seed {seed}: {error}") from None

    def tools(self) -> list[ToolSchema]:
        own = [tool.schema for tool in self._rules.tools.values()]
        return own + [schema for simulator in self._simulators for schema in simulator.tools()]

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        call = self.perform(name, arguments).call
        if call["error"] is not None:
            raise ToolError(call["error"])
        return copy.deepcopy(call["result"])

    def perform(self, name: str, arguments: dict[str, Any], agent: str | None = None) -> Performed:
        """Run and log a call, which in a team is some `agent`'s. One that raises leaves no other trace."""
        caller = {} if agent is None else {"agent": agent}
        if name not in self._rules.tools and name not in self._owners:
            raise ToolError(unknown("tool", name, [*self._rules.tools, *self._owners]))
        result = error = fault = None
        limit = self._rules.limits.output_chars
        try:
            result = (
                self._run_own(name, arguments, caller)
                if name in self._rules.tools
                else self._run_other(name, arguments)
            )
            whole = valid_text(_as_text(result))
            text = cut_output(whole, limit)
            if isinstance(result, str) or text is not whole:
                result = text
        except LogicError as failure:
            error, fault = cut_output(valid_text(str(failure)), limit), failure.fault
            text = f"Error: {error}"
        call = {"name": name, "arguments": arguments, "result": result, "error": error, **caller}
        self._calls = [*self._calls, call]
        self._log_hash = digest_of(self._log_hash, name, to_json(arguments).decode(), text, *caller.values())
        return Performed(call, text, fault)

    def facts(self) -> Mapping[str, Any]:
        return self.scene({}).facts

    def scene(self, extra: Mapping[str, Any], purpose: str = "") -> Scene:
        """What logic sees now. Each `purpose` draws its own random numbers."""
        own = {"state": self._state, "knobs": self._knobs, "calls": self._calls, **self._given, **extra}
        others = [simulator.facts() for simulator in self._simulators]
        facts = Facts(own, others) if others else own
        made = len(self._calls)
        now = clock.start_time(self._seed) + made * clock.SECONDS_PER_CALL
        return Scene(facts, (self._seed, made, purpose), now, self._rules.limits)

    def observe(self) -> dict[str, Any]:
        """What the simulators add to an observation, such as `image`. It changes nothing."""
        seen: dict[str, Any] = {}
        for simulator in self.others:
            if isinstance(simulator, Observable):
                seen |= simulator.observe(self.facts())
        return seen

    def spaces(self) -> dict[str, Any]:
        seeing = (each for each in self.others if isinstance(each, Observable))
        return {key: space for each in seeing for key, space in each.spaces().items()}

    def digest(self) -> str:
        others = [simulator.digest() for simulator in self._simulators]
        return digest_of(self._state_hash, self._log_hash, *others)

    def fork(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _simulators=[simulator.fork() for simulator in self._simulators])
        return twin

    def close(self) -> None:
        for simulator in self._simulators:
            simulator.close()

    def _run_own(self, name: str, arguments: dict[str, Any], caller: Mapping[str, str]) -> Any:
        body, scene = self._rules.tools[name].body, self.scene(caller, "tool")
        effect = (
            body.run(scene, arguments) if isinstance(body, Procedure) else body.run(scene.facts, arguments)
        )
        self._apply(body, effect)
        return effect.value

    def _run_other(self, name: str, arguments: dict[str, Any]) -> Any:
        index = self._owners[name]
        simulator = self._simulators[index]
        # A workspace rolls itself back, and what is not isolated cannot be.
        spare = simulator.fork() if simulator.isolated and simulator is not self.workspace else None
        try:
            return as_result(simulator.call(name, copy.deepcopy(arguments)))
        except SimulatorError:
            raise
        except Exception as error:
            if spare is not None:
                self._simulators[index], spare = spare, simulator
            raise host_error(error) from None
        finally:
            if spare is not None:
                spare.close()

    def _apply(self, body: Procedure | TrustedTool, effect: Effect) -> None:
        """Take on all of a procedure's changes, or none."""
        changes, state = effect.changes, self._state
        try:
            if "state" in changes:
                if len(changes["state"]) > MAX_STATE_CHARS:
                    raise ValueError(f"the state is over the limit of {MAX_STATE_CHARS:,} characters of JSON")
                if not isinstance(state := from_json(changes["state"], allow_inf_nan=False), dict):
                    raise ValueError("the state must stay a dict")
            if (workspace := self.workspace) and changes.keys() - {"state"}:
                written, removed = from_json(changes.get("files", "[{}, []]"))
                workspace.edit(dict.fromkeys(removed) | written, from_json(changes.get("read_only", "null")))
        except (TypeError, ValueError) as error:
            raise body.broke(f"ValueError: {error}") from None
        if state is not self._state:
            self._state, self._state_hash = state, digest_of(to_json(state).decode())


def _as_text(result: Any) -> str:
    if result is None:
        return "ok"
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
