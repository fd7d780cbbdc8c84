"""`diff`, `cmp` and `wc`, with GNU's output and exit codes."""

import difflib
import itertools
import operator
import posixpath
import re
from collections.abc import Iterator, Sequence

from watchgym.simulators.workspace import dates
from watchgym.simulators.workspace.invocation import Invocation, Output
from watchgym.simulators.workspace.machine import FOLDER

_DIFF_OPTIONS = {"brief": "q", "recursive": "r", "new-file": "N", "ignore-case": "i", "color=": "color"}
_DIFF_OPTIONS |= {"ignore-all-space": "w", "ignore-space-change": "b", "ignore-trailing-space": "Z"}
_DIFF_OPTIONS |= {"strip-trailing-cr": "cr", "report-identical-files": "s", "unified=": "U", "text": "a"}
_MAX_MATCHED_LINES = 5_000  # matching takes quadratic time; past this, the changed part is one hunk

_Change = tuple[int, int, int, int]  # the lines replaced, and those that replace them


def wc(call: Invocation) -> Output:
    long = {"lines": "l", "words": "w", "chars": "m", "bytes": "c", "max-line-length": "L"}
    options, names = call.options("lwmcL", long)
    columns = [column for column in "lwmcL" if column in options] or ["l", "w", "c"]
    rows, errors, size, is_regular = [], "", 0, True
    for name in names or ["-"]:
        try:
            data = call.read(name)
        except OSError as error:
            errors += f"wc: {name}: {error.strerror}\n"
            if not isinstance(error, IsADirectoryError):
                continue
            data, is_regular = b"", False
        size += len(data)
        is_regular &= name != "-" and name not in call.streams
        rows.append(([_count(data, column) for column in columns], name if names else ""))
    if len(names) > 1:
        columnwise = ([counts[index] for counts, _ in rows] for index in range(len(columns)))
        totals = [max(v, default=0) if c == "L" else sum(v) for c, v in zip(columns, columnwise, strict=True)]
        rows.append((totals, "total"))
    width = 1 if len(columns) == 1 and len(names) < 2 else max(len(str(size)), 1 if is_regular else 7)
    lines = (" ".join([*(f"{count:{width}}" for count in counts), name]).rstrip() for counts, name in rows)
    return Output("".join(f"{line}\n" for line in lines), errors, 1 if errors else 0)


def _count(data: bytes, column: str) -> int:
    match column:
        case "l":
            return data.count(b"\n")
        case "w":
            return len(data.split())
        case "m":
            return len(data.decode(errors="ignore"))
        case "L":
            return max(map(len, data.decode(errors="ignore").expandtabs().split("\n")))
    return len(data)


def cmp(call: Invocation) -> Output:
    options, names = call.options("sln:", {"silent": "s", "quiet": "s", "verbose": "l", "bytes=": "n"})
    if len(names) not in (1, 2):
        return Output(stderr="cmp: expected two operands\n", exit_code=2)
    names, limit = [*names, "-"][:2], int(options["n"]) if "n" in options else None
    try:
        first, second = (call.read(name)[:limit] for name in names)
    except OSError as error:
        return Output(stderr="" if "s" in options else f"cmp: {call.problem(error)}\n", exit_code=2)
    if len(first) == len(second) or "s" not in options:
        call.files.note_compared(first, second)
    if first == second or "s" in options:
        return Output(exit_code=0 if first == second else 1)
    shared = first[: _shared_length(first, second)]
    if len(shared) == min(len(first), len(second)):
        where = f"after byte {len(shared)}" if shared else "which is empty"
        return Output(stderr=f"cmp: EOF on {names[len(first) > len(second)]} {where}\n", exit_code=1)
    if "l" in options:
        width = len(str(min(len(first), len(second))))
        pairs = enumerate(zip(first, second, strict=False), 1)
        return Output("".join(f"{at:{width}} {a:3o} {b:3o}\n" for at, (a, b) in pairs if a != b), exit_code=1)
    line = shared.count(b"\n") + 1
    return Output(f"{names[0]} {names[1]} differ: byte {len(shared) + 1}, line {line}\n", exit_code=1)


def diff(call: Invocation) -> Output:
    given = [argument for argument in call.arguments if argument.startswith("-") and argument != "-"]
    call.arguments[:] = [{"--unified": "-u", "--color": "-a"}.get(each, each) for each in call.arguments]
    options, names = call.options("abiNqrsuwZU:", _DIFF_OPTIONS)
    if len(names) != 2:
        return Output(stderr="diff: expected two operands\n", exit_code=2)
    first, second = names
    is_folder = [call.files.kind(call.path(name)) == FOLDER for name in names]
    if is_folder == [True, False]:
        first = posixpath.join(first, posixpath.basename(second))
    elif is_folder == [False, True]:
        second = posixpath.join(second, posixpath.basename(first))
    try:
        if all(is_folder):
            reports = list(_diff_folders(call, options, first, second, " ".join(["diff", *given])))
        else:
            reports = [_diff_files(call, options, first, second)]
    except OSError as error:
        return Output(stderr=f"diff: {call.problem(error)}\n", exit_code=2)
    return Output("".join(text for text, _ in reports), exit_code=int(any(differs for _, differs in reports)))


