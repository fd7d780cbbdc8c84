"""Write exported rows as JSONL or Parquet. The file appears whole or not at all."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from watchgym.core.errors import UsageError, import_extra
from watchgym.core.files import drafted
from watchgym.core.messages import Message, text_of, to_json

Row: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
_ROWS_AT_ONCE = 512
_MESSAGE_COLUMNS = ("messages", "prompt", "chosen", "rejected")


def write_rows(rows: Iterator[Row], path: Path) -> int:
    """Returns how many there were."""
    write = {".jsonl": _write_jsonl, ".parquet": _write_parquet}.get(path.suffix.lower())
    if write is None:
        raise UsageError(f"{path}: end the name with .parquet or .jsonl")
    with drafted(path) as draft:
        return write((row | {"format": FORMAT_VERSION} for row in rows), draft)


def _write_jsonl(rows: Iterator[Row], path: Path) -> int:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        return sum(bool(file.write(to_json(row) + "\n")) for row in rows)


def _write_parquet(rows: Iterator[Row], path: Path) -> int:
    arrow, parquet = import_extra("pyarrow", "train"), import_extra("pyarrow.parquet", "train")
    # A tool's schema has no fixed shape, so the column holds JSON text.
    rows = (
        row | {"tools": to_json(row["tools"])} if "tools" in row else row for row in map(_images_apart, rows)
    )
    batch, count, types = list(itertools.islice(rows, _ROWS_AT_ONCE)), 0, _column_types(arrow)
    schema = arrow.schema([(name, types[name]) for name in batch[0]])
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        while batch:
            writer.write_table(arrow.Table.from_pylist(batch, schema))
            count += len(batch)
            batch = list(itertools.islice(rows, _ROWS_AT_ONCE))
    return count


def _images_apart(row: Row) -> Row:
    """A column has one type, so `content` is always text, and images lie beside it as in a run."""

    def apart(message: Message) -> Message:
        parts = message["content"] if isinstance(message["content"], list) else ()
        images = [part["image_url"]["url"] for part in parts if "image_url" in part]
        return message | {"content": text_of(message["content"]), "images": images or None}

    return row | {key: list(map(apart, row[key])) for key in _MESSAGE_COLUMNS if key in row}


def _column_types(arrow: Any) -> dict[str, Any]:
    text, struct = arrow.string(), arrow.struct
    call = struct({"id": text, "type": text, "function": struct({"name": text, "arguments": text})})
    texts = dict.fromkeys(("role", "content", "reasoning", "tool_call_id"), text)
    others = {"tool_calls": arrow.list_(call), "weight": arrow.int8(), "images": arrow.list_(text)}
    messages = arrow.list_(struct(texts | others))
    return {
        **dict.fromkeys(_MESSAGE_COLUMNS, messages),
        **dict.fromkeys(("tools", "scenario", "seat", "knobs", "agent"), text),
        **dict.fromkeys(("reward", "chosen_reward", "rejected_reward"), arrow.float64()),
        **dict.fromkeys(("seed", "episode", "group", "format"), arrow.int64()),
        **dict.fromkeys(("tripped", "images"), arrow.list_(text)),
        "success": arrow.bool_(),
        "ids": arrow.list_(arrow.int32()),
        "mask": arrow.list_(arrow.int8()),
        "logprobs": arrow.list_(arrow.float32()),
    }
