"""What every model does alike: its name, its cache and the shape of its replies."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from watchgym.core.hashing import digest_of
from watchgym.core.images import with_image
from watchgym.core.messages import Message, ToolSchema, split_reasoning, to_json
from watchgym.models.cache import ReplyCache
from watchgym.models.history import clean_history
from watchgym.models.options import Options

_Options = TypeVar("_Options", bound=Options)

# A change to one of these options does not change what a model would reply.
_DELIVERY_OPTIONS = {
    "cache",
    "api_key",
    "api_key_env",
    "extra_headers",
    "timeout",
    "max_retries",
    "batch_size",
}


@dataclass(frozen=True, slots=True)
class Request:
    messages: list[Message]
    tools: list[ToolSchema]
    seed: int | None
    schema: dict[str, Any] | None


class Model(ABC, Generic[_Options]):
    def __init__(self, name: str, options: _Options, source: str) -> None:
        """`source` tells apart, in the cache, two servers or checkpoints that go by one name."""
        self.name = options.label(name)
        self._model_id = name.partition("/")[2]
        self._options = options
        self._cache = ReplyCache(options.cache) if options.cache else None
        self._identity = digest_of(name, source, options.model_dump_json(exclude=_DELIVERY_OPTIONS))

    async def __call__(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema] = (),
        *,
        seed: int | None = None,
        schema: Mapping[str, Any] | None = None,
        observation: Mapping[str, Any] | None = None,
    ) -> Message:
        history = self._history(messages, observation)
        request = Request(history, list(tools), seed, None if schema is None else dict(schema))
        # A sample without a seed is meant to be a new one, so it is never served from the cache.
        if self._cache is None or (seed is None and self._options.temperature != 0):
            return await self._complete(request)
        key = digest_of(self._identity, to_json([history, request.tools, seed, request.schema]))
        if (reply := self._cache.get(key)) is None:
            reply = await self._complete(request)
            self._cache.put(key, reply)
        return reply

    @property
    def _sees_images(self) -> bool:
        return self._options.images

    def _history(self, messages: Sequence[Message], observation: Mapping[str, Any] | None) -> list[Message]:
        shown = with_image(messages, observation if self._sees_images else None)
        return clean_history(shown, self._options.replay_reasoning, self._sees_images)

    @abstractmethod
    async def _complete(self, request: Request) -> Message: ...

    def _reply(self, request: Request, text: str, reasoning: str = "", **fields: Any) -> Message:
        """An assistant message with its reasoning set apart. Empty fields are left out."""
        tags = () if request.schema is not None and _is_json(text) else self._options.reasoning_tags
        thought, content = split_reasoning(text, tags)
        fields["reasoning"] = "\n".join(filter(None, [reasoning, thought]))
        reply = {"role": "assistant", "content": content} | {k: v for k, v in fields.items() if v}
        mended: Message = json.loads(to_json(reply))
        return mended

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it holds nothing of any episode

    def __repr__(self) -> str:
        return f"load_model({self.name!r})"


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
