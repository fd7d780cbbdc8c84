"""Anthropic's Messages API, at Anthropic and on Bedrock, Vertex and Azure."""

import json
from collections.abc import Set
from typing import Any, ClassVar

import anthropic

from watchgym.core.errors import ContextOverflowError
from watchgym.core.images import url_data
from watchgym.core.messages import Message, ToolSchema, text_of, to_json
from watchgym.models.base import Request
from watchgym.models.connections import AnthropicConnection
from watchgym.models.hosted import HostedModel
from watchgym.models.native import Native
from watchgym.models.options import AnthropicOptions
from watchgym.models.prices import Tokens, count

# The API needs a cap, and thinking counts towards it. The second is for older models that refuse the first.
_DEFAULT_CAP, _SMALL_CAP = 32_000, 8192
_THINKING_TYPES = ("thinking", "redacted_thinking")
# The API refuses empty text, and a conversation that does not start with the user.
_EMPTY_TURN = {"type": "text", "text": "(empty)"}


class AnthropicModel(HostedModel[AnthropicOptions]):
    _api = "anthropic"
    _path = "/v1/messages"
    _connection = AnthropicConnection
    _dispensable: ClassVar = {
        "format": r"\bformat\b",
        "cache_control": r"\bcache_control\b",
        "adaptive thinking": r"\badaptive\b",
        f"max_tokens={_DEFAULT_CAP}": r"\bmax_tokens\b",
    }

    def _body(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        options = self._options
        system, turns = self._conversation(request.messages)
        output: dict[str, Any] = {"effort": options.effort} if options.effort else {}
        if request.schema is not None and "format" not in refused:
            output["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
        cap = _SMALL_CAP if f"max_tokens={_DEFAULT_CAP}" in refused else _DEFAULT_CAP
        if isinstance(options.thinking, int):
            cap = max(cap, options.thinking + _SMALL_CAP)
        # A write to the cache costs extra, and a question for JSON, as to a judge, has no next turn.
        caches = options.prompt_caching and "cache_control" not in refused and request.schema is None
        return {
            "model": self._model_id,
            "max_tokens": options.max_tokens or cap,
            "system": system or None,
            "messages": turns,
            "tools": [_tool(tool) for tool in request.tools] or None,
            "thinking": self._thinking(refused),
            "output_config": output or None,
            "cache_control": {"type": "ephemeral"} if caches else None,
        }

    def _thinking(self, refused: Set[str]) -> dict[str, Any] | None:
        setting = self._options.thinking
        if setting == "off":
            return {"type": "disabled"}
        if setting is None and "adaptive thinking" in refused:
            return None
        # Newer models leave the text of their thinking out unless they are asked for it.
        if isinstance(setting, int):
            return {"type": "enabled", "budget_tokens": setting, "display": "summarized"}
        return {"type": "adaptive", "display": "summarized"}

    def _conversation(self, messages: list[Message]) -> tuple[str, list[dict[str, Any]]]:
        """The system prompt, and turns that alternate between user and assistant."""
        system: list[str] = []
        turns: list[dict[str, Any]] = []
        for message in messages:
            if message["role"] in ("system", "developer") and not turns:
                system.append(text_of(message["content"]))
                continue
            blocks = _blocks(message)
            if blocks and "native" in message:
                blocks = self._own_blocks(message["native"], blocks)
            role = "assistant" if message["role"] == "assistant" else "user"
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            elif blocks:
                turns.append({"role": role, "content": blocks})
        if not turns or turns[0]["role"] != "user":
            turns.insert(0, {"role": "user", "content": [_EMPTY_TURN]})
        return "\n\n".join(system).strip(), turns

    def _own_blocks(self, turn: Native, view: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A thinking block's signature covers all that comes before it, so it goes back only if that does."""
        blocks = [block for block in turn.sent if block["type"] != "text" or block["text"].strip()]
        thinking = [block for block in blocks if block["type"] in _THINKING_TYPES]
        others = [block for block in blocks if block["type"] not in _THINKING_TYPES]
        is_signed = turn.same_prefix and self._keeps_reasoning(turn)
        # Reasoning and calls may also have come as text, from a server that only imitates this API.
        has_calls = any(block["type"] == "tool_use" for block in others)
        is_raw = has_calls != any(block["type"] == "tool_use" for block in view)
        if turn.same_action and not is_raw and (is_signed or thinking):
            return blocks if is_signed else others
        return [*thinking, *view] if is_signed and blocks[: len(thinking)] == thinking else view

    def _read(self, request: Request, response: dict[str, Any]) -> Message:
        blocks, stop_reason = response["content"], response.get("stop_reason") or "end_turn"
        if not isinstance(blocks, list) or not all("type" in block for block in blocks):
            raise ValueError("the content is not a list of blocks")
        if stop_reason == "model_context_window_exceeded":
            raise ContextOverflowError(f"{self.name}: the reply ran into the end of the context window")
        usage = response.get("usage")
        cached, writes = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        tokens = Tokens(
            count(usage, "input_tokens") + cached + writes,
            count(usage, "output_tokens"),
            cached,
            writes,
            count(usage, "output_tokens_details", "thinking_tokens"),
        )
        given: Message = {
            "type": "message",
            "role": "assistant",
            "content": list(blocks),
            "stop_reason": stop_reason,
        }
        if stop_reason == "max_tokens" and blocks and blocks[-1]["type"] == "tool_use":
            # The API closes a cut call's input for us. Left whole, it would look fit to run.
            given["content"][-1] = blocks[-1] | {"input": to_json(blocks[-1]["input"]).removesuffix("}")}
        return self._answer(request, given, blocks, tokens)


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
    return [*said, *calls]


def _block(part: dict[str, Any]) -> dict[str, Any] | None:
    if part.get("type") != "image_url":
        return {"type": "text", "text": text} if (text := text_of([part])).strip() else None
    url = part["image_url"]["url"]
    source = {"type": "base64", "media_type": url_data(url)[0], "data": url.partition(",")[2]}
    return {"type": "image", "source": source}


def _tool(tool: ToolSchema) -> dict[str, Any]:
    function = tool["function"]
    return {
        "name": function["name"],
        "description": function.get("description", ""),
        "input_schema": {"type": "object"} | (function.get("parameters") or {}),
    }
