"""Gemini's `generateContent`, at Google and on Vertex."""

import json
from collections.abc import Set
from typing import Any, ClassVar

from watchgym.core.errors import FatalModelError
from watchgym.core.images import url_data
from watchgym.core.messages import Message, ToolSchema, text_of
from watchgym.models.base import Request
from watchgym.models.connections import GoogleConnection
from watchgym.models.hosted import HostedModel, without_nulls
from watchgym.models.native import Native
from watchgym.models.options import GoogleOptions
from watchgym.models.prices import Tokens, count

# Google's own stand-in for the signature of a call that Gemini did not make.
UNSIGNED = "skip_thought_signature_validator"
MISSING_SIGNATURE = r"missing a \W?thought_signature"

_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
# Each of the many others names a filter.
_FINISH_REASONS = {
    **dict.fromkeys(("STOP", *_BAD_CALLS), "stop"),
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION", "TOO_MANY_TOOL_CALLS"), "length"),
}
_BUDGETS = {"adaptive": -1, "off": 0}
# The API refuses empty text, and a conversation that does not start with the user.
_EMPTY_TURN = {"text": "(empty)"}


class GoogleModel(HostedModel[GoogleOptions]):
    _api = "google"
    _connection = GoogleConnection
    _dispensable: ClassVar = {
        "includeThoughts": r"include_?thoughts|thinking is not (enabled|supported)|not support thinking",
        "responseJsonSchema": r"response_?(json_?)?schema|json mode is not enabled|response mime type",
        "seed": r"\bseed\b",
    }

    @property
    def _path(self) -> str:
        return self._model_id

    def _body(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        options, sampling = self._options, self._sampling(refused)
        system, contents = self._conversation(request.messages)
        thinking = {
            "includeThoughts": None if "includeThoughts" in refused or options.thinking == "off" else True,
            "thinkingLevel": options.effort.upper() if options.effort else None,
            "thinkingBudget": _BUDGETS.get(str(options.thinking), options.thinking),
        }
        config: dict[str, Any] = {
            "temperature": sampling["temperature"],
            "topP": sampling["top_p"],
            "maxOutputTokens": options.max_tokens,
            "seed": None if request.seed is None or "seed" in refused else request.seed % 2**31,
            "thinkingConfig": without_nulls(thinking) or None,
        }
        if request.schema is not None and "responseJsonSchema" not in refused:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
        return {
            "contents": contents,
            "systemInstruction": {"parts": [{"text": system}]} if system else None,
            "tools": [{"functionDeclarations": list(map(_tool, request.tools))}] if request.tools else None,
            "generationConfig": without_nulls(config),
        }

    def _conversation(self, messages: list[Message]) -> tuple[str, list[dict[str, Any]]]:
        """The system prompt and the turns. All the results of one turn's calls make one turn, and alone."""
        system: list[str] = []
        contents: list[dict[str, Any]] = []
        calls: dict[str, dict[str, Any]] = {}  # the last turn's, by our ids
        last_role = None
        for message in messages:
            role = message["role"]
            if role in ("system", "developer") and not contents:
                system.append(text_of(message["content"]))
            elif role == "tool":
                call = calls.get(message["tool_call_id"], {"name": "unknown"})
                result: dict[str, Any] = {key: call[key] for key in ("id", "name") if key in call}
                result["response"] = {"output": text_of(message["content"])}
                if last_role != "tool":
                    contents.append({"role": "user", "parts": []})
                contents[-1]["parts"].append({"functionResponse": result})
            elif role != "assistant":
                contents.append({"role": "user", "parts": _parts(message["content"]) or [_EMPTY_TURN]})
            elif parts := self._model_parts(message):
                contents.append({"role": "model", "parts": parts})
                ids = [call["id"] for call in message.get("tool_calls", ())]
                calls = dict(zip(ids, _calls_in(parts), strict=True))
            last_role = role
        if not contents or contents[0]["role"] != "user":
            contents.insert(0, {"role": "user", "parts": [_EMPTY_TURN]})
        return "\n\n".join(system).strip(), contents

    def _model_parts(self, message: Message) -> list[dict[str, Any]]:
        functions = [call["function"] for call in message.get("tool_calls", ())]
        turn: Native | None = message.get("native")
        signature = UNSIGNED
        if turn and self._keeps_reasoning(turn):
            if turn.same_action and len(_calls_in(turn.sent)) == len(functions):
                return list(turn.sent)
            signatures = (part.get("thoughtSignature") for part in turn.sent if "functionCall" in part)
            signature = next(signatures, None) or UNSIGNED
        calls: list[dict[str, Any]] = [
            {"functionCall": {"name": each["name"], "args": json.loads(each["arguments"])}}
            for each in functions
        ]
        if calls:
            calls[0]["thoughtSignature"] = signature
        return [*_parts(message["content"]), *calls]

    def _read(self, request: Request, response: dict[str, Any]) -> Message:
        is_blocked = (response.get("promptFeedback") or {}).get("blockReason")
        candidate = {} if is_blocked else response["candidates"][0]
        reason = candidate.get("finishReason", "SAFETY" if is_blocked else "STOP")
        if reason == "PUP_LIMITED_DISABLED":
            raise FatalModelError(
                f"{self.name}: the account is limited: {candidate.get('finishMessage', reason)}"
            )
        if reason in ("MISSING_THOUGHT_SIGNATURE", "MALFORMED_RESPONSE"):
            raise ValueError("the request was not answered")
        usage = response.get("usageMetadata")
        tokens = Tokens(
            count(usage, "promptTokenCount"),
            count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount"),
            count(usage, "cachedContentTokenCount"),
            reasoned=count(usage, "thoughtsTokenCount"),
        )
        parts = (candidate.get("content") or {}).get("parts") or []
        given = {
            "role": "model",
            "parts": parts,
            "finish_reason": _FINISH_REASONS.get(reason, "content_filter"),
        }
        if reason in _BAD_CALLS and not _calls_in(parts):
            # The API holds back the call. Without one, the turn would be taken for an answer.
            given["tool_calls"] = [{"function": {"arguments": candidate.get("finishMessage", reason)}}]
        return self._answer(request, given, parts, tokens)


def _calls_in(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [part["functionCall"] for part in parts if "functionCall" in part]


def _parts(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    if isinstance(content, str):
        return [{"text": content}] if content else []
    parts: list[dict[str, Any]] = []
    for part in content:
        if part.get("type") == "image_url":
            url = part["image_url"]["url"]
            parts.append({"inlineData": {"mimeType": url_data(url)[0], "data": url.partition(",")[2]}})
        elif text := text_of([part]):
            parts.append({"text": text})
    return parts


def _tool(tool: ToolSchema) -> dict[str, Any]:
    function = tool["function"]
    return {
        "name": function["name"],
        "description": function.get("description", ""),
        # `parameters` takes only a subset of OpenAPI's schemas.
        "parametersJsonSchema": {"type": "object"} | (function.get("parameters") or {}),
    }
