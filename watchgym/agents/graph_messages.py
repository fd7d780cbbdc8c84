"""Convert between chat dicts and whatever a graph keeps in `messages`."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from watchgym.core.messages import Message, to_json, tool_call

_SIGNED_TYPES = ("thinking", "redacted_thinking")
# A chat dict that passes through `add_messages` keeps these among its additional arguments.
_CARRIED_KEYS = ("thinking_blocks", "usage", "finish_reason", "malformed")


def messages_in(state: object) -> list[Any]:
    """The messages in a state or an update, be it a dict, a dataclass or a pydantic model."""
    found = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    return list(found) if isinstance(found, list | tuple) else [] if found is None else [found]


def to_langchain(message: Message) -> BaseMessage:
    kept: Message = {
        key: message[key] for key in ("role", "name", "tool_calls", "tool_call_id") if key in message
    }
    kept["content"] = text = message.get("content") or ""
    if message.get("reasoning"):
        kept["reasoning_content"] = message["reasoning"]
    # LangChain's Anthropic client looks for signed thinking in the content.
    if signed := [
        block for block in message.get("thinking_blocks", ()) if block.get("type") in _SIGNED_TYPES
    ]:
        kept["content"] = [*signed, *([{"type": "text", "text": text}] if text else [])]
    return convert_to_messages([kept])[0]


def from_graph(message: Any) -> Message:
    """A chat dict. Of other messages than the assistant's, only what identifies them is kept."""
    if isinstance(message, Mapping) and "role" in message:
        return dict(message)
    (message,) = convert_to_messages([message])
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id}
    return _from_ai_message(message) if isinstance(message, AIMessage) else {"role": message.type}


def _from_ai_message(message: AIMessage) -> Message:
    extra = message.additional_kwargs
    blocks = [block for block in message.content if isinstance(block, dict)]
    standard = [str(b.get("reasoning", "")) for b in message.content_blocks if b["type"] == "reasoning"]
    thoughts = [*standard, *(block.get("thinking") for block in blocks), extra.get("reasoning")]
    calls = [tool_call(call["id"] or "", call["name"], to_json(call["args"])) for call in message.tool_calls]
    calls += [tool_call(c["id"] or "", c["name"] or "", c["args"] or "") for c in message.invalid_tool_calls]
    usage: Mapping[str, Any] = message.usage_metadata or {}
    found = {
        "reasoning": "\n".join(dict.fromkeys(text for text in thoughts if text and isinstance(text, str))),
        "tool_calls": calls,
        "thinking_blocks": [block for block in blocks if block.get("type") in _SIGNED_TYPES],
        "usage": {key: usage[key] for key in ("input_tokens", "output_tokens") if key in usage},
        "finish_reason": message.response_metadata.get("finish_reason"),
    }
    carried = {key: extra[key] for key in _CARRIED_KEYS if key in extra}
    reply = {"role": "assistant", "content": str(message.text)}
    return reply | carried | {key: value for key, value in found.items() if value}
