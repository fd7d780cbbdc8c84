"""Read users' CSV, TSV, JSON, JSON Lines and Parquet files, and keep the place of each row.

A file that can be read in two ways is refused with the cause, and never guessed at.
"""

import csv
import io
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from watchgym.core.errors import UsageError, import_extra

OBJECT_ENDINGS = (".json", ".jsonl", ".ndjson", ".parquet")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20  # rows, to allow for a title
_BLANKS = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]++|"")*+)"(?![^\t\n])')
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)
_WITH_COMMA = re.compile(r"-?\d+,\d+")
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]


class _Header(NamedTuple):
    separator: str
    line: int
    cells: list[str]

    @property
    def names(self) -> list[str]:
        return list(map(plain_name, self.cells))


def as_it_looks(text: str) -> str:
    """Text without the differences that nobody can see, such as a no-break space for a space."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def plain_name(name: str) -> str:
    """A column's name, apart from how it was typed."""
    return re.sub(r"[ _-]+", "_", as_it_looks(name).casefold())


def plain_cells(row: Row) -> dict[str, Any]:
    """A row's cells under their plain names."""
    keys: dict[str, Any] = {}
    for key in row.cells:
        if (first := keys.setdefault(plain_name(str(key)), key)) != key:
            raise UsageError(f"{row.place}: the keys {first!r} and {key!r} differ only in how they are typed")
    return {name: row.cells[key] for name, key in keys.items()}


def read_rows(path: Path, expected: Collection[str]) -> Iterator[Row]:
    """The rows of a file of any of the formats, by its ending. `expected` are the plain names looked for."""
    if path.suffix.lower() in OBJECT_ENDINGS:
        return read_objects(path, expected)
    header, rows = read_table(path, expected)
    for name in sorted(expected):
        if header.count(name) > 1:
            raise UsageError(f"{path}: two columns are named {name}")
    return rows


def read_table(
    path: Path, expected: Collection[str], faults: list[str] | None = None
) -> tuple[list[str], Iterator[Row]]:
    """The plain names of the columns, and the rows.

    The header is the first row, unless a later one shows more of the `expected` names.
    A row that does not fit raises, or, given `faults`, is noted there and left out.
    """
    text = read_text(path)
    found = _find_header(path, text, set(expected))
    header, width = found.names, len(found.cells)
    while not header[-1] and any(header):
        header.pop()
    quoting = _tsv_quoting(path, text) if found.separator == "\t" else csv.QUOTE_MINIMAL

    def problem_with(cells: list[str]) -> str | None:
        if len(cells) < len(header) or any(cells[width:]) or len(cells) > width == 1:
            hint = f"; put quotes around a cell that holds {found.separator!r}" if len(cells) > width else ""
            if width == 1:
                hint += ", or delete the title above the header"
            return f"{len(cells)} values under {len(header)} columns{hint}"
        if any(cells[len(header) :]) and not set(expected).intersection(header):
            return f"column {len(header) + 1} has no name; name it, or delete the title above the header"
        if [cells[0].lstrip("\ufeff"), *cells[1:width]] == found.cells:
            return "the header repeats; delete this row, or if it is data, rename a column"
        return None

    def rows() -> Iterator[Row]:
        for line, cells in _records(path, text, found.separator, quoting, strict=True):
            if line <= found.line:
                continue
            if (problem := problem_with(cells)) is None:
                yield Row(f"{path}:{line}", dict(zip(header, cells, strict=False)))
            elif faults is None:
                raise UsageError(f"{path}:{line}: {problem}")
            else:
                faults.append(
                    f"{path}:{line}: {problem.split(';')[0]}, so the row {cells[0][:60]!r} is left out"
                )

    return header, rows()


def _find_header(path: Path, text: str, expected: set[str]) -> _Header:
    """Only the header says what the separator is, so the text of a cell never changes how a file is split."""
    usual = "\t" if path.suffix.lower() == ".tsv" else ","
    rows = [
        _Header(separator, line, cells)
        for separator in _SEPARATORS
        for line, cells in itertools.islice(_records(path, text, separator), _HEADER_WITHIN)
        if any(cell.strip(_SEPARATORS) for cell in cells)
    ]
    if not rows:
        raise UsageError(f"{path} is empty")

    def rank(row: _Header) -> tuple[int, int]:
        return len(expected.intersection(row.names)), -row.line

    best = max(map(rank, rows))
    readings = [row for row in rows if rank(row) == best]
    split = [row for row in readings if len(row.cells) > 1]
    if not split:
        return next((row for row in readings if row.separator == usual), readings[0])
    fitting = [
        header
        for header in split
        if all(
            len(row.cells) == len(header.cells)
            for row in rows
            if row.separator == header.separator and row.line > header.line
        )
    ]
    if len(fitting) > 1:
        marks = " or at ".join(repr(each.separator) for each in fitting)
        raise UsageError(
            f"{path}:{fitting[0].line}: the columns can be split at {marks};"
            " keep one of them out of the header"
        )
    return (fitting or split)[0]


