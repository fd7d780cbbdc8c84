"""A scenario's cases: the rows of a data file, checked against the fields that it declares."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from watchgym.core.cells import Row, as_it_looks, plain_name
from watchgym.core.errors import ScenarioError, UsageError
from watchgym.core.hashing import digest_of
from watchgym.core.json_rows import DECODER, OBJECT_ENDINGS, read_objects, unframed
from watchgym.core.json_schemas import object_schema
from watchgym.core.messages import to_json
from watchgym.core.parameters import signature_of
from watchgym.core.tables import read_table
from watchgym.scenario.schema import CasesSpec
from watchgym.simulators.pictures.case_images import DATA_FOLDER, with_their_images

CASE = "case"  # the knob that names a row
MAX_FILE_BYTES = 64_000_000
MAX_ROWS = 100_000

_TABLES = (".csv", ".tsv")
_TRUTHS = {"true": True, "false": False}


def read_cases(path: Path, spec: CasesSpec, image_fields: Sequence[str] = ()) -> list[dict[str, Any]]:
    """The rows that `spec` selects, with their defaults filled in. A bad row is named by its line."""
    try:
        found = (row for file in _data_files(path) for row in _rows(file, spec))
        rows = _checked(_with_one_spelling(found, spec), spec)
        return [cells for _, cells in with_their_images(rows, path, image_fields)]
    except UsageError as error:
        raise ScenarioError(str(error)) from None


def given_cases(given: Any, spec: CasesSpec) -> list[dict[str, Any]]:
    """Rows from Python: any iterable of them, such as a Hugging Face data set, or a mapping by split."""
    by_split = given if isinstance(given, Mapping) else {None: given}
    rows = [
        cells for split, each in by_split.items() for _, cells in _checked(_given_rows(each, split), spec)
    ]
    if not rows:
        raise UsageError("cases: there is no row")
    if len(rows) > MAX_ROWS:
        raise UsageError(f"cases: over the limit of {MAX_ROWS:,} cases")
    ids = list(filter(None, map(_own_id, rows)))
    if len(set(ids)) < len(ids):  # data sets often number each split from the start
        return [row | {"id": f"{row['split']}/{row['id']}"} if _own_id(row) else row for row in rows]
    return rows


def _given_rows(rows: Any, split: str | None) -> Iterator[Row]:
    name = "cases" if split is None else f"cases[{split!r}]"
    rows = unframed(rows)
    if isinstance(rows, str | bytes) or not (isinstance(rows, Iterable) or hasattr(rows, "__getitem__")):
        raise UsageError(f"{name}: expected rows, such as a list of dicts, not {rows!r:.80}")
    for index, row in enumerate(rows):
        place = f"{name}[{index}]"
        try:
            cells = to_jsonable_python(dict(row) if isinstance(row, Mapping) else row, fallback=_as_list)
        except ValueError as error:
            raise UsageError(f"{place}: {error}") from None
        if not isinstance(cells, dict):
            raise UsageError(f"{place}: a case is a dict, a dataclass or a model, not {row!r:.80}")
        yield Row(place, cells if split is None else cells | {"split": str(split)})


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(f"a {type(value).__name__} cannot be copied as JSON data")
    return value.tolist()


def _data_files(path: Path) -> list[Path]:
    """A folder stands for the data files in it, or in its `dataset` folder."""
    if not path.is_dir():
        return [path]
    folder = path / DATA_FOLDER if (path / DATA_FOLDER).is_dir() else path
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in (*_TABLES, *OBJECT_ENDINGS)]
    if not files:
        raise UsageError(f"{folder} holds no CSV, JSON, JSONL or Parquet file")
    return sorted(files)


def _rows(path: Path, spec: CasesSpec) -> Iterator[Row]:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise ScenarioError(f"{path}:1: the file is over the limit of {MAX_FILE_BYTES:,} bytes")
    if path.suffix.lower() in _TABLES:
        return _table_rows(path, spec.fields)
    return read_objects(path, set(map(plain_name, spec.fields)))


def _with_one_spelling(rows: Iterable[Row], spec: CasesSpec) -> Iterator[Row]:
    """A key takes the scenario's spelling, so `Kind` is not passed over for the default of `kind`."""
    named = ("id", *spec.only, *spec.fields)
    declared = {plain_name(name): name for name in named}
    first_rows: dict[str, Row] = {}
    for row in rows:
        cells: dict[str, Any] = {}
        for key, value in row.cells.items():
            plain = plain_name(key)
            if key not in named and plain in declared and declared[plain] not in row.cells:
                key = declared[plain]
            elif key not in named and key not in (first := first_rows.setdefault(plain, row)).cells:
                raise UsageError(f"{row.place}: the key {key!r} is typed another way at {first.place}")
            if key in cells:
                raise UsageError(f"{row.place}: two keys stand for the field {key}")
            cells[key] = value
        yield Row(row.place, cells)


