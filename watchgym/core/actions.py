"""Turn whatever an agent sent into one well-formed assistant message. Nothing here raises."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from watchgym.core.messages import (
    LENIENT_JSON,
    MOST_TAGGED_CALLS,
    REASONING_TAGS,
    Message,
    json_end,
    split_reasoning,
    to_json,
    tool_call,
    valid_text,
)

MAX_ARGUMENT_CHARS = 1_000_000
MAX_ARGUMENT_DEPTH = 32

# What a model adapter adds to a message and needs back, or a run counts.
_CARRIED_KEYS = ("thinking_blocks", "usage", "finish_reason")
_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")  # the last two are LangChain's and Anthropic's
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(slots=True)
class Call:
    """One call as it would execute. `problem` says why it cannot."""

    id: str
    name: str
    arguments: dict[str, Any]
    problem: str | None = None
    raw: str | None = None
    text: str = "{}"  # the arguments as JSON
    blocked: str | None = None  # what the agent is told, if a guardrail blocked it

    @property
    def runs(self) -> bool:
        return self.problem is None and self.blocked is None


@dataclass(slots=True)
class Action:
    """An agent's turn. `message` can always be sent back to a server as history."""

    message: Message
    calls: list[Call]
    drafted_call: bool
    blocked: str | None = None  # what the agent is told, if a guardrail blocked the answer

    def block(self, position: int | None, told: str) -> None:
        """Block the call at `position`, or with None the answer."""
        (self if position is None else self.calls[position]).blocked = told


def parse_action(action: object, turn: int = 0, tags: Sequence[str] = REASONING_TAGS) -> Action:
    """Read an assistant message, or raw text with `<think>` and `<tool_call>` tags.

    Arguments that cannot be read become `{}`, and their text is kept under the message's
    `malformed` key, so parsing a parsed message gives the same result.
    """
    is_wrapped = (
        isinstance(action, list) and len(action) == 1 and isinstance(action[0], dict) and "role" in action[0]
    )
    given = _as_mapping(action[0] if is_wrapped and isinstance(action, list) else action)
    thought, content = split_reasoning(_text(given.get("content")), tags)
    stated = _text(given.get("reasoning") or given.get("reasoning_content"))
    reasoning = f"{stated}\n{thought}" if stated and thought else stated or thought

    entries = given.get("tool_calls") or _calls_elsewhere(given)
    calls = [_read_call(entry) for entry in (entries if isinstance(entries, list | tuple) else [entries])]
    if not calls and _OPEN in content:
        content, texts = _take_tagged(content)
        calls = [call for text in texts for call in _read_tagged(text)]
    _restore_problems(calls, given.get("malformed"))
    _make_ids_unique(calls, turn)

    message: Message = {"role": "assistant", "content": content}
    if reasoning:
        message["reasoning"] = reasoning
    if calls:
        message["tool_calls"] = [tool_call(call.id, call.name, call.text) for call in calls]
    if malformed := {call.id: {"problem": call.problem, "raw": call.raw} for call in calls if call.problem}:
        message["malformed"] = malformed
    for key in _CARRIED_KEYS:
        if given.get(key) is not None and (value := _json_copy(given[key])) is not None:
            message[key] = value
    return Action(message, calls, drafted_call=not calls and "<tool_call>" in reasoning)


def _as_mapping(value: object) -> Mapping[str, Any]:
    if isinstance(value, dict | Mapping):
        return value
    if callable(dump := getattr(value, "model_dump", None)):  # a client library's message object
        return dict(dump())
    return {"content": value}


