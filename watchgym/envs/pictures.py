"""The pictures that go with the first user message."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from watchgym.core.errors import ScenarioError, UsageError
from watchgym.core.images import file_url, image_url
from watchgym.envs.case_images import CASES_SOURCE, image_names, image_path
from watchgym.envs.loader import locate_file
from watchgym.simulators.logic.program import Scene, ask
from watchgym.simulators.logic.script import Fault
from watchgym.simulators.pictures.description import Description, read_description
from watchgym.simulators.pictures.painting import paint

if TYPE_CHECKING:
    from watchgym.envs.scenario import Scenario


def opening_pictures(scenario: "Scenario", scene: Scene) -> list[str]:
    urls = []
    for place, source in _sources(scenario, scene):
        try:
            urls.append(file_url(source) if isinstance(source, Path) else _drawn(source.model_dump_json()))
        except UsageError as error:
            raise ScenarioError(f"{place}: {error}") from None
    return urls


def check_pictures(scenario: "Scenario", scene: Scene) -> None:
    """Raise what `opening_pictures` would for a bad description or a missing file. Nothing is drawn."""
    list(_sources(scenario, scene))


def _sources(scenario: "Scenario", scene: Scene) -> Iterator[tuple[str, Description | Path]]:
    for index, picture in enumerate(scenario.spec.pictures or ()):
        origin = scenario.origin("pictures", index)
        if picture.file is not None:
            yield str(origin), locate_file(Path(scenario.file), origin, picture.file)
            continue
        try:
            if picture.field is not None:
                if picture.field not in scene.facts.get("case", ()):
                    raise UsageError(f"the case has no field {picture.field!r}; declare it under `cases`")
                cases = Path(scenario.origin(*CASES_SOURCE).file)
                names = image_names(scene.facts["case"], picture.field)
                yield from ((str(origin), image_path(cases, name)) for name in names)
                continue
            (value,) = ask([scenario.drawings[index]], scene)
            if value is not None and not isinstance(value, Fault):
                yield str(origin), read_description(value)
        except UsageError as error:
            raise ScenarioError(f"{origin}: {error}") from None
        if isinstance(value, Fault):
            raise ScenarioError(str(value))


@functools.lru_cache(maxsize=32)  # a group of rollouts, or a run's several agents, share their picture
def _drawn(description: str) -> str:
    return image_url(paint(Description.model_validate_json(description)))
