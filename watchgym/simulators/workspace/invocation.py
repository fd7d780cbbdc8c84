"""What a command that Watchgym implements is given, and what it gives back."""

import getopt
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from watchgym.core.errors import ToolError
from watchgym.simulators.limits import CallLimits
from watchgym.simulators.workspace.filesystem import FileSystem

_MAX_ARGUMENTS = 10_000


class Output(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0


@dataclass(frozen=True, slots=True)
class Invocation:
    arguments: list[str]
    stdin: str
    cwd: str
    environment: dict[str, str]
    files: FileSystem
    limits: CallLimits
    deadline: float  # by `time.monotonic`
    streams: Mapping[str, bytes] = field(default_factory=dict)  # what `<(...)` gave, by its path

    def options(self, short: str, long: dict[str, str]) -> tuple[dict[str, str], list[str]]:
        """Options by name, and operands. `long` maps getopt's long options to the names they stand for."""
        option_chars = sum(len(argument) for argument in self.arguments if argument.startswith("-"))
        if max(len(self.arguments), option_chars) > _MAX_ARGUMENTS:  # getopt takes quadratic time
            raise ValueError("Argument list too long")
        found, operands = getopt.gnu_getopt(self.arguments, short, list(long))
        names = {f"--{option.rstrip('=')}": name for option, name in long.items()}
        return {names.get(option, option[1:]): value for option, value in found}, operands

    def choice(self, option: str, value: str, choices: Mapping[str, str]) -> str:
        if value not in choices:
            raise getopt.GetoptError(f"option --{option}={value} not recognized")
        return choices[value]

    def problem(self, error: OSError) -> str:
        return f"{str(error.filename).removeprefix(f'{self.cwd}/')}: {error.strerror}"

    def path(self, name: str) -> str:
        if not name and self.files.machine.emulation > 1:
            return "/dev/absent/"  # an empty name, as from an unset variable, is not the current folder
        return posixpath.join(self.cwd, name)

    def exists(self, name: str) -> bool:
        return name in self.streams or self.files.exists(self.path(name))

    def read(self, name: str) -> bytes:
        if name in self.streams:
            return self.streams[name]
        if name != "-":
            return self.files.read(self.path(name))
        if "\ufffd" in self.stdin and self.files.machine.emulation > 1:
            self.files.machine.refuse("standard input that is not UTF-8 was read as text")
        return self.stdin.encode()

    def read_text(self, name: str) -> str:
        return self.read(name).decode(errors="replace")


def stopped(limits: CallLimits, *, timed_out: bool) -> ToolError:
    """How far the command got depends on the host, so the text is fixed."""
    cause = f"after {limits.seconds:g} seconds" if timed_out else "at the memory limit"
    return ToolError(f"the command was stopped {cause}, and its changes were undone")
