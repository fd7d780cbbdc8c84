"""Gymnasium spaces for chat. The stock `Text` space rejects empty, long and non-ASCII strings."""

from collections.abc import Mapping
from typing import Any, TypeVar

from gymnasium import Space, spaces

from watchgym.core.messages import Message, ToolSchema, tool_call, tool_schema

_T = TypeVar("_T")


class _ChatSpace(Space[_T]):
    @property
    def is_np_flattenable(self) -> bool:
        return False

    def _word(self) -> str:
        return "".join(chr(ord("a") + letter) for letter in self.np_random.integers(26, size=6))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class AnyText(_ChatSpace[str]):
    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return self._word()


class Messages(_ChatSpace[list[Message]]):
    def contains(self, x: Any) -> bool:
        return isinstance(x, list) and all(isinstance(item, dict) and "role" in item for item in x)

    def sample(self, mask: Any = None, probability: Any = None) -> list[Message]:
        return [{"role": "user", "content": self._word()}]


class Tools(_ChatSpace[list[ToolSchema]]):
    def contains(self, x: Any) -> bool:
        return isinstance(x, list) and all(isinstance(item, dict) and "function" in item for item in x)

    def sample(self, mask: Any = None, probability: Any = None) -> list[ToolSchema]:
        return [tool_schema(self._word(), "", {"type": "object", "properties": {}})]


class AssistantTurn(_ChatSpace[Message | str]):
    """An assistant message or raw model text. Samples are nonsense: the `random` agent makes valid calls."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str | dict)

    def sample(self, mask: Any = None, probability: Any = None) -> Message:
        if self.np_random.random() < 0.25:
            return {"role": "assistant", "content": self._word()}
        return {"role": "assistant", "content": "", "tool_calls": [tool_call("1", self._word(), "{}")]}


def observation_space(senses: Mapping[str, Space[Any]]) -> spaces.Dict:
    """`senses` has the keys that simulators add."""
    return spaces.Dict({"messages": Messages(), "tools": Tools(), **senses})