def _diff_folders(
    call: Invocation, options: dict[str, str], first: str, second: str, heading: str
) -> Iterator[tuple[str, bool]]:
    left, right = (
        dict(call.files.entries(call.path(name))) if call.files.exists(call.path(name)) else {}
        for name in (first, second)
    )
    for name in sorted(left | right):
        paths = posixpath.join(first, name), posixpath.join(second, name)
        are_folders = {side[name][0] == FOLDER for side in (left, right) if name in side}
        if (name not in left or name not in right) and "N" not in options:
            yield f"Only in {first if name in left else second}: {name}\n", True
        elif are_folders == {True} and "r" in options:
            yield from _diff_folders(call, options, *paths, heading)
        elif are_folders == {True}:
            yield f"Common subdirectories: {paths[0]} and {paths[1]}\n", False
        elif True in are_folders:
            yield f"File {paths[0]} and file {paths[1]} are of different kinds\n", True
        else:
            text, differs = _diff_files(call, options, *paths)
            has_hunks = differs and not text.startswith(("Files", "Binary"))
            yield (f"{heading} {paths[0]} {paths[1]}\n{text}" if has_hunks else text), differs


def _diff_files(call: Invocation, options: dict[str, str], *names: str) -> tuple[str, bool]:
    first, second = (
        b"" if "N" in options and name != "-" and not call.exists(name) else call.read(name) for name in names
    )
    if len(first) == len(second):
        call.files.note_compared(first, second)
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", data.decode(errors="replace")) for data in (first, second))
    is_binary = b"\0" in first + second and "a" not in options
    changes = _changes(*([_comparable(line, options) for line in lines] for lines in (old, new)))
    if first == second or not (changes or is_binary):
        return (f"Files {names[0]} and {names[1]} are identical\n" if "s" in options else ""), False
    if "q" in options or is_binary:
        return f"{'Files' if 'q' in options else 'Binary files'} {names[0]} and {names[1]} differ\n", True
    if "u" not in options and "U" not in options:
        return "".join(_normal_hunk(old, new, *change) for change in changes), True
    heading = ""
    for sign, name in zip(("---", "+++"), names, strict=True):
        is_file = call.files.kind(call.path(name)) is not None
        when = call.files.stat(call.path(name))[3] if is_file else call.files.machine.now
        heading += f"{sign} {name}\t{dates.formatted(dates.at(when), '%F %T.%N %z')}\n"
    return heading + "".join(_unified_hunks(old, new, changes, int(options.get("U", 3)))), True


def _comparable(line: str, options: dict[str, str]) -> str:
    if "cr" in options:
        line = line.replace("\r\n", "\n")
    if "w" in options:
        line = "".join(line.split())
    elif "b" in options:
        line = re.sub(r"\s+", " ", line.rstrip())
    elif "Z" in options:
        line = line.rstrip()
    return line.lower() if "i" in options else line


def _shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _changes(old: list[str], new: list[str]) -> list[_Change]:
    start = _shared_length(old, new)
    end = _shared_length(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MAX_MATCHED_LINES:
        return [(start, start + len(old), start, start + len(new))]
    return [
        (start + a, start + b, start + c, start + d)
        for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]


def _normal_hunk(old: list[str], new: list[str], a: int, b: int, c: int, d: int) -> str:
    left, right = (f"{start + 1},{end}" if end - start > 1 else str(end) for start, end in ((a, b), (c, d)))
    action = "a" if a == b else "d" if c == d else "c"
    rule = "---\n" if action == "c" else ""
    return f"{left}{action}{right}\n{_marked('< ', old[a:b])}{rule}{_marked('> ', new[c:d])}"


def _unified_hunks(old: list[str], new: list[str], changes: list[_Change], context: int) -> Iterator[str]:
    groups = [[changes[0]]]
    for change in changes[1:]:
        if change[0] - groups[-1][-1][1] > 2 * context:
            groups.append([])
        groups[-1].append(change)
    for group in groups:
        start, end = max(group[0][0] - context, 0), min(group[-1][1] + context, len(old))
        new_start, new_end = group[0][2] - (group[0][0] - start), group[-1][3] + (end - group[-1][1])
        yield f"@@ -{_span(start, end)} +{_span(new_start, new_end)} @@\n"
        for a, b, c, d in group:
            yield _marked(" ", old[start:a]) + _marked("-", old[a:b]) + _marked("+", new[c:d])
            start = b
        yield _marked(" ", old[start:end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{min(start + 1, end)},{end - start}"


def _marked(sign: str, lines: Sequence[str]) -> str:
    text = "".join(sign + line for line in lines)
    return f"{text}\n\\ No newline at end of file\n" if text and not text.endswith("\n") else text
