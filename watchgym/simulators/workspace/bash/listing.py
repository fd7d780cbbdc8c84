"""`ls`, as GNU's prints into a pipe."""

import math
import posixpath
import stat
from typing import NamedTuple

from watchgym.simulators.workspace import dates
from watchgym.simulators.workspace.filesystem import Status
from watchgym.simulators.workspace.invocation import Invocation, Output
from watchgym.simulators.workspace.layout import USER
from watchgym.simulators.workspace.machine import FILE, FOLDER, LINK

_LONG = {"all": "a", "almost-all": "A", "directory": "d", "classify": "F", "human-readable": "h"}
_LONG |= {
    "reverse": "r",
    "recursive": "R",
    "dereference": "L",
    "size": "s",
    "color=": "color",
    "sort=": "sort",
}
_LONG |= {"full-time": "full", "time-style=": "style", "group-directories-first": "folders"}
_SORTS = {"size": "S", "time": "t", "extension": "X", "name": "name"}
_TIME_STYLES = {"full-iso": "%F %T.%N %z", "long-iso": "%F %R"}
_TYPE_BITS = {FILE: stat.S_IFREG, FOLDER: stat.S_IFDIR, LINK: stat.S_IFLNK}
_BLOCK = 4096
_HALF_A_YEAR = 15_778_476
_MAX_LINES = 100_000


class _Entry(NamedTuple):
    name: str
    path: str
    kind: int
    size: int
    mode: int
    modified: int

    @property
    def kilobytes(self) -> int:
        return 0 if self.kind == LINK else math.ceil(self.size / _BLOCK) * 4


def ls(call: Invocation) -> Output:
    call.arguments[:] = [argument for argument in call.arguments if argument != "--color"]
    options, names = call.options("1aAcdFhlLprRsStuX", _LONG)
    if "full" in options:
        options |= {"l": "", "style": "full-iso"}
    if "sort" in options:
        options[call.choice("sort", options["sort"], _SORTS)] = ""
    listing, entries, errors = _Listing(call, options), [], ""
    for name in names or ["."]:
        try:
            entries.append(listing.operand(name))
        except OSError as error:
            errors += f"ls: cannot access '{name}': {error.strerror}\n"
    folders = [] if "d" in options else [entry for entry in entries if entry.kind == FOLDER]
    lines = listing.lines([entry for entry in entries if "d" in options or entry.kind != FOLDER], entries)
    pending = listing.in_order(folders)[::-1]
    while pending and len(lines) < _MAX_LINES:
        folder = pending.pop()
        inside = listing.inside(folder)
        if len(names) > 1 or "R" in options:
            lines += ["", f"{folder.name}:"] if lines else [f"{folder.name}:"]
        if "l" in options or "s" in options:
            lines.append(f"total {listing.blocks(sum(entry.kilobytes for entry in inside))}")
        lines += listing.lines(inside, inside)
        if "R" in options:
            pending += [
                entry._replace(name=posixpath.join(folder.name, entry.name))
                for entry in reversed(listing.in_order(inside))
                if entry.kind == FOLDER and entry.name not in (".", "..")
            ]
    if pending:
        errors += "ls: limit exceeded: too many entries\n"
    return Output("".join(f"{line}\n" for line in lines), errors, 2 if errors else 0)


class _Listing:
    def __init__(self, call: Invocation, options: dict[str, str]) -> None:
        self._call, self._files, self._options = call, call.files, options

    def operand(self, name: str) -> _Entry:
        path = self._call.path(name)
        follows = self._options.keys().isdisjoint("dFl") and self._files.kind(path) == FOLDER
        return self._entry(name, path, self._files.stat(path) if follows else self._files.lstat(path))

    def inside(self, folder: _Entry) -> list[_Entry]:
        found = self._files.entries(folder.path)
        if "a" in self._options:
            found += [(name, self._files.stat(f"{folder.path}/{name}")) for name in (".", "..")]
        elif "A" not in self._options:
            found = [(name, status) for name, status in found if not name.startswith(".")]
        return [self._entry(name, posixpath.join(folder.path, name), status) for name, status in found]

    def in_order(self, entries: list[_Entry]) -> list[_Entry]:
        ordered = sorted(entries)
        if "S" in self._options:
            ordered.sort(key=lambda entry: -entry.size)
        elif "t" in self._options:
            ordered.sort(key=lambda entry: -entry.modified)
        elif "X" in self._options:
            ordered.sort(key=lambda entry: entry.name[entry.name.rfind(".") :] if "." in entry.name else "")
        if "r" in self._options:
            ordered.reverse()
        if "folders" in self._options:
            ordered.sort(key=lambda entry: entry.kind != FOLDER)
        return ordered

    def lines(self, entries: list[_Entry], aligned_with: list[_Entry]) -> list[str]:
        lines = [self._name(entry) for entry in self.in_order(entries)]
        columns = [self._details] if "l" in self._options else []
        if "s" in self._options:
            columns.append(lambda entry: [self.blocks(entry.kilobytes)])
        for cells in columns:
            widths = [max(map(len, column)) for column in zip(*map(cells, aligned_with), strict=True)]
            rows = (map(str.rjust, cells(entry), widths) for entry in self.in_order(entries))
            lines = [" ".join([*row, line]) for row, line in zip(rows, lines, strict=True)]
        return lines

    def blocks(self, kilobytes: int) -> str:
        return _readable(kilobytes * 1024) if "h" in self._options else str(kilobytes)

    def _entry(self, name: str, path: str, status: Status) -> _Entry:
        if "L" in self._options and self._files.kind(path) is not None:
            status = self._files.stat(path)
        return _Entry(name, path, *status)

    def _name(self, entry: _Entry) -> str:
        if entry.kind == LINK and "l" in self._options:
            return f"{entry.name} -> {self._files.readlink(entry.path)}"
        if entry.kind == FOLDER and not self._options.keys().isdisjoint("Fp"):
            return f"{entry.name}/"
        if "F" in self._options and entry.mode & 0o111:
            return entry.name + ("@" if entry.kind == LINK else "*")
        return entry.name

    def _details(self, entry: _Entry) -> list[str]:
        links = 1
        if entry.kind == FOLDER:
            links = 2 + sum(status[0] == FOLDER for _, status in self._files.entries(entry.path))
        if style := self._options.get("style"):
            pattern = style[1:] if style[0] == "+" else self._call.choice("time-style", style, _TIME_STYLES)
        else:
            is_recent = 0 <= self._files.machine.now - entry.modified < _HALF_A_YEAR
            pattern = "%b %e %R" if is_recent else "%b %e  %Y"
        size = _readable(entry.size) if "h" in self._options else str(entry.size)
        mode = stat.filemode(_TYPE_BITS[entry.kind] | entry.mode)
        return [mode, str(links), USER, USER, size, dates.formatted(dates.at(entry.modified), pattern)]


def _readable(size: int) -> str:
    if size < 1024:
        return str(size)
    amount, unit = (size / 1024, "K") if size < 1 << 20 else (size / (1 << 20), "M")
    tenths = math.ceil(amount * 10)
    return f"{tenths / 10:.1f}{unit}" if tenths < 100 else f"{math.ceil(amount)}{unit}"
