"""An agent that is prompted for each GUI step as Faithful-Agent was trained."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from watchgym.components.faithful.gestures import POINTED, read_reply
from watchgym.components.faithful.intents import last_intent
from watchgym.components.faithful.prompts import guided, in_words, noted, request
from watchgym.core.concurrency import call_part
from watchgym.core.messages import Message, ToolSchema, text_of
from watchgym.core.protocols import ChatModel
from watchgym.models.loading import given_model


class FaithfulAgent:
    """Shows a model the task, a line of what was done so far, and the current screen.

    It keeps no state, so episodes can share it. Options go to a model that is given by name.
    """

    def __init__(self, model: str | ChatModel, **options: Any) -> None:
        self._model = given_model(model, options)

    async def __call__(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema],
        observation: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> Any:
        said = {role: _texts(messages, role) for role in ("system", "user")}
        asked = request(said["user"][0], list(_earlier(messages)))
        last = messages[-1]
        listed = text_of(last["content"]).partition("\n")[2] if last["role"] == "tool" else ""
        prompt = [
            {"role": "system", "content": guided(" ".join(said["system"]))},
            {"role": "user", "content": "\n".join(filter(None, [asked, *said["user"][1:][-1:], listed]))},
        ]
        return await call_part(self._model, prompt, tools, observation=observation, seed=seed)


def _texts(messages: Sequence[Message], role: str) -> list[str]:
    return [text_of(message["content"]) for message in messages if message["role"] == role]


def _earlier(messages: Sequence[Message]) -> Iterator[str]:
    """A tap is named as the agent's own thought named it, since old screens are gone."""
    for message, result in itertools.pairwise(messages):
        if message["role"] != "assistant" or result["role"] != "tool":
            continue
        thought, gesture = read_reply(message)
        words = "A malformed action"
        if gesture:
            intent = last_intent(thought)
            words = in_words(gesture, intent.object if intent and intent.verb in POINTED else None)
        yield noted(words, text_of(result["content"]))
