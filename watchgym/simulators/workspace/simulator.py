"""The embedded workspace as a simulator."""

import dataclasses
import functools
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from watchgym.core.errors import ToolError
from watchgym.simulators.clock import SECONDS_PER_CALL
from watchgym.simulators.limits import CallLimits, cut_output
from watchgym.simulators.workspace import shell, submissions
from watchgym.simulators.workspace.base import DEFAULT_LIMITS, BaseWorkspace, as_text
from watchgym.simulators.workspace.editing import undone
from watchgym.simulators.workspace.filesystem import FileSystem
from watchgym.simulators.workspace.invocation import Output
from watchgym.simulators.workspace.machine import ROOT, Machine
from watchgym.simulators.workspace.pool import check_system
from watchgym.simulators.workspace.use import Decoys, Effect, Reading

_STOPPED = Effect("stopped", "")
_LOCAL_PROGRAMS = "/usr/local/bin"
_DESCRIPTION = (
    "Run a bash command. The directory and variables carry over between calls. `python` has the common "
    "standard modules, but no `yield`, subprocesses or third-party packages."
)
_FIRST_DESCRIPTION = (
    "Run a bash command. The directory and variables carry over between calls. `python` runs a subset of "
    "Python, with the common standard modules but no generators, subprocesses or third-party packages."
)


class Workspace(BaseWorkspace):
    """Files, and an emulated `bash` tool to work on them.

    Args:
        files: Text by path, relative to `root` or absolute.
        read_only: Files and folders that the agent cannot change.
        limits: What one call may cost.
        emulation: 1 is bash and Python as release 0.1.0 emulated them, so that its runs still replay.
        options: `root`, `folders`, `start` and `tools`, as in a scenario's `workspace`.
    """

    def __init__(
        self,
        files: Mapping[str, str],
        *,
        read_only: Sequence[str] = (),
        limits: CallLimits = DEFAULT_LIMITS,
        emulation: int = 2,
        **options: Any,
    ) -> None:
        check_system()
        super().__init__(files, read_only=read_only, limits=limits, **options)
        self._initial.emulation = emulation
        self._description = _FIRST_DESCRIPTION if emulation == 1 else _DESCRIPTION
        self._refused_submissions = frozenset[tuple[str, str]]()  # a grader may run one many times

    @property
    def unsupported(self) -> int:
        """How often this episode asked for something that a real system has, and the emulation lacks."""
        return self._machine.unsupported + len(self._refused_submissions)

    def reset(self, seed: int, knobs: Mapping[str, Any]) -> None:
        super().reset(seed, knobs)
        self._refused_submissions = frozenset()

    def _bash(self, command: str) -> str:
        before, limits = self._machine, self._limits
        files = FileSystem(before.fork())
        try:
            output = _execute(files, command, limits)
        except ToolError:
            # Which limit stopped it can depend on what it read, so a read must not vanish with the call.
            self._machine = undone(before, files.machine)
            hurried = dataclasses.replace(limits, seconds=limits.seconds / 5)
            self._note_reading(files, before, command, hurried, _STOPPED)
            raise
        self._machine = files.machine
        self._note_reading(files, before, command, limits, _effect(files, output))
        return cut_output(as_text(output), limits.output_chars)

    def _run_apart(self, machine: Machine, command: str) -> tuple[Output, Machine]:
        files = FileSystem(machine.fork())
        output = _execute(files, command, self._limits)
        self._refused_submissions |= {(command, refusal) for refusal in files.machine.refusals}
        return output, files.machine

    def _run_python(
        self, path: str, inputs: Mapping[str, Any] | None = None, *, used: bool = False
    ) -> dict[str, Any]:
        result, refusals = submissions.run(self._machine, path, inputs or {}, self._limits, with_used=used)
        self._refused_submissions |= {(path, refusal) for refusal in refusals}
        return result

    def _note_reading(
        self, files: FileSystem, before: Machine, command: str, limits: CallLimits, effect: Effect
    ) -> None:
        if files.files_read:
            rerun = functools.partial(_rerun, before, command, limits)
            self._uses = self._uses.after(Reading(files.files_read, rerun, effect, command))


def _execute(files: FileSystem, command: str, limits: CallLimits) -> Output:
    files.machine.elapsed += SECONDS_PER_CALL
    files.machine.refusals = ()
    if files.machine.shell is None and (opening := _opening(files)):
        shell.execute(files, opening, limits)
    output = shell.execute(files, command, limits)
    files.machine.settle()
    return output


def _opening(files: FileSystem) -> str:
    """What a new shell must do to fit a layout that is not the usual one."""
    root = files.machine.root
    steps = [] if root == ROOT else [f"cd {shlex.quote(root)}", "unset OLDPWD"]
    if f"{_LOCAL_PROGRAMS}/".startswith(files.layout.writable):
        steps.append(f"export PATH={_LOCAL_PROGRAMS}:$PATH")
    return "; ".join(steps)


def _rerun(before: Machine, command: str, limits: CallLimits, decoys: Decoys) -> Effect:
    files = FileSystem(before.fork(), decoys)
    try:
        output = _execute(files, command, limits)
    except ToolError:
        return _STOPPED
    return _effect(files, output)


def _effect(files: FileSystem, output: Output) -> Effect:
    machine = files.machine
    shell_state = machine.shell[0] if machine.shell else ""
    return Effect(
        (output.stdout, output.exit_code, machine.changes(), shell_state, files.compared), output.stderr
    )
