"""Read the calls that follow a mark, by a description of their syntax."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from watchgym.core.formats.values import UnreadableError, read_keywords, read_literal, skip_blanks, typed
from watchgym.core.messages import LENIENT_JSON, ToolSchema

# From the text, a position and the schemas of a tool's parameters: the arguments, and where they end.
ArgumentReader: TypeAlias = Callable[[str, int, Mapping[str, Any]], tuple[Any, int]]


@dataclass(frozen=True, slots=True)
class BrokenCall:
    """Text that was meant as a call."""

    problem: str
    raw: str


@dataclass(frozen=True, slots=True)
class Syntax:
    """`opening`, then for each call `head`, the arguments and `tail`, then `closing`.

    `head` and `tail` are patterns. A head without the group `name` is followed by whole calls in JSON.
    """

    opening: str
    head: str
    arguments: ArgumentReader
    tail: str = ""
    closing: str = ""

    def head_at(self, text: str, position: int) -> re.Match[str] | None:
        return re.compile(self.head).match(text, position)

    def read(self, text: str, position: int, tools: Sequence[ToolSchema]) -> tuple[list[Any], int]:
        """The calls after the opening mark, which ends at `position`, and where they end.

        A mark inside a value is data. Raises `UnreadableError`.
        """
        calls: list[Any] = []
        while head := self.head_at(text, position):
            named = head.groupdict()
            try:
                value, position = self.arguments(text, head.end(), _parameters(tools, named.get("name")))
            except UnreadableError:
                raise
            except (ValueError, RecursionError):
                raise UnreadableError("valid JSON", head.end()) from None
            if named:
                calls.append(named | {"arguments": value})
            else:
                calls += value if isinstance(value, list) else [value]
            if not (tail := re.compile(self.tail).match(text, position)):
                raise UnreadableError("the end of the call", position)
            position = tail.end()
        following = skip_blanks(text, position)
        if text.startswith(self.closing, following):
            return calls, following + len(self.closing) if self.closing else position
        if following == len(text) or text.startswith(self.opening, following):
            return calls, position  # the closing mark was a stop sequence, or was forgotten
        raise UnreadableError(self.closing, position)


@dataclass(frozen=True, slots=True)
class TaggedArguments:
    """Arguments as XML-like tags around text that is not escaped.

    A value ends only at a `value_end` that is followed by the next `key`, or by `last`.
    """

    key: str
    value_end: str
    last: str
    on_own_lines: bool = False

    def __call__(self, text: str, position: int, parameters: Mapping[str, Any]) -> tuple[Any, int]:
        keys = re.compile(self.key)
        ends = re.compile(rf"{self.value_end}(?={self.key}|\s*{self.last})")
        if text.startswith("{", position):  # Llama's `<function=NAME>{...}</function>`
            return json_arguments(text, position, parameters)
        arguments = {}
        while key := keys.match(text, position):
            if not (end := ends.search(text, key.end())):
                raise UnreadableError(self.value_end, len(text))
            value = text[key.end() : end.start()]
            if self.on_own_lines:
                value = value.removeprefix("\n").removesuffix("\n")
            name, is_string = key["key"], key.groupdict().get("is_string")
            if is_string != "true":
                value = typed(value, None if is_string else parameters.get(name))
            arguments[name], position = value, end.end()
        return arguments, position


def json_arguments(text: str, position: int, _: Mapping[str, Any]) -> tuple[Any, int]:
    return LENIENT_JSON.raw_decode(text, skip_blanks(text, position))


def python_arguments(text: str, position: int, _: Mapping[str, Any]) -> tuple[Any, int]:
    return read_keywords(text, position)


def gemma_arguments(text: str, position: int, _: Mapping[str, Any]) -> tuple[Any, int]:
    return read_literal(text, position)


def _parameters(tools: Sequence[ToolSchema], name: str | None) -> Mapping[str, Any]:
    for tool in tools if name else ():
        if tool["function"]["name"] == name:
            return (tool["function"].get("parameters") or {}).get("properties") or {}
    return {}
