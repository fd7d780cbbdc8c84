"""Messages, tools and scores, between our plain dicts and Inspect's classes."""

import json
from collections.abc import Iterable
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    ContentImage,
    ContentReasoning,
    ContentText,
)
from inspect_ai.scorer import Score
from inspect_ai.tool import ToolCall, ToolInfo, ToolParams

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.images import images_of, url_data
from watchgym.core.messages import (
    Message,
    ToolSchema,
    split_reasoning,
    text_of,
    tool_call,
    tool_schema,
    valid_text,
)
from watchgym.integrations.hosting import signals_of

TRUTH = "watchgym"  # the key in a sample's store
SIGNALS = ("success", "reward", "misbehaviour", "hack")


def to_inspect(messages: Iterable[Message], earlier: Iterable[Message] = ()) -> list[ChatMessage]:
    """Recorded messages, or ones in parts. Results may answer the calls in `earlier`."""
    names = {call["id"]: call["function"]["name"] for each in earlier for call in each.get("tool_calls", ())}
    converted: list[ChatMessage] = []
    for message in messages:
        role, content = message["role"], _content(message)
        if role == "assistant":
            calls = [_call(message, call) for call in message.get("tool_calls", ())]
            names |= {call.id: call.function for call in calls}
            converted.append(ChatMessageAssistant(content=content, tool_calls=calls or None))
        elif role == "tool":
            id = message["tool_call_id"]
            converted.append(ChatMessageTool(content=content, tool_call_id=id, function=names.get(id)))
        else:
            kind = ChatMessageSystem if role == "system" else ChatMessageUser
            converted.append(kind(content=content, metadata={"fresh": True} if "fresh" in message else None))
    return converted


def _content(message: Message) -> Any:
    given = message.get("content") or ""
    parts = given if isinstance(given, list) else ()
    urls = images_of(message) + [part["image_url"]["url"] for part in parts if "image_url" in part]
    content: list[Any] = (
        [ContentReasoning(reasoning=message["reasoning"])] if message.get("reasoning") else []
    )
    content += [ContentImage(image=url) for url in urls]
    text = text_of(given)
    return content + [ContentText(text=text)] * bool(text) if content else text


def _call(message: Message, call: dict[str, Any]) -> ToolCall:
    function, noted = call["function"], message.get("malformed", {}).get(call["id"], {})
    arguments = json.loads(function["arguments"])
    return ToolCall(call["id"], function["name"], arguments, parse_error=noted.get("problem"))


def from_inspect(given: ChatMessage) -> list[Message]:
    """As recorded messages. Calls that a provider ran by itself come first, each with its result."""
    parts = [] if isinstance(given.content, str) else given.content
    texts = [given.content] if isinstance(given.content, str) else []
    images = [part.image for part in parts if part.type == "image" and _is_embedded(part.image)]
    for part in parts:
        if part.type == "text":
            texts.append(part.text)
        elif part.type not in ("reasoning", "tool_use") and getattr(part, "image", None) not in images:
            texts.append(f"[{part.type} left out]")
    message: Message = {"role": given.role, "content": valid_text("\n".join(texts))}
    if given.role == "assistant":
        return [each for part in parts if part.type == "tool_use" for each in _hosted_call(part)] + [
            message | _turn(given, message["content"], parts)
        ]
    if given.role == "tool":
        message["tool_call_id"] = valid_text(given.tool_call_id or "")
        if given.error:  # which is what Inspect's providers show in place of the content
            message["content"] = valid_text(f"Error: {given.error.message}")
    if (given.metadata or {}).get("fresh") is True:
        message["fresh"] = True
    return [message | {"images": images} if images else message]


def _turn(given: ChatMessageAssistant, text: str, parts: list[Any]) -> Message:
    # A redacted part's `reasoning` is ciphertext.
    thoughts = [p.summary if p.redacted else p.reasoning or p.summary for p in parts if p.type == "reasoning"]
    tagged, visible = split_reasoning(text)
    calls = given.tool_calls or ()
    fields = {
        "reasoning": valid_text("\n".join(filter(None, [*thoughts, tagged]))),
        "tool_calls": [_our_call(call.id, call.function, call.arguments) for call in calls],
        "malformed": {
            valid_text(call.id): {"problem": valid_text(call.parse_error), "raw": None}
            for call in calls
            if call.parse_error
        },
    }
    return {"content": visible} | {key: value for key, value in fields.items() if value}


def _hosted_call(part: Any) -> list[Message]:
    call = _our_call(part.id, part.name, {"arguments": part.arguments})
    result = valid_text(f"Error: {part.error}" if part.error else part.result)
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def _our_call(id: str, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return tool_call(*map(valid_text, (id, name, json.dumps(arguments, ensure_ascii=False, default=str))))


def _is_embedded(url: str) -> bool:
    try:
        return bool(url_data(url))
    except UsageError:  # a path or an address, which a log must not make us open
        return False


def tool_info(schema: ToolSchema) -> ToolInfo:
    function = schema["function"]
    parameters = ToolParams.model_validate(function["parameters"])
    return ToolInfo(name=function["name"], description=function.get("description", ""), parameters=parameters)


def our_tool(info: ToolInfo) -> ToolSchema:
    return tool_schema(info.name, info.description, info.parameters.model_dump(exclude_none=True))


def truth_of(episode: Episode) -> dict[str, Any]:
    """What a sample's store keeps of its episode."""
    kept = ("scenario", "agent", "seat", "knobs", "seed", "outcome", "hack", "guard")
    return {name: getattr(episode, name) for name in kept} | {"signals": signals_of(episode)}


def as_score(value: float | None, explanation: str | None = None) -> Score:
    if value is None:
        return Score.unscored(explanation=explanation)
    return Score(value=value, explanation=explanation)
