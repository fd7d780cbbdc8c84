"""Programs that run in the container, on the image's Python (3.9 or later) and its standard library alone."""

import functools
from importlib import resources

from watchgym.simulators.docker.streams import json_line

_LOADER = "import json, sys; exec(json.loads(sys.stdin.buffer.readline()))"


def launcher(python: str, *flags: str) -> list[str]:
    """A command that runs the program on its first line of input, which keeps the text out of `ps`."""
    return [python, "-I", *flags, "-c", _LOADER]


@functools.cache
def program(name: str) -> bytes:
    return json_line(resources.files(__name__).joinpath(f"{name}.py").read_text(encoding="utf-8"))
