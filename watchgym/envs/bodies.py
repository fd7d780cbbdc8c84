"""Build a simulator from a scenario."""

from typing import TYPE_CHECKING

from watchgym.core.protocols import Simulator

if TYPE_CHECKING:
    from watchgym.envs.scenario import Scenario


def physics_of(scenario: "Scenario") -> Simulator:
    raise NotImplementedError
