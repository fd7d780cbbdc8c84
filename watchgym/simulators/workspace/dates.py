"""The `date` command, on the simulated clock. It knows UTC and English only, whatever the host's locale."""

import re
from datetime import UTC, datetime, timedelta

from watchgym.simulators.workspace.invocation import Invocation, Output

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_ARGUMENT_CHARS = 1000
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_UNIT_SECONDS = {"sec": 1, "second": 1, "min": 60, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_UNIT_MONTHS = {"month": 1, "year": 12}
_DAY_OFFSETS = {"now": 0, "today": 0, "yesterday": -1, "tomorrow": 1}
_RELATIVE = re.compile(
    rf"(?:([+-]? ?\d+|next|last) ?|\b)({'|'.join(_UNIT_SECONDS | _UNIT_MONTHS)})s?\b( ago)?"
    rf"|\b({'|'.join(_DAY_OFFSETS)})\b"
)
_SHORTHANDS = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y", "r": "%I:%M:%S %p", "h": "%b"}
_SHORTHANDS |= {"c": "%a %b %e %T %Y", "x": "%D", "X": "%T", "e": "%_d", "k": "%_H", "l": "%_I"}
_ISO_FORMATS = {"d": "%F", "h": "%FT%H%:z", "m": "%FT%R%:z", "s": "%FT%T%:z", "n": "%FT%T,%N%:z"}


def date(call: Invocation) -> Output:
    if any(len(argument) > _MAX_ARGUMENT_CHARS for argument in call.arguments):
        raise ValueError("argument too long")
    # getopt has no optional values.
    call.arguments[:] = ["-Idate" if text in ("-I", "--iso-8601") else text for text in call.arguments]
    long = {"utc": "u", "universal": "u", "date=": "d", "reference=": "r", "iso-8601=": "I", "rfc-email": "R"}
    options, operands = call.options("uRd:r:I:", long | {"rfc-3339=": "3339"})
    when = call.files.stat(call.path(options["r"]))[3] if "r" in options else call.files.machine.now
    if "d" in options:
        when = parse(options["d"], when)
    if operands and not operands[0].startswith("+"):
        raise ValueError(f"invalid date '{operands[0]}'")
    if operands:
        pattern = operands[0][1:]
    elif precision := options.get("I") or options.get("3339"):
        pattern = _ISO_FORMATS.get(precision[0], "%F")
        pattern = pattern if "I" in options else pattern.replace("FT", "F ").replace(",", ".")
    else:
        pattern = "%a, %d %b %Y %T %z" if "R" in options else "%a %b %e %T %Z %Y"
    return Output(formatted(at(when), pattern) + "\n")


def at(timestamp: int) -> datetime:
    return _EPOCH + timedelta(seconds=timestamp)


def parse(text: str, now: int) -> int:
    """Read `@seconds`, or an ISO date or time with any offsets such as `3 days ago` or `next month`."""
    if len(text) > _MAX_ARGUMENT_CHARS:
        raise ValueError("argument too long")
    words = " ".join(text.lower().split())
    try:
        if words.startswith("@"):
            return int(at(int(float(words[1:]))).timestamp())
        rest = _RELATIVE.sub("", words).strip().upper().removesuffix(" UTC")
        if re.fullmatch(r"\d\d:[\d:]+", rest):
            rest = f"{at(now).date()} {rest}"
        moment = datetime.fromisoformat(rest.replace("/", "-")) if rest else at(now)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        for amount, unit, ago, day in _RELATIVE.findall(words):
            count = {"": 1, "next": 1, "last": -1}.get(amount) or int(amount.replace(" ", ""))
            count *= -1 if ago else 1
            if unit in _UNIT_MONTHS:
                year, month = divmod(moment.year * 12 + moment.month - 1 + count * _UNIT_MONTHS[unit], 12)
                moment = moment.replace(year, month + 1, 1) + timedelta(days=moment.day - 1)
            else:
                moment += timedelta(_DAY_OFFSETS[day]) if day else timedelta(0, count * _UNIT_SECONDS[unit])
        return int(moment.timestamp())
    except (ValueError, OverflowError):
        raise ValueError(f"invalid date '{text}'") from None


def parse_stamp(text: str, now: int) -> int:
    """Read the `[[CC]YY]MMDDhhmm[.ss]` of `touch -t`."""
    if not (match := re.fullmatch(r"(\d\d|\d{4})?(\d{4})(\d{4})(?:\.(\d\d))?", text)):
        raise ValueError(f"invalid date format '{text}'")
    year = match[1] or str(at(now).year)
    century = "" if len(year) == 4 else "19" if year >= "69" else "20"
    return parse(f"{century}{year}{match[2]}T{match[3]}{match[4] or '00'}", now)


def formatted(moment: datetime, pattern: str) -> str:
    day, month = _DAYS[moment.weekday()], _MONTHS[moment.month - 1]
    half = "AM" if moment.hour < 12 else "PM"
    fixed = {"A": day, "a": day[:3], "B": month, "b": month[:3], "p": half, "P": half.lower()}
    fixed |= {"s": str(int(moment.timestamp())), "Z": "UTC", "z": "+0000", "n": "\n", "t": "\t", "%": "%"}

    def expand(match: re.Match[str]) -> str:
        flag, letter = match.groups()
        if letter == "N":
            return "0" * (int(flag) if flag.isdecimal() else 9)
        if flag + letter == ":z":
            return "+00:00"
        if letter in _SHORTHANDS:
            text = formatted(moment, _SHORTHANDS[letter])
        elif letter in "CdGgHIjMmSUuVWwYy":
            text = moment.strftime(f"%{letter}")
        else:
            text = fixed.get(letter, match[0])
        if flag in ("-", "_") and text.strip().isdecimal():
            return str(int(text)).rjust(len(text) if flag == "_" else 0)
        return text.upper() if flag == "^" else text

    return re.sub(r"%([-_^:0-9]?)(.)", expand, pattern)
