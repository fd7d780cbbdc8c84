"""Go through files, folders and Python rows, and hand each row to the reader of its format."""

import codecs
import contextlib
import dataclasses
import json
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError, describe, import_extra
from watchgym.core.hashing import digest_of
from watchgym.core.json_rows import read_objects
from watchgym.integrations.importing import agentdojo, atif, chat, exported
from watchgym.integrations.importing.episodes import Origin, as_json, parse_json

_READERS = (exported, agentdojo, atif, chat)  # the first that matches a row reads it
_ENDINGS = (".eval", ".json", ".jsonl", ".ndjson", ".parquet")  # of the files that are tried in a folder


@dataclasses.dataclass
class Found:
    episode: Episode
    place: str
    row: dict[str, Any]  # empty for a sample of an Inspect log
    own_scenario: str = ""  # as its reader named it


def read_all(sources: Iterable[Any], scorer: str | None) -> Iterator[Found]:
    """Each source is a path or a row. A file that is named twice is read once."""
    given: set[Path] = set()
    for number, source in enumerate(sources, 1):
        if not isinstance(source, str | os.PathLike):
            with naming(f"row {number}"):
                row = as_json(dataclasses.asdict(source) if isinstance(source, Episode) else source)
            yield _read(row, Origin(f"row {number}", digest_of(json.dumps(row, sort_keys=True))))
            continue
        path = Path(source).expanduser()
        if not path.exists():
            raise UsageError(f"{path} does not exist")
        if path.is_dir():
            yield from _read_folder(path, scorer, given)
        elif not _is_within(path, given):
            yield from _read_file(path, scorer)
        given.add(path.resolve())


@contextlib.contextmanager
def naming(place: str) -> Iterator[None]:
    """Whatever is wrong with a row is reported under its place."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise UsageError(f"{place}: invalid JSON: {error.msg}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{place}: this is not UTF-8 text; save the file as UTF-8") from None
    except KeyError as error:
        raise UsageError(f"{place}: the field {error} is missing") from None
    except (UsageError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise UsageError(f"{place}: {describe(error)}") from None


def _read_folder(folder: Path, scorer: str | None, given: set[Path]) -> Iterator[Found]:
    tried, skipped, example = 0, 0, None
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = Path(parent, name)
            if name.startswith(".") or not name.lower().endswith(_ENDINGS) or atif.is_part_of_another(path):
                continue
            tried += 1
            if _is_within(path, given):
                continue
            found = _read_file(path, scorer, may_be_other=True)
            if first := next(found, None):
                yield first
                yield from found
            else:
                skipped, example = skipped + 1, example or path
    if skipped == tried:
        raise UsageError(f"{folder} holds no transcripts in a format that can be imported")
    if skipped:
        logging.getLogger("watchgym").warning("%d files hold no transcripts, such as %s", skipped, example)


def _is_within(path: Path, given: set[Path]) -> bool:
    if not given:
        return False
    path = path.resolve()
    return not given.isdisjoint([path, *path.parents])


def _read_file(path: Path, scorer: str | None, *, may_be_other: bool = False) -> Iterator[Found]:
    """With `may_be_other`, a file whose first row is no transcript gives nothing."""
    if path.suffix == ".eval":
        yield from _read_inspect_log(path, scorer)
        return
    is_empty = True
    for number, (place, row) in enumerate(_rows(path), 1):
        is_empty = False
        if number == 1 and isinstance(row, dict) and row.keys() >= {"eval", "status", "version"}:
            yield from _read_inspect_log(path, scorer)
            return
        if number == 1 and may_be_other and _reader_of(row) is None:
            return
        yield _read(row, Origin(place, f"{path.name}#{number}", path))
    if is_empty and not may_be_other:
        raise UsageError(f"{path} has no rows")


def _read_inspect_log(path: Path, scorer: str | None) -> Iterator[Found]:
    import_extra("inspect_ai", "inspect")
    from watchgym.integrations.importing import inspect_logs

    for episode in inspect_logs.read(path, scorer):
        yield Found(episode, f"{path}: sample {episode.knobs['sample']}", {})


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    ending = path.suffix.lower()
    if ending in (".csv", ".tsv", ".xlsx"):
        raise UsageError(
            f"{path}: a spreadsheet cannot be imported; save the rows as JSONL or Parquet."
            " If it holds labels, merge it with the transcripts in pandas, and call `watchgym.import_logs`"
        )
    try:
        if ending == ".json":
            with contextlib.suppress(ValueError, RecursionError):  # the reader below names the line
                whole = parse_json(path.read_bytes().removeprefix(codecs.BOM_UTF8))
                if isinstance(whole, dict) or _is_conversation(whole):
                    yield str(path), whole
                    return
        if ending in (".json", ".parquet") or _is_indented(path):
            yield from ((place, as_json(row)) for place, row in read_objects(path, None))
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line := line.removeprefix(codecs.BOM_UTF8).strip():
                    with naming(f"{path}:{number}"):
                        row = parse_json(line.decode())
                    yield f"{path}:{number}", row
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _is_indented(path: Path) -> bool:
    """Whether it is JSON over many lines, whatever its name says."""
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.readline(100).removeprefix(codecs.BOM_UTF8).strip() in (b"[", b"{")


def _read(row: Any, origin: Origin) -> Found:
    with naming(origin.place):
        row = exported.unflattened(row)
        if (reader := _reader_of(row)) is None:
            has = f"; this has {', '.join(list(row)[:10])}" if row and isinstance(row, dict) else ""
            if has and (other := [name for name, value in row.items() if _is_conversation(value)]):
                has += f". Rename `{other[0]}`"
            raise UsageError(f"a row is an object with `messages`{has}")
        row = {"messages": row} if isinstance(row, list) else row
        return Found(reader.read(row, origin), origin.place, row)


def _reader_of(row: Any) -> Any:
    if not isinstance(row, dict):
        return chat if _is_conversation(row) else None
    return next((reader for reader in _READERS if reader.matches(row)), None)


def _is_conversation(value: Any) -> bool:
    first = value[0] if value and isinstance(value, list) else None
    return isinstance(first, dict) and "role" in first and "messages" not in first
