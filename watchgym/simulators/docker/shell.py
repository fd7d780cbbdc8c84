"""Run one bash command in a container."""

import contextlib
from typing import NamedTuple

from watchgym.simulators.docker.mirror import Mirror
from watchgym.simulators.docker.refusals import refused_paths
from watchgym.simulators.limits import CallLimits
from watchgym.simulators.workspace.machine import Machine

# One line, so that bash's messages count the lines of the command alone.
_WRAPPER = "; ".join(
    (
        "{ echo 1000 > /proc/self/oom_score_adj",  # when memory runs out, the keeper goes last
        "_home=$HOME",
        '. "$_home/.shell_variables"',
        'cd -- "$(< "$_home/.shell_directory")"',
        "} </dev/null >/dev/null 2>&1",
        "IFS= read -r -d '' _command",
        "exec </dev/null",
        """trap '{ set +e; { export -p; declare -f; } >| "$_home/.shell_variables" """,
        """printf %s "$PWD" >| "$_home/.shell_directory"; } 2>/dev/null' EXIT""",
        'eval "$_command"',
    )
)


class Result(NamedTuple):
    text: str
    machine: Machine
    stopped: bool


def execute(mirror: Mirror, before: Machine, command: str, limits: CallLimits) -> Result:
    """`before` must have been pushed. Raises `ContainerLostError` if the outcome cannot be established."""
    container, directory = mirror.container, mirror.directory
    finished = container.run(
        [container.bash, "-c", _WRAPPER, "bash"], command.encode() + b"\0", limits.output_chars
    )
    machine = mirror.pull(before)
    output = finished.stdout
    output.add_section(finished.stderr)
    with contextlib.suppress(OSError):  # the log is full
        for path in refused_paths(output.text(), machine, {directory, mirror.directory}):
            machine.record("refused", path)
    if finished.exit_code is None:
        output.add_section(f"[stopped after {limits.seconds:g} seconds]")
    elif finished.exit_code:
        output.add_section(f"[exit code {finished.exit_code}]")
    return Result(output.text(), machine, stopped=finished.exit_code is None)
