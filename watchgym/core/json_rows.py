"""Read the rows of users' JSON, JSON Lines and Parquet files, and keep the place of each."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from watchgym.core.cells import Row, plain_name
from watchgym.core.errors import UsageError, import_extra
from watchgym.core.files import read_text

OBJECT_ENDINGS = (".json", ".jsonl", ".ndjson", ".parquet")
_BLANKS = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks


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
    position, line, counted = _skip(text, start + 1 if in_array else start), 1, 0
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
        if text.startswith(",", position):
            position = _skip(text, position + 1)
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


def unframed(rows: Any) -> Any:
    """A data frame as JSON rows, since iterating over one gives its columns' names. All else as it is."""
    if not hasattr(rows, "iterrows"):
        return rows
    return json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))
