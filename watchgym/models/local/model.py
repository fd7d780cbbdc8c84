"""A chat model over a transformers checkpoint."""

import asyncio
import secrets
from typing import Any

from watchgym.core.actions import parse_action
from watchgym.core.errors import ContextOverflowError
from watchgym.core.messages import Message
from watchgym.models.base import Model, Request
from watchgym.models.local.grammar import calls_grammar, schema_grammar
from watchgym.models.local.prompt import Prompter
from watchgym.models.local.weights import load_checkpoint
from watchgym.models.local.writer import CALL_TAG, Constraint, Sampling, Writer
from watchgym.models.options import LocalOptions

# For checkpoints that suggest none. Greedy decoding would make every seed play the same episode.
_DEFAULT_TEMPERATURE = 0.7


class LocalModel(Model[LocalOptions]):
    def __init__(self, name: str, options: LocalOptions) -> None:
        checkpoint = self._checkpoint = load_checkpoint(name.partition("/")[2], options)
        self._prompter = Prompter(checkpoint.tokenizer, checkpoint.vocabulary, options.template_options)
        super().__init__(name, options, checkpoint.version)

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalModel, (f"hf/{self._model_id}", self._options)  # without the weights

    async def _complete(self, request: Request) -> Message:
        options, checkpoint = self._options, self._checkpoint
        prompt = self._prompter.encode(request.messages, request.tools)
        if checkpoint.window and len(prompt) + options.max_tokens > checkpoint.window:
            raise ContextOverflowError(
                f"{self.name}: a prompt of {len(prompt):,} tokens plus max_tokens={options.max_tokens}"
                f" does not fit the window of {checkpoint.window:,}"
            )
        writer = Writer(
            checkpoint.vocabulary,
            prompt,
            options.max_tokens,
            self._sampling(request.seed),
            self._constraint(request),
            options.reasoning_tags,
        )
        await asyncio.wrap_future(checkpoint.engine.submit(writer, options.batch_size))

        usage = {"input_tokens": len(prompt), "output_tokens": len(writer.tokens)}
        reply = self._reply(request, writer.text(), usage=usage, finish_reason=writer.finish_reason)
        if request.schema is None:
            turn = sum(message["role"] == "assistant" for message in request.messages)
            reply = parse_action(reply, turn, tags=()).message
        if "tool_calls" in reply and writer.finish_reason == "stop":
            reply["finish_reason"] = "tool_calls"
        return reply

    def _sampling(self, seed: int | None) -> Sampling:
        options, suggested = self._options, self._checkpoint.network.generation_config
        temperature, top_p, top_k = (
            (suggested.temperature or 1.0, suggested.top_p, suggested.top_k)
            if suggested.do_sample
            else (_DEFAULT_TEMPERATURE, None, None)
        )
        return Sampling(
            temperature if options.temperature is None else options.temperature,
            options.top_p or top_p or 1.0,
            options.top_k or top_k,
            secrets.randbits(63) if seed is None else int(seed) % 2**63,
        )

    def _constraint(self, request: Request) -> Constraint | None:
        required = self._options.tool_choice == "required"
        if request.schema is not None and self._options.constrain:
            return Constraint(schema_grammar(request.schema), opening="", required=True)
        if request.schema is None and request.tools and (self._options.constrain or required):
            native = self._prompter.native_tools
            return Constraint(calls_grammar(request.tools, not native), CALL_TAG, required, repeats=native)
        return None
