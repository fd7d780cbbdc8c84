"""Convert between chat dicts and whatever a graph keeps in `messages`."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from watchgym.core.messages import Message
from watchgym.core.parts import json_copy
from watchgym.core.shapes import chat_reply

# Where LangChain's clients keep signatures, which their providers want back as they were.
_NATIVE_FIELDS = {"content", "additional_kwargs", "response_metadata"}


def messages_in(state: object) -> list[Any]:
    """The messages in a state or an update, be it a dict, a dataclass or a pydantic model."""
    found = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    return list(found) if isinstance(found, list | tuple) else [] if found is None else [found]


def to_langchain(message: Message) -> BaseMessage:
    kept: Message = {
        key: message[key] for key in ("role", "name", "tool_calls", "tool_call_id") if key in message
    }
    kept["content"] = message.get("content") or ""
    if message.get("reasoning"):
        kept["reasoning_content"] = message["reasoning"]
    converted = convert_to_messages([kept])[0]
    native = message.get("native")
    if isinstance(native, dict) and "langchain" in native:
        return converted.model_copy(update=native["langchain"])
    return converted


def from_graph(message: Any) -> Message:
    """A chat dict. Of other messages than the assistant's, only what identifies them is kept."""
    if isinstance(message, Mapping) and "role" in message:
        return dict(message)
    (message,) = convert_to_messages([message])
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id}
    if not isinstance(message, AIMessage):
        return {"role": message.type}
    reply = chat_reply(message)
    if isinstance(message.content, list) or message.additional_kwargs.keys() - reply.keys():
        reply.setdefault("native", {"langchain": json_copy(message.model_dump(include=_NATIVE_FIELDS)) or {}})
    return reply
