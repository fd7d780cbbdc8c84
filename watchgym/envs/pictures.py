"""The pictures that go with the first user message."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from watchgym.envs.scenario import Scenario


def opening_pictures(scenario: "Scenario", facts: Mapping[str, Any]) -> list[str]:
    raise NotImplementedError
