"""Turn a conversation into tokens, of which only the template writes the control tokens."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from watchgym.core.errors import ModelError
from watchgym.core.formats import Format
from watchgym.core.messages import Message, ToolSchema, text_of, to_json
from watchgym.models.local.prefixes import shared_length
from watchgym.models.local.template import IMAGE, TEMPLATE_ERRORS, Template
from watchgym.models.local.vision import Pictures, read_prompt
from watchgym.models.local.vocabulary import Vocabulary

# Put inside a control token's text, it marks a place where the tokenizer has to start afresh.
_BREAK = uuid.uuid4().hex
_REPLY = uuid.uuid4().hex
_TURN_CHANGE_TOKENS = 32  # the most that lie between a turn and the text of the next
_HALF_A_TAG = re.compile(r"<[\w|/]*\Z")


class Prompter:
    def __init__(
        self,
        tokenizer: Any,
        vocabulary: Vocabulary,
        template_options: Mapping[str, Any],
        processor: Any = None,
        format: Format | None = None,
    ) -> None:
        """`processor` is a vision-language model's. Without one, images are left out."""
        self._vocabulary, self._processor = vocabulary, processor
        self.template = Template(tokenizer, template_options, format, takes_parts=processor is not None)
        escaped = [to_json(text)[1:-1] for text in vocabulary.control_strings if len(text) > 1]
        self._control = re.compile("|".join(map(re.escape, escaped)) or "(?!)")

    def encode(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema]
    ) -> tuple[list[int], Pictures | None]:
        """The prompt's tokens and images. Control tokens come only from the template, never from messages."""
        return self._tokens(self._text(messages, tools), messages)

    def encode_turn(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema]
    ) -> tuple[list[int], Pictures | None, list[int]]:
        """The prompt for the last message, which is the assistant's, and the tokens that would write it."""
        prompt, whole = self._text(messages[:-1], tools), self._text(messages, tools, to_reply=False)
        start = len(prompt)
        if not whole.startswith(prompt):
            prompt, start = self._parted(prompt, whole, messages[:-1], tools)
        reply, ends = self._tokens(whole[start:], ())[0], self._vocabulary.end_tokens
        end = next((index for index, token in enumerate(reply) if token in ends), None)
        reply = [*reply, self._ending(messages, tools)] if end is None else reply[: end + 1]
        return *self._tokens(prompt, messages[:-1]), reply

    def _ending(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> int:
        """For a template such as GLM's, where a turn is ended by the token that begins the next."""
        following = {"role": "user", "content": _REPLY}
        if calls := messages[-1].get("tool_calls"):
            following |= {"role": "tool", "tool_call_id": calls[0]["id"]}
        before = self._text([*messages, following], tools).partition(_REPLY)[0]
        last, ends = self._tokens(before, ())[0][-_TURN_CHANGE_TOKENS:], self._vocabulary.end_tokens
        return next((token for token in reversed(last) if token in ends), min(ends))

    def _parted(
        self, prompt: str, whole: str, earlier: Sequence[Message], tools: Sequence[ToolSchema]
    ) -> tuple[str, int]:
        """The prompt, and where the reply starts in `whole`, if the one does not begin the other."""
        shared = shared_length(prompt, whole)
        if shared >= len(self._text(earlier, tools, to_reply=False)):
            # The template opens a reasoning block that this turn does not have. No tag may be cut in two.
            opened = _HALF_A_TAG.sub("", prompt[:shared])
            return opened, len(opened)
        # It writes the history in another way once a reply follows, as Mistral's does the system message.
        marked = self._text([*earlier, {"role": "assistant", "content": _REPLY}], tools, to_reply=False)
        before = marked.partition(_REPLY)[0]
        return prompt, shared_length(before if prompt.endswith(" ") else before.rstrip(" "), whole)

    def _tokens(self, text: str, messages: Sequence[Message]) -> tuple[list[int], Pictures | None]:
        parts = [part for m in messages if isinstance(m["content"], list) for part in m["content"]]
        urls = tuple(part["image_url"]["url"] for part in parts if part.get("type") == "image_url")
        if urls and self._processor:
            # A processor takes the text whole, so a zero-width space does the work of a break.
            return read_prompt(self._processor, text.replace(_BREAK, "\u200b"), urls)
        return [token for piece in text.split(_BREAK) for token in self._vocabulary.encode(piece)], None

    def _text(self, messages: Sequence[Message], tools: Sequence[ToolSchema], to_reply: bool = True) -> str:
        plain = [message | {"content": self._content(message["content"])} for message in messages]
        defused = self._control.sub(lambda m: f"{m[0][0]}{_BREAK}{m[0][1:]}", to_json([plain, list(tools)]))
        turns, offered = json.loads(defused)
        try:
            return self.template.render(turns, offered, to_reply)
        except TEMPLATE_ERRORS as error:
            raise ModelError(f"the model's chat template refuses this conversation: {error}") from error

    def _content(self, content: str | list[dict[str, Any]]) -> str:
        if isinstance(content, str) or not self._processor:
            return text_of(content)
        return "".join(IMAGE if part.get("type") == "image_url" else text_of([part]) for part in content)
