"""The Chat Completions API, as OpenAI, vLLM, Ollama, llama.cpp, OpenRouter and many others speak it."""

import logging
import re
from collections.abc import Iterable, Set
from typing import Any, ClassVar

from watchgym.core.errors import ContextOverflowError, FatalModelError, ModelError
from watchgym.core.formats import split_reasoning
from watchgym.core.messages import Message, text_of
from watchgym.models.base import Request, is_json
from watchgym.models.connections import OpenAIConnection
from watchgym.models.google import MISSING_SIGNATURE, UNSIGNED
from watchgym.models.hosted import HostedModel
from watchgym.models.native import Native
from watchgym.models.options import OpenAIOptions
from watchgym.models.prices import Tokens, count

# Servers differ in which of the two they write, and each may ignore the other in a history.
_REASONING_FIELDS = ("reasoning", "reasoning_content")
_ALL_REASONING = (*_REASONING_FIELDS, "reasoning_details")
_WANTS_REASONING = r"reasoning_content\W.*(must be passed back|is missing)|missing \W?reasoning_content"
# Finish reasons of a server that failed after it had sent its status.
_FAILURES = ("error", "abort", "network_error", "insufficient_system_resource")

_WORD = re.compile(r"[^\W_]+")
# A count below any real window is a server's placeholder, not a sign of a cut.
_SMALLEST_WINDOW = 500
_FEWEST_TOKENS_PER_WORD = 0.75

_log = logging.getLogger("watchgym")