def _tsv_quoting(path: Path, text: str) -> Any:
    """Spreadsheets and pandas quote the cells that need it. In other tab-separated files a quote is text."""
    if text.startswith('"'):
        return csv.QUOTE_MINIMAL
    if '"' in _QUOTED_TSV_CELL.sub("", text):
        return csv.QUOTE_NONE
    quoted = list(_QUOTED_TSV_CELL.finditer(text))
    has_even_lines = len({line.count("\t") for line in text.split("\n") if line}) == 1
    if not has_even_lines or any('""' in cell[1] for cell in quoted):
        return csv.QUOTE_MINIMAL
    for cell in quoted:
        if not cell[1] or re.search(r"[,\t\n]", cell[1]):
            line = text.count("\n", 0, cell.start()) + 1
            raise UsageError(
                f"{path}:{line}: the quotes in {cell[0][:60]!r} may be part"
                " of the text, or only enclose the cell; save the file as CSV or JSON Lines"
            )
    return csv.QUOTE_NONE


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


def read_objects(path: Path, expected: Collection[str] | None = ()) -> Iterator[Row]:
    """The rows of a Parquet file, a JSON Lines file or a JSON array.

    A file of one object is one row, unless that looks like a table. `expected` names show that it is none,
    and None says that we wrote the file.
    """
    return _parquet_rows(path) if path.suffix.lower() == ".parquet" else _json_rows(path, expected)


def _parquet_rows(path: Path) -> Iterator[Row]:
    parquet = import_extra("pyarrow.parquet", "parquet")
    try:
        table = parquet.ParquetFile(path).read().to_pylist()
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    return (Row(f"{path}, row {number}", _without_nulls(row)) for number, row in enumerate(table, 1))


def _without_nulls(value: Any) -> Any:
    """Parquet gives every object the keys of all the others in its column, as nulls."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _json_rows(path: Path, expected: Collection[str] | None) -> Iterator[Row]:
    text = read_text(path)
    start = _skip(text, 0)
    in_array = text.startswith("[", start)
    position, line, counted = _skip(text, start + in_array), 1, 0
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
        position = _skip(text, position)
        if expected is not None and counted == start and position == len(text):
            _refuse_a_table_in_one_object(path, value, expected)
        yield Row(f"{path}:{line}", value)
        position = _skip(text, position + text.startswith(",", position))
    if in_array and text[position:].strip() != "]":
        raise UsageError(
            f"{path}:{text.count(chr(10), 0, position) + 1}: the file must end with the array's `]`"
        )


def _refuse_a_table_in_one_object(path: Path, value: Mapping[str, Any], expected: Collection[str]) -> None:
    columns = list(value.values())
    if columns and all(isinstance(each, dict) and each.keys() == columns[0].keys() for each in columns):
        problem = "as pandas saves a table by default; save it with to_json(orient='records')"
    elif path.suffix.lower() == ".json" and _are_columns(columns):
        problem = "with a list for each column; save an array of rows"
    else:
        nested = [key for key, each in value.items() if isinstance(each, dict | list)]
        is_a_line = path.suffix.lower() != ".json" and "data" not in nested
        if not nested or is_a_line or any(plain_name(key) in expected for key in value):
            return
        problem = f"with rows perhaps under {nested[0]!r}; save the rows alone, as an array"
    raise UsageError(f"{path}:1: the file is one JSON object, {problem}. If it is one row, put it in [ ]")


def _are_columns(values: list[Any]) -> bool:
    """Lists of one length. One list of objects is rather a wrapper of rows, or a conversation."""
    if not all(isinstance(each, list) for each in values) or len(set(map(len, values))) != 1:
        return False
    return len(values) > 1 or not any(isinstance(each, dict) for each in values[0])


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


def _records(
    path: Path, text: str, separator: str, quoting: Any = csv.QUOTE_MINIMAL, *, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each with its first line. `strict` refuses a stray quote, which would vanish or swallow later rows."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may hold a whole transcript
    dialect: dict[str, Any] = {"delimiter": separator, "quoting": quoting, "skipinitialspace": True}
    padding = re.compile(f'"[ \u00a0]+(?=[{separator}\n]|$)')
    lines = io.StringIO(text).readlines()
    reader, done = csv.reader(lines, **dialect), 0
    try:
        for record in reader:
            written = "".join(lines[done : reader.line_num])
            if strict and '"' in written:
                next(csv.reader([padding.sub('"', written)], strict=True, **dialect))
            cells = [_trimmed(cell, written) for cell in record]
            if any(cell.strip() for cell in cells):
                yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise UsageError(
            f"{path}:{done + 1}: {error}; is a quote left open? A cell that holds quotes is written"
            ' in quotes, with its own doubled: """Yes,"" she said"'
        ) from None


def _trimmed(cell: str, written: str) -> str:
    """Blanks around a cell are padding, unless they are within its quotes, as the indent of code is."""
    bare = cell.strip()
    if bare in ("", cell):
        return bare
    readings = (cell, cell.rstrip(" \u00a0"))  # the reader keeps padding that follows the closing quote
    return next((each for each in readings if '"' + each.replace('"', '""') + '"' in written), bare)
