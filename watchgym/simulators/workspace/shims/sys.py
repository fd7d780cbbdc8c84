import io
import sys as _native
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    _context: Any = ...
    _native_print: Any = ...


class _Stream:
    encoding = "utf-8"

    def __init__(self, target: Any) -> None:
        self._target = target

    def write(self, text: str) -> int:
        _native_print(text, end="", file=self._target)
        return len(text)

    def writelines(self, lines: Any) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        """Nothing is buffered."""

    def isatty(self) -> bool:
        return False


def setrecursionlimit(limit: int) -> None:
    """Monty's limit is fixed."""


argv = _context("argv")
path = _context("path")
stdin = io.StringIO(_context("stdin"))
stdout = __stdout__ = _Stream(_native.stdout)
stderr = __stderr__ = _Stream(_native.stderr)
executable = "/usr/bin/python3"
platform = "linux"
maxsize = _native.maxsize
version = _context("version")
version_info = _native.version_info
