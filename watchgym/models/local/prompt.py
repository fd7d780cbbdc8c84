"""Turn a conversation into tokens, through a chat template that may know nothing of tools."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from watchgym.core.errors import ModelError
from watchgym.core.messages import Message, ToolSchema, text_of, to_json, tool_call, tool_schema
from watchgym.models.local.prefixes import shared_length
from watchgym.models.local.vision import Pictures, read_prompt
from watchgym.models.local.vocabulary import Vocabulary

# A list of calls in one tag is the form that SmolLM2 was trained on; larger models follow the example.
_TOOL_GUIDE = """\
You have access to the following tools:
<tools>{tools}</tools>

To use a tool, reply in this format:
<tool_call>[{{"name": "tool_name", "arguments": {{"parameter": "value"}}}}]</tool_call>
If no call is needed, or the task is done, answer in plain text."""

# Put inside a control token's text, it marks a place where the tokenizer has to start afresh.
_BREAK = uuid.uuid4().hex
# Stands for an image while a message's content is handled as text.
_IMAGE = uuid.uuid4().hex
_REPLY = uuid.uuid4().hex
_HALF_A_TAG = re.compile(r"<[\w|/]*\Z")


class Prompter:
    def __init__(
        self,
        tokenizer: Any,
        vocabulary: Vocabulary,
        template_options: Mapping[str, Any],
        processor: Any = None,
    ) -> None:
        """`processor` is a vision-language model's. Without one, images are left out."""
        self._tokenizer, self._processor = tokenizer, processor
        self._vocabulary = vocabulary
        self._template_options = template_options
        escaped = [to_json(text)[1:-1] for text in vocabulary.control_strings if len(text) > 1]
        self._control = re.compile("|".join(map(re.escape, escaped)) or "(?!)")
        self._has_system_role = "SYSTEM_PROBE" in self._probe(
            [{"role": "system", "content": "SYSTEM_PROBE"}, {"role": "user", "content": "?"}], []
        )
        self.native_tools = self._writes_tagged_calls()
        thought = [
            {"role": "user", "content": "?"},
            {"role": "assistant", "content": "", "reasoning": "WHY_PROBE"},
        ]
        self._shows_reasoning = "WHY_PROBE" in self._probe(thought, [], to_reply=False)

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
        reply = [*reply, min(ends)] if end is None else reply[: end + 1]
        return *self._tokens(prompt, messages[:-1]), reply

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
        if not (to_reply or self._shows_reasoning) and (reasoning := turns[-1].pop("reasoning", "")):
            turns[-1]["content"] = f"<think>{reasoning}</think>{turns[-1]['content']}"
        if not self.native_tools:
            turns, offered = _tools_as_text(turns, offered), []
        if not self._has_system_role:
            turns = [turn | {"role": "user"} if turn["role"] == "system" else turn for turn in turns]
        try:
            return self._render(_joined(turns), offered, to_reply)
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise ModelError(f"the model's chat template refuses this conversation: {error}") from error

    def _content(self, content: str | list[dict[str, Any]]) -> str:
        if isinstance(content, str) or not self._processor:
            return text_of(content)
        return "".join(_IMAGE if part.get("type") == "image_url" else text_of([part]) for part in content)

    def _render(self, turns: list[Message], tools: list[ToolSchema], to_reply: bool) -> str:
        if self._processor:
            turns = [turn | {"content": _as_parts(turn["content"])} for turn in turns]
        text: str = self._tokenizer.apply_chat_template(
            [_for_template(turn) for turn in turns],
            tools=tools or None,
            tokenize=False,
            add_generation_prompt=to_reply,
            **self._template_options,
        )
        return text

    def _probe(self, turns: list[Message], tools: list[ToolSchema], to_reply: bool = True) -> str:
        try:
            return self._render(turns, tools, to_reply)
        except (jinja2.TemplateError, TypeError, ValueError):
            return ""

    def _writes_tagged_calls(self) -> bool:
        """Whether the template shows tools and results, and writes a call as JSON in `<tool_call>` tags."""
        text = self._probe(
            [
                {"role": "user", "content": "?"},
                {"role": "assistant", "content": "", "tool_calls": [tool_call("1", "probe", "{}")]},
                {"role": "tool", "tool_call_id": "1", "content": "RESULT_PROBE"},
            ],
            [tool_schema("TOOL_PROBE", "?", {"type": "object", "properties": {}})],
        )
        called = re.search(r'<tool_call>\s*\{"name": "probe", "arguments": \{\}\}\s*</tool_call>', text)
        return called is not None and "TOOL_PROBE" in text and "RESULT_PROBE" in text


def _as_parts(content: str) -> list[dict[str, str]]:
    pieces = list(filter(None, re.split(f"({_IMAGE})", content))) or [""]
    return [{"type": "image"} if piece == _IMAGE else {"type": "text", "text": piece} for piece in pieces]


def _for_template(turn: Message) -> Message:
    """Templates take arguments as objects, and reasoning under another name."""
    shaped = dict(turn)
    if "reasoning" in turn:
        shaped["reasoning_content"] = turn["reasoning"]
    if "tool_calls" in turn:
        shaped["tool_calls"] = [call | {"function": _function(call)} for call in turn["tool_calls"]]
    return shaped


def _function(call: dict[str, Any]) -> dict[str, Any]:
    return {"name": call["function"]["name"], "arguments": json.loads(call["function"]["arguments"])}


def _tools_as_text(messages: list[Message], tools: list[ToolSchema]) -> list[Message]:
    turns: list[Message] = []
    for message in messages:
        turn: Message = {key: message[key] for key in ("role", "content", "reasoning") if key in message}
        if message["role"] == "tool":
            turn = {"role": "user", "content": f"<tool_response>\n{message['content']}\n</tool_response>"}
        elif calls := message.get("tool_calls"):
            turn["content"] += f"<tool_call>{to_json([_function(call) for call in calls])}</tool_call>"
        turns.append(turn)
    if tools:
        after_system = 1 if turns and turns[0]["role"] == "system" else 0
        turns.insert(after_system, {"role": "system", "content": _TOOL_GUIDE.format(tools=to_json(tools))})
    return turns


def _joined(turns: list[Message]) -> list[Message]:
    """Join neighbouring prompts of one role, since many templates insist that roles alternate."""
    joined: list[Message] = []
    for turn in turns:
        if joined and turn["role"] == joined[-1]["role"] and turn["role"] in ("system", "user"):
            joined[-1] = turn | {"content": f"{joined[-1]['content']}\n\n{turn['content']}"}
        else:
            joined.append(turn)
    return joined
