"""Trusted Python that a user adds to a scenario, and the world that the two make together."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from watchgym.core.errors import UsageError
from watchgym.core.protocols import Simulator
from watchgym.envs.scenario import Scenario
from watchgym.simulators.logic.trusted import TrustedTool
from watchgym.simulators.logic.world import Tool, World

# A simulator, of which each environment takes a fork, or a class or function that makes one.
SimulatorSource: TypeAlias = Simulator | Callable[[], Simulator]

_SIMULATOR_MEMBERS = (
    "isolated",
    "deterministic",
    "reset",
    "tools",
    "call",
    "facts",
    "digest",
    "fork",
    "close",
)


class Extensions:
    def __init__(
        self, tools: Sequence[Callable[..., Any]] = (), simulators: Sequence[SimulatorSource] = ()
    ) -> None:
        self._tools = tuple(map(TrustedTool, tools))
        self._simulators = tuple(simulators)

    def __bool__(self) -> bool:
        return bool(self._tools or self._simulators)

    def new_world(self, scenario: Scenario) -> World:
        tools = dict(scenario.rules.tools)
        for trusted in self._tools:
            if trusted.name in tools:
                raise UsageError(f"two tools are named {trusted.name!r}")
            tools[trusted.name] = Tool(trusted.schema, trusted)
        rules = dataclasses.replace(scenario.rules, tools=tools)
        return World(rules, scenario.new_workspace(), list(map(_new_simulator, self._simulators)))


def _new_simulator(source: SimulatorSource) -> Simulator:
    is_factory = isinstance(source, type) or not hasattr(source, "reset")
    made: Any = source() if is_factory and callable(source) else source
    if missing := [name for name in _SIMULATOR_MEMBERS if not hasattr(made, name)]:
        raise UsageError(f"{type(made).__name__} is no simulator: it lacks {', '.join(missing)}")
    simulator: Simulator = made if is_factory else made.fork()
    return simulator
