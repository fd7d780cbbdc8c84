"""Commands whose bashkit versions use the host's clock or randomness, or cannot work on our file system."""

import posixpath
import re
import string
import uuid
from collections import Counter
from collections.abc import Sequence

from watchgym.simulators.workspace import dates
from watchgym.simulators.workspace.invocation import Invocation, Output, stopped
from watchgym.simulators.workspace.machine import FILE, FOLDER, LINK

_MAX_SHUFFLED = 200_000
_MAX_SHUFFLED_CHARS = 16 << 20
MAX_SLEEP_SECONDS = 365 * 86_400
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def sleep(call: Invocation) -> Output:
    """Move the simulated clock."""
    if not call.arguments:
        raise ValueError("missing operand")
    seconds = 0.0
    for argument in call.arguments:
        if argument in ("inf", "infinity"):
            raise stopped(call.limits, timed_out=True)
        seconds += seconds_of(argument)
    machine = call.files.machine
    if machine.elapsed + seconds > MAX_SLEEP_SECONDS:
        raise stopped(call.limits, timed_out=True)
    machine.elapsed += round(seconds)
    return Output()


def seconds_of(interval: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,20}(?:\.\d*)?|\.\d+)([smhd]?)", interval)):
        raise ValueError(f"invalid time interval '{interval}'")
    return float(match[1]) * _UNIT_SECONDS[match[2]]


def uptime(call: Invocation) -> Output:
    machine = call.files.machine
    clock = dates.at(machine.now).time()
    return Output(f" {clock} up {machine.elapsed // 60} min,  1 user,  load average: 0.00, 0.00, 0.00\n")


def uuidgen(call: Invocation) -> Output:
    return Output(f"{uuid.UUID(int=call.files.machine.draw().getrandbits(128), version=4)}\n")


def touch(call: Invocation) -> Output:
    options, names = call.options("acmhfd:r:t:", {"no-create": "c", "date=": "d", "reference=": "r"})
    if not names:
        raise ValueError("missing file operand")
    when = call.files.stat(call.path(options["r"]))[3] if "r" in options else call.files.machine.now
    if "d" in options:
        when = dates.parse(options["d"], when)
    if "t" in options:
        when = dates.parse_stamp(options["t"], when)
    errors = ""
    for name in names:
        path = call.path(name)
        try:
            if call.files.kind(path) is None:
                if "c" in options:
                    continue
                call.files.append(path, b"")
            call.files.set_modified(path, when)
        except OSError as error:
            errors += f"touch: cannot touch '{name}': {error.strerror}\n"
    return Output(stderr=errors, exit_code=int(bool(errors)))


def ln(call: Invocation) -> Output:
    """There are no hard links: one is made as a symbolic link to the absolute path."""
    long = {"symbolic": "s", "force": "f", "no-dereference": "n", "relative": "r", "verbose": "v"}
    options, names = call.options("sfnrvT", long)
    if not names:
        raise ValueError("missing file operand")
    *targets, destination = names if len(names) > 1 else [*names, "."]
    is_folder = call.files.kind(call.path(destination), follow="n" not in options) == FOLDER
    for target in targets:
        link = call.path(destination)
        if is_folder and "T" not in options:
            link = posixpath.join(link, posixpath.basename(target.rstrip("/")))
        if "s" not in options:
            target = call.files.find(call.path(target))[0]
        elif "r" in options:
            target = posixpath.relpath(call.path(target), posixpath.dirname(link))
        if "f" in options and call.files.kind(link, follow=False) in (FILE, LINK):
            call.files.remove(link)
        call.files.symlink(target, link)
    return Output()


def mktemp(call: Invocation) -> Output:
    # getopt has no optional values, and a bare --tmpdir means what -t does.
    call.arguments[:] = ["-t" if argument == "--tmpdir" else argument for argument in call.arguments]
    long = {"directory": "d", "dry-run": "u", "quiet": "q", "tmpdir=": "p", "suffix=": "suffix"}
    options, templates = call.options("duqtp:", long)
    template = templates[0] if templates else "tmp.XXXXXXXXXX"
    if not templates or "t" in options or "p" in options:
        template = posixpath.join(options.get("p") or call.environment.get("TMPDIR") or "/tmp", template)
    head, mark, tail = template.rpartition("XXX")
    if not mark:
        raise ValueError(f"too few X's in template '{template}'")
    prefix = head.rstrip("X")
    letters = call.files.machine.draw().choices(
        string.ascii_letters + string.digits, k=min(len(head) - len(prefix) + 3, 255)
    )
    name = prefix + "".join(letters) + tail + options.get("suffix", "")
    if "u" not in options:
        if "d" in options:
            call.files.mkdir(call.path(name))
        else:
            call.files.append(call.path(name), b"")
        call.files.chmod(call.path(name), 0o700 if "d" in options else 0o600)
    return Output(f"{name}\n")


def shuf(call: Invocation) -> Output:
    long = {"echo": "e", "repeat": "r", "input-range=": "i", "head-count=": "n", "output=": "o"}
    options, operands = call.options("eri:n:o:", long | {"random-source=": "source"})
    items: Sequence[object]
    if "i" in options:
        if not (bounds := re.fullmatch(r"(\d{1,18})-(\d{1,18})", options["i"])):
            raise ValueError(f"invalid input range: '{options['i']}'")
        items = range(int(bounds[1]), int(bounds[2]) + 1)
    else:
        items = operands if "e" in options else _lines(call, operands[:1])
    if "n" in options and not options["n"].isdecimal():
        raise ValueError(f"invalid line count: '{options['n']}'")
    available = _MAX_SHUFFLED if "r" in options and items else len(items)
    count = min(int(options.get("n", available)), available)
    if count > _MAX_SHUFFLED:
        raise ValueError(f"more than {_MAX_SHUFFLED} lines")
    generator = call.files.machine.draw()
    chosen = generator.choices(items, k=count) if "r" in options else generator.sample(items, count)
    return _emit(call, list(map(str, chosen)), options.get("o"))


def random_sort(call: Invocation) -> Output:
    """`sort -R`: a shuffle that keeps equal lines together. The worker runs every other sort."""
    long = {"random-sort": "R", "sort=": "R", "unique": "u", "output=": "o", "random-source=": "source"}
    options, names = call.options("Rbfnrsuk:t:o:", long)
    groups = list(Counter(_lines(call, names)).items())
    call.files.machine.draw().shuffle(groups)
    lines = [line for line, count in groups for _ in range(1 if "u" in options else count)]
    return _emit(call, lines, options.get("o"))


def _lines(call: Invocation, names: list[str]) -> list[str]:
    lines: list[str] = []
    size = 0
    for name in names or ["-"]:
        text = call.read_text(name)
        size += len(text)
        if size > _MAX_SHUFFLED_CHARS or len(lines) + text.count("\n") > _MAX_SHUFFLED:
            raise ValueError("input too large")
        lines += text.removesuffix("\n").split("\n") if text else []
    return lines


def _emit(call: Invocation, lines: list[str], output_file: str | None) -> Output:
    if sum(map(len, lines)) > _MAX_SHUFFLED_CHARS:
        raise ValueError("output too large")
    text = "".join(f"{line}\n" for line in lines)
    if output_file is None:
        return Output(text)
    call.files.write(call.path(output_file), text.encode())
    return Output()
