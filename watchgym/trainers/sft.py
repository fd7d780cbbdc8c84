"""The SFT stage: batches of conversations, with the loss on what the assistant wrote."""

import logging
import math
import random
from collections.abc import Iterator, Sequence

import torch

from watchgym.core.errors import ModelError, UsageError
from watchgym.core.hashing import derive_seed
from watchgym.core.images import as_shown
from watchgym.core.messages import current_context
from watchgym.models.history import clean_history
from watchgym.trainers.config import Config, Sft
from watchgym.trainers.conversations import Conversation, is_whole
from watchgym.trainers.policy import Policy
from watchgym.trainers.samples import Sample, join_turns, turn_sample
from watchgym.trainers.updates import Example, passes

_log = logging.getLogger("watchgym")


class SftStage:
    name = "sft"

    def __init__(
        self, config: Config, settings: Sft, policy: Policy, conversations: Sequence[Conversation]
    ) -> None:
        self.settings, self._config, self._policy = settings, config, policy
        encoded = _fitting([samples_of(each, policy) for each in conversations], policy.window)
        random.Random(derive_seed(config.seed, "held out")).shuffle(encoded)
        held = min(math.ceil(settings.held_out * len(encoded)), len(encoded) - 1)
        self._held_out = [Example(sample) for samples in encoded[:held] for sample in samples]
        self._data = encoded[held:]
        self._order: tuple[int, list[list[Sample]]] = (-1, [])
        self.steps = settings.steps or math.ceil(settings.epochs * len(self._data) / settings.batch_size)

    def examples(self, step: int) -> tuple[list[Example], dict[str, float]]:
        size = self.settings.batch_size
        batch = (self._conversation(index) for index in range((step - 1) * size, step * size))
        return [Example(sample) for samples in batch for sample in samples], {}

    def evaluate(self) -> dict[str, float]:
        if not self._held_out:
            return {}
        with torch.no_grad():
            batches = passes(self._held_out, self._config.tokens_per_pass)
            logprobs = torch.cat([self._policy.logprobs([e.sample for e in batch]) for batch in batches])
        return {"held_out_loss": -float(logprobs.mean())}

    def _conversation(self, index: int) -> list[Sample]:
        epoch, place = divmod(index, len(self._data))
        if self._order[0] != epoch:
            chance = random.Random(derive_seed(self._config.seed, "epoch", epoch))
            self._order = epoch, chance.sample(self._data, len(self._data))
        return self._order[1][place]


def samples_of(conversation: Conversation, policy: Policy) -> list[Sample]:
    """Each turn is learned after the very prompt that the model would be given for it."""
    messages = conversation.messages
    if conversation.tools or any(message.get("tool_calls") for message in messages):
        policy.require_tools()
    parts = (
        part for message in messages if isinstance(message["content"], list) for part in message["content"]
    )
    if not policy.sees_images and any(part["type"] == "image_url" for part in parts):
        raise UsageError(f"{conversation.source} has images, and the model takes none")
    try:
        return join_turns(_turns(conversation, policy))
    except ModelError as error:
        raise UsageError(f"{conversation.source}: {error}") from None


def _turns(conversation: Conversation, policy: Policy) -> Iterator[Sample]:
    for index, message in enumerate(conversation.messages):
        if index and message["role"] == "assistant" and message.get("weight") != 0 and is_whole(message):
            context = current_context(conversation.messages[:index])
            context = as_shown(context) if policy.sees_images else context
            history = clean_history([*context, message], with_reasoning=True)
            prompt, pictures, reply = policy.prompter.encode_turn(history, conversation.tools)
            yield turn_sample(prompt, reply, [0.0] * len(reply), pictures)


def _fitting(encoded: list[list[Sample]], window: int | None) -> list[list[Sample]]:
    encoded = [samples for samples in encoded if samples]
    if not encoded:
        raise UsageError("the SFT data has no assistant message to learn from")
    kept = [each for each in encoded if not window or all(len(sample.ids) <= window for sample in each)]
    problem = (
        f"{len(encoded) - len(kept)} of {len(encoded)} conversations exceed the window of {window} tokens"
    )
    if not kept:
        raise UsageError(problem)
    if len(kept) < len(encoded):
        _log.warning("%s, and are left out", problem)
    return kept
