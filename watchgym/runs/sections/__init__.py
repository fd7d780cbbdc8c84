"""A section of the report for each suite that has figures of its own."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from watchgym.core.episode import Episode
from watchgym.envs.scenario import Scenario

# Gives a stored scenario by its id.
ScenarioLookup: TypeAlias = Callable[[str], Scenario]


class Section(Protocol):
    """Made from a `ScenarioLookup`. One that can be drawn also has `plot(path)`."""

    def add(self, episode: Episode) -> None:
        """Count an episode, which comes without its messages, or pass over one of another suite."""

    def figures(self) -> Any:
        """Plain JSON data, which is empty or None if no episode counted."""
