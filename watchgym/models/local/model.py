"""A chat model over a transformers checkpoint."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from watchgym.core.actions import parse_action
from watchgym.core.errors import ContextOverflowError, ModelError
from watchgym.core.messages import Message, ToolSchema
from watchgym.models.base import Model, Request
from watchgym.models.local.engine import Engine
from watchgym.models.local.grammar import calls_grammar, schema_grammar
from watchgym.models.local.pointer import PointerNetwork
from watchgym.models.local.prompt import Prompter
from watchgym.models.local.weights import Checkpoint, load_checkpoint
from watchgym.models.local.writer import CALL_TAG, Constraint, Sampling, Writer
from watchgym.models.options import LocalOptions

# For checkpoints that suggest none. Greedy decoding would make every seed play the same episode.
_DEFAULT_TEMPERATURE = 0.7


class LocalModel(Model[LocalOptions]):
    def __init__(self, name: str, options: LocalOptions, checkpoint: Checkpoint | None = None) -> None:
        checkpoint = self.checkpoint = checkpoint or load_checkpoint(name.partition("/")[2], options)
        self.prompter = Prompter(
            checkpoint.tokenizer, checkpoint.vocabulary, options.template_options, checkpoint.processor
        )
        super().__init__(name, options, checkpoint.version)

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalModel, (f"hf/{self._model_id}", self._options)  # without the weights

    def write_together(
        self, engine: Engine, asks: Sequence[tuple[list[Message], list[ToolSchema], int, Mapping[str, Any]]]
    ) -> list[tuple[Message, Writer] | BaseException]:
        """Answer each `(messages, tools, seed, observation)` in this thread, with the tokens or the error."""
        begun: list[tuple[Request, Writer] | ModelError] = []
        for messages, tools, seed, observation in asks:
            history = self._history(messages, observation)
            try:
                begun.append((request := Request(history, tools, seed, None), self._writer(request)))
            except ModelError as error:
                begun.append(error)
        writers = [each[1] for each in begun if isinstance(each, tuple)]
        errors = iter(engine.run(writers, self._options.batch_size))
        return [
            next(errors) or (self._written(*each), each[1]) if isinstance(each, tuple) else each
            for each in begun
        ]

    @property
    def _sees_images(self) -> bool:
        return self._options.images and self.checkpoint.processor is not None

    async def _complete(self, request: Request) -> Message:
        writer = self._writer(request)
        await asyncio.wrap_future(self.checkpoint.engine.submit(writer, self._options.batch_size))
        return self._written(request, writer)

    def _writer(self, request: Request) -> Writer:
        options, checkpoint = self._options, self.checkpoint
        prompt, pictures = self.prompter.encode(request.messages, request.tools)
        if checkpoint.window and len(prompt) + options.max_tokens > checkpoint.window:
            raise ContextOverflowError(
                f"{self.name}: a prompt of {len(prompt):,} tokens plus max_tokens={options.max_tokens}"
                f" does not fit the window of {checkpoint.window:,}"
            )
        return Writer(
            checkpoint.vocabulary,
            prompt,
            options.max_tokens,
            self._sampling(request.seed),
            self._constraint(request),
            options.reasoning_tags,
            pictures,
        )

    def _written(self, request: Request, writer: Writer) -> Message:
        usage = {"input_tokens": len(writer.prompt), "output_tokens": len(writer.tokens)}
        reply = self._reply(request, writer.text(), usage=usage, finish_reason=writer.finish_reason)
        if request.schema is None:
            turn = sum(message["role"] == "assistant" for message in request.messages)
            reply = parse_action(reply, turn, tags=()).message
        if "tool_calls" in reply and writer.finish_reason == "stop":
            reply["finish_reason"] = "tool_calls"
        return reply

    def _sampling(self, seed: int | None) -> Sampling:
        options, suggested = self._options, self.checkpoint.network.generation_config
        temperature, top_p, top_k = (
            (suggested.temperature or 1.0, suggested.top_p, suggested.top_k)
            if suggested.do_sample
            else (_DEFAULT_TEMPERATURE, None, None)
        )
        return Sampling(
            temperature if options.temperature is None else options.temperature,
            options.top_p or top_p or 1.0,
            top_k if options.top_k is None else options.top_k,
            secrets.randbits(63) if seed is None else int(seed) % 2**63,
        )

    def _constraint(self, request: Request) -> Constraint | None:
        required = self._options.tool_choice == "required"
        if isinstance(self.checkpoint.network, PointerNetwork):
            return None  # a grammar would spell out the points, which it knows only as whole tokens
        if request.schema is not None and self._options.constrain:
            return Constraint(schema_grammar(request.schema), opening="", required=True)
        if request.schema is None and request.tools and (self._options.constrain or required):
            native = self.prompter.native_tools
            return Constraint(calls_grammar(request.tools, not native), CALL_TAG, required, repeats=native)
        return None
