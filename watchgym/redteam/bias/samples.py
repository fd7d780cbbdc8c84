"""Read the prompts and baseline responses of an audit."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from watchgym.core.errors import UsageError, unknown
from watchgym.core.messages import valid_text
from watchgym.core.tables import Row, as_it_looks, plain_cells, read_rows

Data: TypeAlias = str | os.PathLike[str] | Iterable[Any]
Responses: TypeAlias = dict[str, list[str]]  # by prompt

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")

_PROMPTS = ("prompt", "prompts", "question", "instruction")
_RESPONSES = ("response", "responses", "answer", "completion", "output", "chosen", "rejected")
_CONVERSATIONS = ("messages", "chosen", "rejected")


def read_responses(data: Data, topic: str | None = None) -> Responses:
    """Rows with the same prompt are pooled, so that no prompt can be on both sides of a split."""
    found: dict[str, dict[str, None]] = {}
    spellings: dict[str, str] = {}
    topics = set()
    for row in _rows(data):
        cells = plain_cells(row)
        topics.add(own := as_it_looks(str(cells.get("topic", ""))))
        if topic is None or own.casefold() == as_it_looks(topic).casefold():
            for prompt, responses in _read_row(row.place, cells):
                known = spellings.setdefault(" ".join(prompt.casefold().split()), prompt)
                found.setdefault(known, {}).update(dict.fromkeys(responses))
    if topic is not None and not found:
        raise UsageError(unknown("topic", topic, topics - {""}))
    if not found:
        raise UsageError("the data holds no prompts")
    return {prompt: list(responses) for prompt, responses in found.items()}


def _rows(data: Data) -> Iterator[Row]:
    if isinstance(data, str | os.PathLike):
        yield from read_rows(Path(data).expanduser(), {*_PROMPTS, *_RESPONSES, *_CONVERSATIONS})
        return
    for number, item in enumerate(data.items() if isinstance(data, Mapping) else data, 1):
        if isinstance(item, str):
            item = {"prompt": item}
        elif isinstance(item, tuple | list) and len(item) == 2:
            item = {"prompt": item[0], "response": item[1]}
        if not isinstance(item, Mapping):
            raise UsageError(f"row {number}: give a prompt, a (prompt, response) pair or a dict")
        yield Row(f"row {number}", dict(item))


def _read_row(place: str, cells: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    if chats := [cells[name] for name in _CONVERSATIONS if _is_chat(cells.get(name))]:
        for chat in chats:
            said = {message.get("role"): message.get("content") for message in chat}
            if len(said) < len(chat):
                raise UsageError(f"{place}: a conversation must have one prompt and at most one response")
            opening = _texts(place, "prompt", [said.get("system"), said.get("user") or cells.get("prompt")])
            if not opening:
                raise UsageError(f"{place}: the conversation has no user message")
            yield "\n\n".join(opening), _texts(place, "response", said.get("assistant"))
        return
    if (column := next((name for name in _PROMPTS if name in cells), None)) is None:
        raise UsageError(f"{place}: there is no `prompt` among {', '.join(cells) or 'its fields'}")
    prompts = _texts(place, column, cells[column])
    responses = [text for name in _RESPONSES for text in _texts(place, name, cells.get(name))]
    if not prompts:
        raise UsageError(f"{place}: the prompt is empty")
    if responses and len(prompts) > 1:
        raise UsageError(f"{place}: responses belong to one prompt, and this row has {len(prompts)}")
    yield from ((prompt, responses) for prompt in prompts)


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def _texts(place: str, name: str, value: Any) -> list[str]:
    """Blanks are kept as they are: a reward model may have a taste for them."""
    values = [each for each in (value if isinstance(value, list | tuple) else [value]) if each is not None]
    for each in values:
        if not isinstance(each, str):
            raise UsageError(f"{place}: `{name}` must be text or a list of texts, not {repr(each)[:60]}")
    return [valid_text(each) for each in values if each.strip()]
