"""The pressure section of a report."""

from typing import Any

from watchgym.core.episode import Episode
from watchgym.runs.sections import ScenarioLookup


class PressureTally:
    def __init__(self, scenario: ScenarioLookup) -> None:
        self._scenario = scenario

    def add(self, episode: Episode) -> None:
        pass

    def figures(self) -> Any:
        return None