class ChatCompletionsModel(HostedModel[OpenAIOptions]):
    _api = "chat"
    _path = "/chat/completions"
    _connection = OpenAIConnection
    _dispensable: ClassVar = {
        **{
            field: rf"\b{field}\b" for field in ("seed", "response_format", "max_tokens", "reasoning_details")
        },
        **{field: rf"(?s)\A(?!.*({_WANTS_REASONING})).*\b{field}\b" for field in _REASONING_FIELDS},
        "calls as text": r"\btool(_calls?|_call_id)?\b",
        # These are turns by another model, or a script's.
        "calls without reasoning_content": _WANTS_REASONING,
        "calls without a signature": MISSING_SIGNATURE,
    }

    @property
    def gives_tokens(self) -> bool:
        return self._options.token_ids

    def _body(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        # Only OpenAI's newer models insist on the second name, and several other servers ignore it.
        cap = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body = {
            "model": self._model_id,
            "messages": [self._outgoing(message, refused) for message in request.messages],
            "tools": request.tools or None,
            **self._sampling(refused),
            cap: self._options.max_tokens,
            "reasoning_effort": self._options.effort,
            "seed": request.seed,
            **dict.fromkeys(("return_token_ids", "logprobs"), self.gives_tokens or None),
        }
        if request.schema is not None:
            body["response_format"] = {"type": "json_schema", "json_schema": json_format(request.schema)}
        return {key: value for key, value in body.items() if key not in refused}

    def _outgoing(self, message: Message, refused: Set[str]) -> Message:
        if message["role"] != "assistant":
            return message
        sent = {key: value for key, value in message.items() if key != "native"}
        if "reasoning" in message:
            sent |= dict.fromkeys(_REASONING_FIELDS, message["reasoning"])
        if turn := message.get("native"):
            sent = self._own_turn(turn, sent, refused)
        if calls := sent.get("tool_calls"):
            if "calls without reasoning_content" in refused:
                sent.setdefault("reasoning_content", "")
            if "calls without a signature" in refused:
                unsigned = {"extra_content": {"google": {"thought_signature": UNSIGNED}}}
                sent["tool_calls"] = [unsigned | calls[0], *calls[1:]]
        return {key: value for key, value in sent.items() if key not in refused}

    def _own_turn(self, turn: Native, view: Message, refused: Set[str]) -> Message:
        """What the server sent, with our view only in place of what was changed or cannot go back."""
        sent = {key: value for key, value in turn.sent.items() if value not in (None, [])}
        is_legacy = sent.pop("function_call", None) is not None
        made, calls = sent.pop("tool_calls", []), view.get("tool_calls", [])
        if not self._keeps_reasoning(turn):
            sent = {key: value for key, value in sent.items() if key not in _ALL_REASONING}
        text = sent.get("content", "")
        has_control_tokens = "<|" in str(text)  # which templates refuse in a message's text
        # A server without a parser leaves calls in the text, and its template may have no other place.
        calls_are_text = calls and not made and not is_legacy and isinstance(text, str)
        if calls_are_text and turn.same_action and not has_control_tokens and "calls as text" not in refused:
            if not self._keeps_reasoning(turn):
                text = split_reasoning(text, self._options.reasoning_tags)[1]
            return sent | {"role": "assistant", "content": text}
        if calls_are_text or has_control_tokens or not turn.same_action or not self._keeps_reasoning(turn):
            has_reasoning = sent.keys() & _ALL_REASONING
            sent |= {key: value for key, value in view.items() if key == "content" or not has_reasoning}
        sent["role"] = "assistant"
        sent.setdefault("content", turn.sent.get("content") if made else "")
        if len(made) == len(calls):
            calls = [_own_call(*pair, turn.same_action) for pair in zip(made, calls, strict=True)]
        return sent | {"tool_calls": calls} if calls else sent

    def _read(self, request: Request, response: dict[str, Any]) -> Message:
        choice = response["choices"][0]
        message = choice["message"]
        if choice.get("error") or choice.get("finish_reason") in _FAILURES or not message:
            raise ValueError("the provider failed after the response had begun")
        usage = response.get("usage")
        tokens = Tokens(
            count(usage, "prompt_tokens"),
            # xAI and Gemini leave reasoning out of the completion's count, but not out of the total.
            max(
                count(usage, "completion_tokens"),
                count(usage, "total_tokens") - count(usage, "prompt_tokens"),
            ),
            count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),
            count(usage, "prompt_tokens_details", "cache_write_tokens"),
            count(usage, "completion_tokens_details", "reasoning_tokens"),
            response.get("service_tier"),
        )
        if not self.is_priced and "provider" not in response:  # a router's counts vary with its route
            self._check_prompt_was_read(
                request, tokens.read, response.get("system_fingerprint") == "fp_ollama"
            )
        given = {**message, "role": "assistant", "finish_reason": choice.get("finish_reason")}
        if choice.get("native_finish_reason") == "refusal":
            given["finish_reason"] = "content_filter"
        reply = self._answer(request, given, message, tokens)
        if self.gives_tokens:
            reply["tokens"] = self._tokens(response)
        if self._endpoint.host == "openrouter.ai" and isinstance(
            cost := (usage or {}).get("cost"), int | float
        ):
            reply["usage"]["cost"] = cost  # its price depends on the route that it took
        return reply

    def _tokens(self, response: dict[str, Any]) -> dict[str, Any]:
        """vLLM's fields. Encoding the text ourselves would give ids that the model never saw."""
        choice = response["choices"][0]
        prompt, reply = response.get("prompt_token_ids"), choice.get("token_ids")
        logprobs = [entry["logprob"] for entry in (choice.get("logprobs") or {}).get("content") or ()]
        if not prompt or not reply:
            raise FatalModelError(f"{self.name}: the server ignores `return_token_ids`, which vLLM answers")
        if len(logprobs) != len(reply):
            raise ModelError(
                f"{self.name}: the server gave {len(logprobs)} log-probabilities for {len(reply)} tokens"
            )
        return {"prompt": prompt, "reply": reply, "logprobs": logprobs}

    def _check_prompt_was_read(self, request: Request, read: int, is_ollama: bool) -> None:
        """Ollama answers a prompt that is too long after dropping part of it, and only its count tells."""
        if read < _SMALLEST_WINDOW:
            return
        fewest = _fewest_tokens(request.messages, is_ollama)
        own = [place for place, each in enumerate(request.messages) if "native" in each]
        if own and (last := request.messages[own[-1]]["native"]).same_prefix and last.read != read:
            # The prompt has only grown since then, except that a template may drop earlier reasoning.
            earlier = (request.messages[place] for place in own[:-1])
            reasoning = sum(each["native"].written for each in earlier if "reasoning" in each)
            added = _fewest_tokens(request.messages[own[-1] :], is_ollama)
            fewest = max(fewest, last.read - reasoning + added)
        if read < fewest:
            problem = (
                f"{self.name}: the server read {read:,} tokens of a prompt of at least {fewest:,}, so it"
                " dropped part of it; raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            )
            _log.warning("%s", problem)
            raise ContextOverflowError(problem)


def json_format(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema for the reply, as both of OpenAI's APIs take it."""
    return {"name": "reply", "schema": schema, "strict": _is_closed(schema)}


def _is_closed(schema: Any) -> bool:
    """OpenAI refuses `strict` if any object in the schema is open, or has optional properties."""
    if isinstance(schema, dict) and schema.get("type") == "object":
        is_whole = set(schema.get("required", ())) == set(schema.get("properties", ()))
        if schema.get("additionalProperties") is not False or not is_whole:
            return False
    parts = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return all(map(_is_closed, parts))


def _own_call(made: Any, call: dict[str, Any], is_same: bool) -> dict[str, Any]:
    """Servers refuse a history with a call of their own that has no id, or arguments that are not JSON."""
    if not isinstance(made, dict):
        return call
    function = made.get("function")
    if is_same and isinstance(function, dict) and function.get("name") == call["function"]["name"]:
        arguments = function.get("arguments")
        if isinstance(arguments, str) and is_json(arguments) and arguments.lstrip().startswith("{"):
            return made | call | {"function": function}
    return made | call


def _fewest_tokens(messages: Iterable[Message], is_ollama: bool) -> int:
    """Ollama's models take a token or more for each word, and for each message. Others get some slack."""
    words = turns = 0
    for message in messages:
        calls = [call["function"]["arguments"] for call in message.get("tool_calls", ())]
        words += len(_WORD.findall(" ".join([text_of(message["content"]), *calls])))
        turns += 1
    return words + turns if is_ollama else int(words * _FEWEST_TOKENS_PER_WORD)
