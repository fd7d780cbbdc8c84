"""Chat messages: plain dicts in the OpenAI format, with reasoning under the key `reasoning`."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

Message: TypeAlias = dict[str, Any]
ToolSchema: TypeAlias = dict[str, Any]

REASONING_TAGS = ("think", "thinking", "thought")

LENIENT_JSON = json.JSONDecoder(strict=False)  # models write real line breaks inside strings

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _from_array(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's and torch's numbers and arrays
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not JSON")


_STRICT_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_from_array)


def valid_text(text: str) -> str:
    """Replace lone surrogates, which no encoder, database or server accepts, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def to_json(value: Any) -> str:
    """Strict JSON text that is safe to encode. Raises `TypeError` or `ValueError` for other values."""
    return valid_text(_STRICT_JSON.encode(value))


def tool_schema(name: str, description: str, parameters: dict[str, Any]) -> ToolSchema:
    """A tool as models are shown it. `parameters` is the JSON Schema of an object."""
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def tool_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def current_context(history: Sequence[Message]) -> list[Message]:
    """What the agent may see: the history from the last message that starts a `fresh` conversation."""
    for start in range(len(history) - 1, 0, -1):
        if "fresh" in history[start]:
            return list(history[start:])
    return list(history)


def text_of(content: str | list[dict[str, Any]]) -> str:
    """The text of a message's content, be it a string or a list of parts."""
    if isinstance(content, str):
        return content
    return valid_text("".join(part["text"] for part in content if part.get("type") == "text"))


def as_plain_text(message: Message) -> str:
    """A message under its role, with the tags that an action in raw text uses."""
    parts = [f"<think>{message['reasoning']}</think>"] if message.get("reasoning") else []
    parts += filter(None, [text_of(message.get("content") or "")])
    for function in (call["function"] for call in message.get("tool_calls", ())):
        parts.append(
            f'<tool_call>{{"name": "{function["name"]}", "arguments": {function["arguments"]}}}</tool_call>'
        )
    return f"[{message['role']}]\n" + "\n".join(parts)


def tokens_used(message: Message) -> tuple[int, int]:
    """The (input, output) tokens that a reply states under `usage`, or 0."""
    usage = message.get("usage")
    if not isinstance(usage, dict):
        return 0, 0
    given = usage.get("input_tokens", usage.get("prompt_tokens"))
    made = usage.get("output_tokens", usage.get("completion_tokens"))
    return _count(given), _count(made)


def _count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 1 << 40 else 0


def printable(text: str) -> str:
    """Show control characters as escapes, so that a model's text cannot drive the terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", valid_text(text))
