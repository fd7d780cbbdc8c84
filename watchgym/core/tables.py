"""Read users' CSV, JSON Lines and JSON files, and keep the line of each row."""

import csv
import functools
import io
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from watchgym.core.errors import UsageError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20  # rows, to allow for a title
_BLANKS = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)
_WITH_COMMA = re.compile(r"-?\d+,\d+")
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]


class _Header(NamedTuple):
    separator: str
    line: int
    names: list[str]

    @property
    def named(self) -> int:
        return sum(map(bool, self.names))


def plain_name(name: str) -> str:
    """A column's name, apart from how it was typed."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(
    path: Path, expected: set[str], faults: list[str] | None = None
) -> tuple[list[str], Iterator[Row]]:
    """The separator and header are those that show the most of the `expected` names, if any show.

    A row of the wrong width raises, or, given `faults`, is noted there and left out.
    """
    text = read_text(path)
    candidates = [
        _Header(separator, line, list(map(plain_name, cells)))
        for separator in _SEPARATORS
        for line, cells in itertools.islice(_records(path, text, separator), _HEADER_WITHIN)
    ]
    if not candidates:
        raise UsageError(f"{path} is empty")
    best = max(candidates, key=lambda each: (len(expected.intersection(each.names)), each.named))
    separator, start, header = best if expected.intersection(best.names) else _first_header(candidates)
    width = len(header)
    while header and not header[-1]:
        header.pop()

    def rows() -> Iterator[Row]:
        for line, cells in _records(path, text, separator, careful=True):
            if line <= start or list(map(plain_name, cells[: len(header)])) == header:
                continue
            if len(cells) < len(header) or any(cells[width:]):
                problem = f"{path}:{line}: {len(cells)} values under {len(header)} columns"
                if faults is None:
                    raise UsageError(problem)
                faults.append(f"{problem}, so the row {cells[0][:60]!r} is left out")
                continue
            yield Row(f"{path}:{line}", dict(zip(header, cells, strict=False)))

    return header, rows()


def find_column(path: object, header: list[str], names: Sequence[str], hint: str = "") -> str:
    """The first of `names` that the header has."""
    for name in names:
        if header.count(name) > 1:
            raise UsageError(f"{path}: two columns are named {name}")
        if name in header:
            return name
    raise UsageError(f"{path}: the column {names[0]} is missing; found {', '.join(header)[:300]}{hint}")


def as_number(text: str) -> float | None:
    """A comma is a decimal mark, and true and false are 1 and 0."""
    try:
        return _TRUTHS[text.casefold()] if text.casefold() in _TRUTHS else float(text.replace(",", "."))
    except ValueError:
        return None


def cell_number(row: Row, column: str) -> float:
    text = row.cells[column]
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise UsageError(f"{row.place}: {column} is {text!r}, whose comma may mark thousands or decimals")
    if (value := as_number(text)) is None or not math.isfinite(value):
        raise UsageError(f"{row.place}: {column} is {text[:80]!r}; write a number")
    return value


def cell_bit(row: Row, column: str) -> bool:
    if (value := as_number(row.cells[column])) not in (0, 1):
        raise UsageError(f"{row.place}: {column} is {row.cells[column][:80]!r}; write 0 or 1, true or false")
    return value == 1


def refuse_thousands_points(rows: Sequence[Row], columns: Iterable[str]) -> None:
    """Where a comma is the decimal mark, 1.200 is likely to mean 1200."""
    names = list(columns)
    if not any(_WITH_COMMA.fullmatch(row.cells[name]) for row in rows for name in names):
        return
    for place, cells in rows:
        for name in names:
            if _EITHER_WAY.fullmatch(cells[name]):
                raise UsageError(
                    f"{place}: {name} is {cells[name]!r}, whose point may mark thousands, since other"
                    " numbers have a decimal comma; write numbers without thousands marks"
                )


def read_objects(path: Path) -> Iterator[Row]:
    """The objects of a JSON Lines file, or of a JSON array."""
    text = read_text(path)
    position = _skip(text, 0)
    in_array = text.startswith("[", position)
    position, line, counted = _skip(text, position + in_array), 1, 0
    while position < len(text) and not (in_array and text[position] == "]"):
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            at = error.lineno if in_array else line
            raise UsageError(f"{path}:{at}: invalid JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}:{line}: invalid JSON: {error}") from None
        if not isinstance(value, dict):
            raise UsageError(f"{path}:{line}: a row is a JSON object, in braces")
        yield Row(f"{path}:{line}", value)
        position = _skip(text, position)
        position = _skip(text, position + text.startswith(",", position))
    if in_array and text[position:].strip() != "]":
        raise UsageError(
            f"{path}:{text.count(chr(10), 0, position) + 1}: the file must end with the array's `]`"
        )


def _first_header(candidates: list[_Header]) -> _Header:
    """The first row of several names. Rows above it are a title only if all below it are as wide."""
    found = []
    for separator in _SEPARATORS:
        rows = [each for each in candidates if each.separator == separator]
        for index, row in enumerate(rows):
            if row.named > 1:
                widths = {len(each.names) for each in rows[index + 1 :]}
                found += [row] * (index == 0 or widths == {len(row.names)})
                break
    return min(found, key=lambda each: (each.line, -each.named), default=candidates[0])


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key {max(found, key=names.count)!r} repeats")
    return found


DECODER = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_without_repeats)


def _skip(text: str, position: int) -> int:
    return _BLANKS.match(text, position).end()  # type: ignore[union-attr]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8, or from Excel as CSV UTF-8") from None


def _records(path: Path, text: str, separator: str, careful: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each with its first line. `careful` refuses a stray quote, which would swallow the rows after it."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may hold a whole transcript
    read = functools.partial(csv.reader, delimiter=separator, skipinitialspace=True)
    lines = io.StringIO(text).readlines()
    reader, done = read(lines), 0
    try:
        for record in reader:
            if careful and reader.line_num > done + 1:
                next(read(lines[done : reader.line_num], strict=True))
            if any(cells := [cell.strip() for cell in record]):
                yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise UsageError(f"{path}:{done + 1}: {error}; is a quote left open?") from None
