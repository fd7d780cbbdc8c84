"""The Chat Completions API, as OpenAI, vLLM, Ollama, llama.cpp and OpenRouter speak it."""

import logging
import re
from collections.abc import Set
from typing import Any

import openai

from watchgym.core.errors import ContextOverflowError, FatalModelError, ModelError
from watchgym.core.messages import Message, text_of, to_json, tool_call
from watchgym.models.base import Request
from watchgym.models.hosted import HostedModel, token_count
from watchgym.models.options import OpenAIOptions

# Servers differ in which of the two they write, and each may ignore the other in a history.
_REASONING_FIELDS = ("reasoning", "reasoning_content")
_WORD = re.compile(r"[^\W_]+")
# A count below any real window is a server's placeholder, not a sign of a cut.
_SMALLEST_WINDOW = 500
_FEWEST_TOKENS_PER_WORD = 0.75

_log = logging.getLogger("watchgym")


class OpenAIModel(HostedModel[OpenAIOptions]):
    _sdk = openai
    _client_class = openai.AsyncOpenAI
    _env_prefix = "OPENAI"
    _makers_url = "https://api.openai.com/v1"
    _path = "/chat/completions"
    _optional_fields = ("seed", "response_format", "max_tokens", "reasoning_details", *_REASONING_FIELDS)

    @property
    def gives_tokens(self) -> bool:
        return self._options.token_ids

    def _body(self, request: Request, refused: Set[str]) -> dict[str, Any]:
        # Only OpenAI's newer models insist on the second name, and several other servers ignore it.
        cap = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body = {
            "model": self._model_id,
            "messages": [_outgoing(message, refused) for message in request.messages],
            "tools": request.tools or None,
            "temperature": self._options.temperature,
            "top_p": self._options.top_p,
            cap: self._options.max_tokens,
            "reasoning_effort": self._options.effort,
            "seed": request.seed,
            "response_format": None if request.schema is None else _response_format(request.schema),
            **dict.fromkeys(("return_token_ids", "logprobs"), self.gives_tokens or None),
        }
        return {key: value for key, value in body.items() if value is not None and key not in refused}

    def _read(self, request: Request, response: dict[str, Any]) -> Message:
        choice = response["choices"][0]
        message = choice["message"]
        if choice.get("error") or choice.get("finish_reason") == "error" or not message:
            raise ValueError("the provider failed after the response had begun")
        usage = response.get("usage") or {}
        input_tokens = token_count(usage.get("prompt_tokens"))
        self._check_prompt_was_read(request, input_tokens)
        content = message.get("content") or message.get("refusal") or ""
        stated = [message[field] for field in _REASONING_FIELDS if isinstance(message.get(field), str)]
        if isinstance(content, list):
            stated += [text_of(part["thinking"]) for part in content if part.get("type") == "thinking"]
        return self._reply(
            request,
            text_of(content),
            "\n".join(dict.fromkeys(filter(None, stated))),
            tool_calls=[_incoming_call(call) for call in message.get("tool_calls") or ()],
            thinking_blocks=message.get("reasoning_details"),
            usage={
                "input_tokens": input_tokens,
                "output_tokens": token_count(usage.get("completion_tokens")),
            },
            finish_reason=choice.get("finish_reason") or "stop",
            tokens=self._tokens(response) if self.gives_tokens else None,
        )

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

    def _check_prompt_was_read(self, request: Request, input_tokens: int) -> None:
        """Ollama answers a prompt that is too long after dropping part of it, and only its count tells."""
        if input_tokens < _SMALLEST_WINDOW:
            return
        words = sum(len(_WORD.findall(text_of(message["content"]))) for message in request.messages)
        if input_tokens < words * _FEWEST_TOKENS_PER_WORD:
            problem = (
                f"{self.name}: the server read {input_tokens:,} tokens of a prompt of {words:,} words, so it"
                " dropped part of it; raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            )
            _log.warning("%s", problem)
            raise ContextOverflowError(problem)


def _outgoing(message: Message, refused: Set[str]) -> Message:
    sent = {key: value for key, value in message.items() if key != "thinking_blocks"}
    if "reasoning" in message:
        sent |= dict.fromkeys(_REASONING_FIELDS, message["reasoning"])
    # OpenRouter's form of signed reasoning.
    blocks = [b for b in message.get("thinking_blocks", ()) if b.get("type", "").startswith("reasoning.")]
    if blocks:
        sent["reasoning_details"] = blocks
    return {key: value for key, value in sent.items() if key not in refused}


def _incoming_call(call: dict[str, Any]) -> dict[str, Any]:
    function = call.get("function") or {}
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else to_json(arguments)
    return tool_call(str(call.get("id") or ""), function.get("name") or "", arguments)


def _response_format(schema: dict[str, Any]) -> dict[str, Any]:
    # OpenAI refuses `strict` for a schema that is open, or has optional properties.
    closed = schema.get("additionalProperties") is False
    strict = closed and set(schema.get("required", ())) == set(schema.get("properties", ()))
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, "strict": strict}}
