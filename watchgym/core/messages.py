"""Chat messages: plain dicts in the OpenAI format, with reasoning under the key `reasoning`."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

Message: TypeAlias = dict[str, Any]
ToolSchema: TypeAlias = dict[str, Any]

REASONING_TAGS = ("think", "thinking", "thought")

_SURROGATE = re.compile("[\ud800-\udfff]")


def valid_text(text: str) -> str:
    """Replace lone surrogates, which no encoder, database or server accepts, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def to_json(value: Any) -> str:
    """Strict JSON text that is safe to encode. Raises `TypeError` or `ValueError` for other values."""
    return valid_text(json.dumps(value, ensure_ascii=False, allow_nan=False))


def tool_schema(name: str, description: str, parameters: dict[str, Any]) -> ToolSchema:
    """A tool as models are shown it. `parameters` is the JSON Schema of an object."""
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def tool_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def split_reasoning(text: str, tags: Sequence[str] = REASONING_TAGS) -> tuple[str, str]:
    """Split model text into (reasoning, visible text).

    A closing tag that comes first was opened by the chat template; an opening tag that is never
    closed was cut off by the token cap. Tags inside a `<tool_call>` are data.
    """
    if "<" not in text or not tags:
        return "", text
    marks = re.compile(f"<(/?)({'|'.join(map(re.escape, tags))}|tool_call)>")
    thoughts: list[str] = []
    visible: list[str] = []
    start = 0
    inside = None
    for mark in marks.finditer(text):
        closing, tag = mark.groups()
        if inside is not None:
            if closing and tag == inside:
                if inside != "tool_call":
                    thoughts.append(text[start : mark.start()])
                    start = mark.end()
                inside = None
        elif tag == "tool_call":
            inside = None if closing else tag
        elif not closing:
            visible.append(text[start : mark.start()])
            start, inside = mark.end(), tag
        elif not thoughts:
            thoughts.append(text[: mark.start()])
            start = mark.end()
    (visible if inside in (None, "tool_call") else thoughts).append(text[start:])
    if not thoughts:
        return "", text
    return "\n".join(filter(None, map(str.strip, thoughts))), "".join(visible).strip()
