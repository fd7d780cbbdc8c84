"""Ask a model for one turn of many rollouts at once, and keep the tokens behind each reply."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from watchgym.core.concurrency import run_sync
from watchgym.core.errors import UsageError
from watchgym.core.messages import Message, ToolSchema
from watchgym.core.plugins import Spec, label_of
from watchgym.models import load_model
from watchgym.trainers.samples import Sample, turn_sample

# A checkpoint's suggested sampling and a grammar would both make the samples differ from the policy.
_UNBIASED = {"temperature": 1, "top_p": 1}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "hf": _UNBIASED | {"top_k": 0, "constrain": False},
    "openai": _UNBIASED | {"token_ids": True},
}


class Ask(NamedTuple):
    messages: list[Message]
    tools: list[ToolSchema]
    seed: int
    observation: dict[str, Any]


Reply: TypeAlias = tuple[Message, Sample | None] | BaseException
Sampler: TypeAlias = Callable[[Sequence[Ask]], list[Reply]]


def load_policy(model: Any) -> Any:
    """A model that can give its tokens. A spec samples plainly, unless its options say otherwise."""
    if isinstance(model, str):
        spec = Spec.parse(model)
        if (defaults := _DEFAULTS.get(spec.name.partition("/")[0])) is not None:
            model = load_model(model, **{key: v for key, v in defaults.items() if key not in spec.options})
    if not (hasattr(model, "write_together") or getattr(model, "gives_tokens", False)):
        name = Spec.parse(model).label if isinstance(model, str) else label_of(model)
        raise UsageError(f"{name} gives no token ids; use hf/MODEL, or openai/MODEL with token_ids=true")
    return model


def new_sampler(model: Any) -> Sampler:
    """It remembers attention states, so it is good only until the weights change."""
    if not hasattr(model, "write_together"):
        return lambda asks: run_sync(_from_server(model, asks))
    from watchgym.models.local.engine import Engine

    engine = Engine(model.checkpoint.network)

    def sample(asks: Sequence[Ask]) -> list[Reply]:
        return [
            each if isinstance(each, BaseException) else (each[0], _written(each[1]))
            for each in model.write_together(engine, asks)
        ]

    return sample


def _written(writer: Any) -> Sample:
    return turn_sample(writer.prompt, writer.tokens, writer.logprobs(), writer.pictures)


async def _from_server(model: Any, asks: Sequence[Ask]) -> list[Reply]:
    async def sample(ask: Ask) -> Reply:
        message = await model(ask.messages, ask.tools, seed=ask.seed)
        tokens = message.pop("tokens")
        return message, turn_sample(tokens["prompt"], tokens["reply"], tokens["logprobs"])

    return await asyncio.gather(*map(sample, asks), return_exceptions=True)
