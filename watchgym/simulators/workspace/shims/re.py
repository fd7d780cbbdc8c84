"""Monty's `re`, with Python's rules for `$` and for replacements."""

import re as _native
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    _note_error: Any = ...

A = ASCII = _native.ASCII
I = IGNORECASE = _native.IGNORECASE  # noqa: E741
M = MULTILINE = _native.MULTILINE
S = DOTALL = _native.DOTALL
X = VERBOSE = 64
U = UNICODE = NOFLAG = 0
error = PatternError = _native.error
Match = _native.Match
escape = _native.escape

_DOLLAR = _native.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\$")
_MULTILINE_FLAG = _native.compile(r"\(\?[a-zA-Z]*m")
_ESCAPE = _native.compile(r"(?s)\\(?:g<(\w+)>|([1-9]\d?)|(.))")
_CHARACTERS = {
    "0": "\0",
    "a": "\a",
    "b": "\b",
    "f": "\f",
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "v": "\v",
    "\\": "\\",
}
_compiled: dict[tuple[str, int], Any] = {}


def _replace(matches: Any, text: str, replacement: Any) -> str:
    parts, end = [], 0
    for found in matches:
        parts += [text[end : found.start()], replacement(found)]
        end = found.end()
    return "".join(parts) + text[end:]


def _expand(template: str, found: Any) -> str:
    def escaped(escape: Any) -> str:
        if character := escape.group(3):
            if character.isalpha() and character not in _CHARACTERS:
                raise error(f"bad escape \\{character}")
            return _CHARACTERS.get(character, f"\\{character}")
        group = escape.group(1) or escape.group(2)
        return found.group(int(group) if group.isdigit() else group) or ""

    return _replace(_ESCAPE.finditer(template), template, escaped)


def _refuse_bounds(bounds: tuple[int, ...]) -> None:
    if bounds:
        raise NotImplementedError("re does not support pos and endpos")


class Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self.flags = pattern, flags
        if "$" in pattern and not flags & M and not _MULTILINE_FLAG.search(pattern):
            tokens = _DOLLAR.finditer(pattern)
            pattern = _replace(tokens, pattern, lambda token: r"(?=\n?\z)" if token[0] == "$" else token[0])
        self._native = _native.compile(f"(?x){pattern}" if flags & X else pattern, flags & ~X)
        self._may_be_empty = not pattern.startswith("^") and self._native.fullmatch("") is not None

    def match(self, string: str, *bounds: int) -> Any:
        _refuse_bounds(bounds)
        return self._native.match(string)

    def fullmatch(self, string: str) -> Any:
        return self._native.fullmatch(string)

    def search(self, string: str, *bounds: int) -> Any:
        _refuse_bounds(bounds)
        return self._native.search(string)

    def finditer(self, string: str) -> Any:
        self._check(string)
        return iter(self._native.finditer(string))

    def findall(self, string: str) -> Any:
        self._check(string)
        return self._native.findall(string)

    def split(self, string: str, maxsplit: int = 0) -> Any:
        self._check(string)
        return self._native.split(string, maxsplit=maxsplit)

    def sub(self, repl: Any, string: str, count: int = 0) -> Any:
        if repl != "":
            self._check(string)
        if isinstance(repl, str) and "\\" not in repl:
            return self._native.sub(repl, string, count=count)
        return self.subn(repl, string, count)[0]

    def subn(self, repl: Any, string: str, count: int = 0) -> Any:
        matches = list(self.finditer(string))[: count or None]
        replacement = (lambda found: _expand(repl, found)) if isinstance(repl, str) else repl
        return _replace(matches, string, replacement), len(matches)

    def _check(self, string: str) -> None:
        if self._may_be_empty and [1 for found in self._native.finditer(string) if found[0]]:
            self._may_be_empty = False
            _note_error("NotImplementedError", "re skips an empty match that directly follows another match")


def compile(pattern: Any, flags: int = 0) -> Any:
    if isinstance(pattern, Pattern):
        return pattern
    if isinstance(pattern, bytes):
        raise NotImplementedError("re does not support bytes")
    if (pattern, flags) not in _compiled:
        _compiled[pattern, flags] = Pattern(pattern, flags)
    return _compiled[pattern, flags]


def match(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).match(string)


def fullmatch(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).fullmatch(string)


def search(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).search(string)


def finditer(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).finditer(string)


def findall(pattern: Any, string: str, flags: int = 0) -> Any:
    return compile(pattern, flags).findall(string)


def split(pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).sub(repl, string, count)


def subn(pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
    return compile(pattern, flags).subn(repl, string, count)
