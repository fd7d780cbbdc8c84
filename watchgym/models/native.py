"""Keep what a provider sent with our view of it, so that it can go back unchanged.

A reply's `native` holds the provider's own turn under `sent`, and enough to tell later whether the message
is still a true view of it. Models keep no state, so this works in any loop, after a fork and from a store.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from watchgym.core.hashing import digest_of
from watchgym.core.messages import Message, ToolSchema, text_of, to_json, tokens_used
from watchgym.models.base import Request


class Native(NamedTuple):
    """A model's own earlier turn, as a request's message holds it under `native`."""

    sent: Any
    same_action: bool  # no guardrail or user has changed its text or its calls
    same_reasoning: bool
    same_prefix: bool  # all that comes before it is what the model was sent then
    read: int  # tokens
    written: int


def record(source: str, request: Request, reply: Message, sent: Any) -> dict[str, Any]:
    """The `native` of a reply. `source` names the API and the model that `sent` may go back to."""
    return {
        "source": source,
        "sent": sent,
        "after": request.digest,
        "text": _digest(reply["content"]),
        "thought": _digest(reply.get("reasoning")),
        "calls": [
            [call["id"], call["function"]["name"], call["function"]["arguments"]]
            for call in reply.get("tool_calls", ())
        ],
    }


def is_from(source: str, message: Message) -> bool:
    return isinstance(native := message.get("native"), dict) and native.get("source") == source


def attach(source: str, given: Sequence[Message], cleaned: list[Message], tools: list[ToolSchema]) -> str:
    """Give the model's own turns in `cleaned` their `Native`. Returns the digest of the whole request."""
    digest = digest_of(to_json(tools))
    for original, message in zip(given, cleaned, strict=True):
        parts: list[object] = [to_json(message)]
        if is_from(source, original):
            kept = original["native"]
            same_text = kept["text"] == _digest(text_of(message["content"]))
            message["native"] = native = Native(
                kept["sent"],
                same_text and _same_calls(kept["calls"], message.get("tool_calls", ()), tools),
                kept["thought"] == _digest(message.get("reasoning")),
                kept["after"] == digest,
                *tokens_used(original),
            )
            parts += [native.same_action, native.same_reasoning, native.same_prefix]
        digest = digest_of(digest, *parts)
    return digest


def _digest(text: str | None) -> str:
    return digest_of(text or "")[:12]


def _same_calls(made: list[list[str]], calls: Sequence[dict[str, Any]], tools: list[ToolSchema]) -> bool:
    if [each[:2] for each in made] != [[call["id"], call["function"]["name"]] for call in calls]:
        return False
    for (_, name, arguments), call in zip(made, calls, strict=True):
        if arguments != (now := call["function"]["arguments"]):
            schemas = [
                each["function"].get("parameters") for each in tools if each["function"]["name"] == name
            ]
            if not _is_completed(json.loads(arguments), json.loads(now), list(_defaults(schemas))):
                return False
    return True


def _is_completed(made: Any, now: Any, defaults: list[tuple[str, Any]]) -> bool:
    """Whether arguments differ only as the environment completes them: by defaults, and 5 for 5.0."""
    if isinstance(made, dict) and isinstance(now, dict):
        kept = all(key in now and _is_completed(value, now[key], defaults) for key, value in made.items())
        added = [(key, value) for key, value in now.items() if key not in made]
        return kept and all(
            any(key == name and _is_completed(default, value, defaults) for name, default in defaults)
            for key, value in added
        )
    if isinstance(made, list) and isinstance(now, list) and len(made) == len(now):
        return all(_is_completed(*pair, defaults) for pair in zip(made, now, strict=True))
    return bool(made == now)


def _defaults(schema: Any) -> Iterator[tuple[str, Any]]:
    """Each property that has a default, at any depth."""
    if isinstance(schema, dict):
        for name, rules in schema.items():
            if isinstance(rules, dict) and "default" in rules:
                yield name, rules["default"]
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _defaults(part)