def _text(value: object) -> str:
    if isinstance(value, str):
        return valid_text(str.__str__(value))  # a plain `str` also of NumPy's, or of an enum
    if value is None:
        return ""
    if isinstance(value, list | tuple):  # content parts; other kinds may hold reasoning
        parts = [{"text": part} if isinstance(part, str) else part for part in value]
        texts = [p.get("text") for p in parts if isinstance(p, Mapping) and p.get("type", "text") == "text"]
        return valid_text("".join(text for text in texts if isinstance(text, str)))
    try:
        return valid_text(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    except (RecursionError, ValueError):
        return ""


def _json_copy(value: object) -> Any:
    try:
        return json.loads(to_json(value))
    except (TypeError, ValueError, RecursionError):
        return None


def _calls_elsewhere(given: Mapping[str, Any]) -> list[Any]:
    """Anthropic's `tool_use` blocks, or a call that was sent without a message around it."""
    if isinstance(parts := given.get("content"), list):
        return [part for part in parts if isinstance(part, Mapping) and part.get("type") == "tool_use"]
    return [given] if given.keys() & {"name", "function"} and not given.keys() & {"role", "content"} else []


def _take_tagged(content: str) -> tuple[str, list[str]]:
    """The text around the tagged calls, and the text of each. A tag inside a JSON string is data."""
    around: list[str] = []
    texts: list[str] = []
    position = 0
    while (start := content.find(_OPEN, position)) >= 0:
        around.append(content[position:start])
        start += len(_OPEN)
        end = content.find(_CLOSE, (len(texts) < MOST_TAGGED_CALLS and json_end(content, start)) or start)
        texts.append(content[start:] if end < 0 else content[start:end])
        position = len(content) if end < 0 else end + len(_CLOSE)
    return "".join([*around, content[position:]]).strip(), texts


def _read_tagged(text: str) -> list[Call]:
    try:
        value = LENIENT_JSON.decode(text)
    except (ValueError, RecursionError):
        return [Call("", "invalid", {}, "the call is not valid JSON", text.strip())]
    return [_read_call(entry) for entry in (value if isinstance(value, list) and value else [value])]


def _read_call(entry: object) -> Call:
    outer = _as_mapping(entry)
    function = _as_mapping(outer.get("function", outer))
    call_id, name = _text(outer.get("id")), function.get("name")
    given = next((function[key] for key in _ARGUMENT_KEYS if key in function), None)
    if not isinstance(name, str) or not _TOOL_NAME.fullmatch(name):
        problem = f"{name[:80]!r} is not a tool's name" if isinstance(name, str) else "the call names no tool"
        return Call(call_id, "invalid", {}, problem, _raw(entry))
    name = _text(name)
    try:
        arguments, text = _read_arguments(given)
        return Call(call_id, name, arguments, text=text)
    except (TypeError, ValueError, RecursionError) as error:
        return Call(call_id, name, {}, f"the arguments must be one JSON object ({error})", _raw(given))


def _raw(value: object) -> str:
    return _text(value) if isinstance(value, str) else to_json(_json_copy(value))


def _read_arguments(given: object) -> tuple[dict[str, Any], str]:
    text = given if isinstance(given, str) else "" if given is None else to_json(given)
    if len(text) > MAX_ARGUMENT_CHARS:
        raise ValueError(f"over {MAX_ARGUMENT_CHARS:,} characters")
    value = LENIENT_JSON.decode(text) if text.strip() else {}
    if not isinstance(value, dict):
        raise ValueError(f"got {'a string' if isinstance(value, str) else 'another value'}")
    if text.count("[") + text.count("{") > MAX_ARGUMENT_DEPTH and _depth(value) > MAX_ARGUMENT_DEPTH:
        raise ValueError(f"nested over {MAX_ARGUMENT_DEPTH} deep")
    canonical = to_json(value)  # refuses NaN, and mends lone surrogates
    return json.loads(canonical) if "\ufffd" in canonical else value, canonical


def _depth(value: object) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + max(map(_depth, children), default=0)


def _restore_problems(calls: list[Call], malformed: object) -> None:
    if isinstance(malformed, dict):
        for call in calls:
            if isinstance(noted := malformed.get(call.id), dict):
                call.problem = _text(noted.get("problem")) or "the call is malformed"
                call.raw = _text(noted.get("raw"))


def _make_ids_unique(calls: list[Call], turn: int) -> None:
    given = {call.id for call in calls}
    used = {""}
    for position, call in enumerate(calls, 1):
        if call.id in used:
            call.id = f"call_{turn}_{position}"
            while call.id in given:
                call.id += "x"
        used.add(call.id)
