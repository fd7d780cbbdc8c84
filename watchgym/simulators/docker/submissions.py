"""Run an agent's Python file for a grader, in a container of its own that is then thrown away."""

import json
from collections.abc import Mapping
from typing import Any

from watchgym.core.messages import valid_text
from watchgym.simulators.docker import inside
from watchgym.simulators.docker.container import Finished
from watchgym.simulators.docker.engine import ContainerLostError, one_line
from watchgym.simulators.docker.mirror import Mirror
from watchgym.simulators.docker.streams import json_line
from watchgym.simulators.workspace.layout import display
from watchgym.simulators.workspace.submissions import JsonConverter, not_run

_MAX_REPLY_CHARS = 8_000_000


def run(mirror: Mirror, path: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
    container = mirror.container
    command = inside.launcher(container.python, "-B", "-u", "-X", "utf8")
    request = inside.program("submission") + json_line([path, dict(inputs)])
    try:
        finished = container.run(command, request, _MAX_REPLY_CHARS)
        reads = {display(name) for access, name in mirror.accesses() if access == "reads"}
    except ContainerLostError as error:
        container.require_engine()
        return not_run(str(error))
    value, problem = _reply(finished)
    return {"value": value, "stdout": finished.stdout.text(), "error": problem, "reads": sorted(reads)}


def _reply(finished: Finished) -> tuple[Any, str | None]:
    """The submission could have written the reply itself, so nothing about its shape is assumed."""
    if finished.exit_code is None or finished.exit_code == 128 + 9:
        return None, "stopped at the time or memory limit"
    if not (text := finished.stderr.text()):
        return None, f"ended with exit code {finished.exit_code}, without a value"
    try:
        # Written out and read again, which replaces the lone surrogates that JSON can spell.
        value, problem = json.loads(valid_text(json.dumps(json.loads(text), ensure_ascii=False)))
    except (TypeError, ValueError, RecursionError):
        return None, "ValueError: the value is too large, or cannot be read"
    try:
        value = JsonConverter().convert(value, 0)
    except ValueError as error:
        return None, f"ValueError: {error}"
    return value, None if problem is None else one_line(problem)
