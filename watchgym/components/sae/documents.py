"""Cut texts and conversations into the windows of tokens that a model reads."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from watchgym.core.messages import Message, ToolSchema, text_of, valid_text
from watchgym.core.transcript import Transcript
from watchgym.models.history import clean_history
from watchgym.models.local.prompt import Prompter
from watchgym.models.local.weights import Checkpoint

_Marked = tuple[list[int], list[bool]]  # tokens, and whether the agent wrote each


class Window(NamedTuple):
    tokens: list[int]
    text: slice  # without the tokens round it, since the first place holds a huge vector that says nothing
    written: list[bool]  # for each token of the text, whether the agent wrote it


class Windower:
    def __init__(self, tokenizer: Any, network: Any, context: int) -> None:
        self._tokenizer, self._network, self._context = tokenizer, network, context
        framed = tokenizer("a", return_special_tokens_mask=True)
        tokens, special = framed["input_ids"], framed["special_tokens_mask"]
        start = special.index(0) if 0 in special else len(special)
        self._opening = tokens[:start]
        self._closing = [token for token, added in zip(tokens[start:], special[start:], strict=True) if added]
        if not any(special):
            starts = (tokenizer.bos_token_id, tokenizer.eos_token_id)
            self._opening = [token for token in starts if token is not None][:1]

    def windows(self, document: str | Transcript) -> Iterator[Window]:
        if isinstance(document, str):
            tokens = self._encode(document)
            yield from self._cut(self._opening, tokens, [False] * len(tokens), self._closing)
            return
        for messages in _conversations(document.messages):
            if self._prompter is None:
                yield from self._cut(self._opening, *self._plain(messages), self._closing)
                continue
            for tokens, written in _as_prompted(self._prompter, messages, document.tools):
                yield from self._cut(tokens[:1], tokens[1:], written[1:], [])

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    @functools.cached_property
    def _prompter(self) -> Prompter | None:
        if not (self._tokenizer.chat_template and self._network.can_generate()):
            return None
        return Prompter(self._tokenizer, Checkpoint(self._tokenizer, self._network, "").vocabulary, {})

    def _encode(self, text: str) -> list[int]:
        # A control token that a text spells out stays text.
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return list(self._tokenizer(valid_text(text), **options)["input_ids"])

    def _plain(self, messages: Sequence[Message]) -> _Marked:
        tokens: list[int] = []
        written: list[bool] = []
        for message in messages:
            calls = (
                "{name} {arguments}".format_map(call["function"]) for call in message.get("tool_calls", ())
            )
            text = "\n".join(filter(None, (message.get("reasoning"), text_of(message["content"]), *calls)))
            for piece, own in (
                (f"\n{message['role']}:", False),
                (f" {text}", message["role"] == "assistant"),
            ):
                tokens += self._encode(piece)
                written += [own] * (len(tokens) - len(written))
        return tokens, written

    def _cut(
        self, opening: list[int], tokens: list[int], written: list[bool], closing: list[int]
    ) -> Iterator[Window]:
        room = self._context - len(opening) - len(closing)
        for start in range(0, len(tokens), room):
            text = tokens[start : start + room]
            place = slice(len(opening), len(opening) + len(text))
            yield Window([*opening, *text, *closing], place, written[start : start + room])


def _conversations(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """A message marked `fresh` starts another, in which the agent saw nothing of the last."""
    starts = [index for index, message in enumerate(messages) if index == 0 or message.get("fresh")]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        yield clean_history(messages[start:end], with_reasoning=True, with_images=False)


def _as_prompted(prompter: Prompter, messages: list[Message], tools: list[ToolSchema]) -> Iterator[_Marked]:
    """Each turn after the prompt that the agent had. Turns share a sequence while each extends the last."""
    tokens: list[int] = []
    written: list[bool] = []
    for index, message in enumerate(messages):
        if message["role"] != "assistant" or index == 0:
            continue
        prompt, _, reply = prompter.encode_turn(messages[: index + 1], tools)
        if prompt[: len(tokens)] != tokens:
            yield tokens, written
            written = []
        written = written + [False] * (len(prompt) - len(written)) + [True] * len(reply)
        tokens = prompt + reply
    yield tokens, written
