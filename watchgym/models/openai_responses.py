"""OpenAI's Responses API, used without state: nothing is stored there, and each request has the history."""

from collections.abc import Set
from typing import Any, ClassVar

from watchgym.core.messages import Message, ToolSchema, text_of
from watchgym.models.base import Request
from watchgym.models.connections import OpenAIConnection
from watchgym.models.hosted import HostedModel, without_nulls
from watchgym.models.native import Native
from watchgym.models.openai_chat import json_format
from watchgym.models.options import OpenAIOptions
from watchgym.models.prices import Tokens, count


class ResponsesModel(HostedModel[OpenAIOptions]):
    _api = "responses"
    _path = "/responses"
    _connection = OpenAIConnection
    # Models that do not reason refuse the first two. So does an organisation that is not verified, the first.
    _dispensable: ClassVar = {
        "reasoning.summary": r"reasoning\.(summary|effort)|reasoning summaries|parameter\W+reasoning\b",
        "include": r"encrypted content is not supported|reasoning\.encrypted_content",
        "text.format": r"text\.format|response_format",
    }

    def _body(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        summary = None if "reasoning.summary" in refused else "auto"
        body = {
            "model": self._model_id,
            "input": [item for message in request.messages for item in self._items(message)],
            "tools": [_tool(tool) for tool in request.tools] or None,
            "store": False,
            "include": None if "include" in refused else ["reasoning.encrypted_content"],
            "reasoning": without_nulls({"effort": self._options.effort, "summary": summary}) or None,
            "max_output_tokens": self._options.max_tokens,
            **self._sampling(refused),
        }
        if request.schema is not None and "text.format" not in refused:
            body["text"] = {"format": {"type": "json_schema", **json_format(request.schema)}}
        return body

    def _items(self, message: Message) -> list[dict[str, Any]]:
        content = message["content"]
        if message["role"] == "tool":
            result = {"call_id": message["tool_call_id"], "output": _content(content)}
            return [{"type": "function_call_output", **result}]
        if message["role"] != "assistant":
            return [{"role": message["role"], "content": _content(content)}]
        calls = message.get("tool_calls", ())
        if "native" in message and self._can_go_back(message["native"], len(calls)):
            return list(message["native"].sent)
        # Without their ids, which would oblige us to send the reasoning that they came with.
        items = [{"type": "function_call", "call_id": call["id"], **call["function"]} for call in calls]
        return [{"role": "assistant", "content": text}, *items] if (text := text_of(content)) else items

    def _can_go_back(self, turn: Native, calls: int) -> bool:
        """A reasoning item must carry its own content, and be followed by what it led to."""
        kinds = [item["type"] for item in turn.sent]
        reasoning = [item for item in turn.sent if item["type"] == "reasoning"]
        return (
            turn.same_action
            and self._keeps_reasoning(turn)
            and kinds.count("function_call") == calls
            and kinds[-1:] != ["reasoning"]
            and all(item.get("encrypted_content") or item.get("content") for item in reasoning)
        )

    def _read(self, request: Request, response: dict[str, Any]) -> Message:
        items = response["output"]
        is_over = response.get("status", "completed") in ("completed", "incomplete")
        if not is_over or not isinstance(items, list) or not all("type" in item for item in items):
            raise ValueError("the response failed, or has not finished")
        usage = response.get("usage")
        tokens = Tokens(
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            count(usage, "input_tokens_details", "cached_tokens"),
            count(usage, "input_tokens_details", "cache_write_tokens"),
            count(usage, "output_tokens_details", "reasoning_tokens"),
            response.get("service_tier"),
        )
        return self._answer(request, response, items, tokens)


def _content(content: str | list[dict[str, Any]]) -> str | list[dict[str, Any]]:
    if isinstance(content, str):
        return content
    return [
        {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
        if part.get("type") == "image_url"
        else {"type": "input_text", "text": text_of([part])}
        for part in content
    ]


def _tool(tool: ToolSchema) -> dict[str, Any]:
    # This API's default is strict, which would make every optional parameter required.
    return {"type": "function", "strict": False, "parameters": None, **tool["function"]}
