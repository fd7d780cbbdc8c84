"""Anthropic's Messages API."""

import json
from collections.abc import Set
from typing import Any

import anthropic

from watchgym.core.errors import ContextOverflowError
from watchgym.core.images import url_data
from watchgym.core.messages import Message, ToolSchema, text_of, to_json, tool_call
from watchgym.models.base import Request
from watchgym.models.hosted import HostedModel, token_count
from watchgym.models.options import AnthropicOptions

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# The API refuses empty text, and a conversation that does not start with the user.
_EMPTY_TURN = {"type": "text", "text": "(empty)"}


class AnthropicModel(HostedModel[AnthropicOptions]):
    _sdk = anthropic
    _client_class = anthropic.AsyncAnthropic
    _env_prefix = "ANTHROPIC"
    _makers_url = "https://api.anthropic.com"
    _path = "/v1/messages"
    _optional_fields = ("format",)

    def _body(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        system, turns = _conversation(request.messages)
        output: dict[str, Any] = {"effort": self._options.effort} if self._options.effort else {}
        if request.schema is not None and "format" not in refused:
            output["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
        return {
            "model": self._model_id,
            "max_tokens": self._options.max_tokens,
            "system": system or None,
            "messages": turns,
            "tools": [_tool(tool) for tool in request.tools] or None,
            "temperature": self._options.temperature,
            "top_p": self._options.top_p,
            "thinking": _thinking(self._options.thinking),
            "output_config": output or None,
        }

    def _read(self, request: Request, response: dict[str, Any]) -> Message:
        blocks, stop_reason = response["content"], response.get("stop_reason") or "end_turn"
        if stop_reason == "model_context_window_exceeded":
            raise ContextOverflowError(f"{self.name}: the reply ran into the end of the context window")
        calls = [
            tool_call(b["id"], b["name"], to_json(b["input"])) for b in blocks if b["type"] == "tool_use"
        ]
        if stop_reason == "max_tokens" and calls and blocks[-1]["type"] == "tool_use":
            # The API closes a cut call's input for us. Left whole, it would run with arguments missing.
            calls[-1]["function"]["arguments"] = calls[-1]["function"]["arguments"].removesuffix("}")
        thinking = [block for block in blocks if block["type"] in ("thinking", "redacted_thinking")]
        usage = response.get("usage") or {}
        return self._reply(
            request,
            text_of(blocks),
            "\n".join(block["thinking"] for block in thinking if block.get("thinking")),
            tool_calls=calls,
            thinking_blocks=thinking,
            usage={
                "input_tokens": sum(token_count(usage.get(key)) for key in _INPUT_COUNTS),
                "output_tokens": token_count(usage.get("output_tokens")),
            },
            finish_reason=_FINISH_REASONS.get(stop_reason, stop_reason),
        )


def _conversation(messages: list[Message]) -> tuple[str, list[dict[str, Any]]]:
    """The system prompt, and turns that alternate between user and assistant."""
    system: list[str] = []
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message["role"] in ("system", "developer") and not turns:
            system.append(text_of(message["content"]))
        elif blocks := _blocks(message):
            role = "assistant" if message["role"] == "assistant" else "user"
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
    if not turns or turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": [_EMPTY_TURN]})
    return "\n\n".join(system).strip(), turns


def _blocks(message: Message) -> list[dict[str, Any]]:
    text = text_of(message["content"])
    parts = [] if isinstance(message["content"], str) else message["content"]
    said = [{"type": "text", "text": text}] if text.strip() else []
    if any(part.get("type") == "image_url" for part in parts):
        said = list(filter(None, map(_block, parts)))
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
        return [result | {"content": said} if said else result]
    if message["role"] != "assistant":
        return said or [_EMPTY_TURN]
    calls = [
        {
            "type": "tool_use",
            "id": call["id"],
            "name": call["function"]["name"],
            "input": json.loads(call["function"]["arguments"]),
        }
        for call in message.get("tool_calls", ())
    ]
    signed = [block for block in message.get("thinking_blocks", ()) if _is_signed(block)]
    return [*signed, *said, *calls] if said or calls else []


def _block(part: dict[str, Any]) -> dict[str, Any] | None:
    if part.get("type") != "image_url":
        return {"type": "text", "text": text} if (text := text_of([part])).strip() else None
    url = part["image_url"]["url"]
    source = {"type": "base64", "media_type": url_data(url)[0], "data": url.partition(",")[2]}
    return {"type": "image", "source": source}


def _is_signed(block: dict[str, Any]) -> bool:
    kind = block.get("type")
    return kind == "redacted_thinking" or (kind == "thinking" and bool(block.get("signature")))


def _tool(tool: ToolSchema) -> dict[str, Any]:
    function = tool["function"]
    return {
        "name": function["name"],
        "description": function.get("description", ""),
        "input_schema": {"type": "object"} | (function.get("parameters") or {}),
    }


def _thinking(setting: str | int | None) -> dict[str, Any] | None:
    if isinstance(setting, int):
        return {"type": "enabled", "budget_tokens": setting}
    # Newer models leave the text of their thinking out unless they are asked for it.
    return {"type": "adaptive", "display": "summarized"} if setting else None