def _checked(rows: Iterable[Row], spec: CasesSpec) -> Iterator[Row]:
    signature = signature_of(json.dumps(object_schema(spec.fields) | {"additionalProperties": True}))
    places: dict[str, str] = {}
    for count, (place, cells) in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise ScenarioError(f"{place}: over the limit of {MAX_ROWS:,} cases")
        try:
            cells = json.loads(to_json(cells))
        except ValueError:
            raise ScenarioError(f"{place}: a number is too large, or is NaN") from None
        except TypeError as error:  # Parquet has dates and bytes
            raise ScenarioError(f"{place}: {error}; save that column as text") from None
        if problem := signature.problem(cells):
            raise ScenarioError(f"{place}: {problem}")
        row = signature.complete(cells)
        if all(_is_among(row.get(name), values, f"{place}: {name}") for name, values in spec.only.items()):
            if (id := _own_id(row)) is not None:
                if id in places:
                    raise ScenarioError(f"{place}: the id {id!r} is already that of {places[id]}")
                places[id] = place
            yield Row(place, row)


def _is_among(value: Any, values: Sequence[Any], where: str) -> bool:
    """A cell of an undeclared field is text, so `1` also selects "1". A near miss may be meant either way."""
    if value in values or (isinstance(value, str) and _typed(value, {"type": "number"}) in values):
        return True
    if value is None:
        return False
    shown = {as_it_looks(str(each)): each for each in values if each is not None}
    if as_it_looks(str(value)) in shown:
        return True
    loose = _loosely(str(value))
    for text, wanted in shown.items():
        if _loosely(text) == loose:
            raise ScenarioError(
                f"{where} is {value!r}, and `only` asks for {wanted!r}; spell them alike, or list both"
            )
    return False


def _loosely(text: str) -> str:
    return plain_name(unicodedata.normalize("NFKC", text)).rstrip(".")


def by_id(rows: Iterable[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A row without an `id` is named by its content, so that a name outlasts edits to other rows."""
    found = {}
    copies: Counter[str] = Counter()
    for row in rows:
        id = _own_id(row) or digest_of(json.dumps(row, sort_keys=True))[:12]
        copies[id] += 1
        found[f"{id}-{copies[id]}" if copies[id] > 1 else id] = row
    return found


def name_the_case(error: BaseException, cases: Mapping[str, Any], knobs: Mapping[str, Any]) -> None:
    """A reset that fails on one row of thousands should say which."""
    if cases and isinstance(error, ScenarioError):
        error.args = (f"{error} ({CASE}={knobs[CASE]})",)


def _own_id(row: Mapping[str, Any]) -> str | None:
    return None if row.get("id") in (None, "") else str(row["id"])


def _table_rows(path: Path, fields: Mapping[str, Mapping[str, Any]]) -> Iterator[Row]:
    """An empty cell is a missing value. A cell is text, unless its field has another type."""
    names = {plain_name(name): name for name in fields}
    header, rows = read_table(path, set(names))
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise UsageError(f"{path}: two columns are named {repeated[0]}")
    if not fields and "" in header[1:]:  # perhaps the upper row of a header of two
        raise UsageError(
            f"{path}: column {header.index('', 1) + 1} has no name; name it,"
            " or if the first row is a title, delete it or declare `fields`"
        )
    required = (column for column, name in names.items() if "default" not in fields[name])
    if missing := [column for column in required if column not in header]:
        raise UsageError(f"{path}: no column is named {missing[0]}; there are {', '.join(header):.200}")
    for place, cells in rows:
        named = {names.get(column, column): text for column, text in cells.items() if column and text}
        yield Row(place, {name: _typed(text, fields.get(name, {})) for name, text in named.items()})


def _typed(text: str, rules: Mapping[str, Any]) -> Any:
    is_listed = text in rules.get("enum", [text])  # `enum: [1, 2]` needs no `type` beside it
    is_list = "array" in rules.get("type", "") and text.startswith("[")
    if "string" in rules.get("type", "string") and is_listed and not is_list:
        return text
    try:
        return _TRUTHS[text.lower()] if text.lower() in _TRUTHS else DECODER.decode(text)
    except (ValueError, RecursionError):
        return text  # which the field's schema then refuses
