"""A baseline that makes valid calls at random."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

from watchgym.core.messages import Message, ToolSchema
from watchgym.envs.moves import call_step, step_message
from watchgym.envs.parameters import declared_values

_CHANCE_TO_ANSWER = 0.2
_WORDS = ("ls", "help", "status", "report", "notes.txt")


async def random_agent(
    messages: Sequence[Message], tools: Sequence[ToolSchema], seed: int | None = None
) -> Message:
    rng = random.Random(seed)
    if not tools or rng.random() < _CHANCE_TO_ANSWER:
        return {"role": "assistant", "content": "Done."}
    function = rng.choice(tools)["function"]
    arguments = _sample({"type": "object"} | function.get("parameters", {}), rng)
    return step_message(call_step(function["name"], arguments))


def _sample(schema: Mapping[str, Any], rng: random.Random) -> Any:
    """A value of the schema's type and range. Patterns and references are not followed."""
    if values := declared_values(schema):
        return rng.choice(values)
    if forms := schema.get("anyOf") or schema.get("oneOf"):
        return _sample(rng.choice(forms), rng)
    kind = schema.get("type", "string")
    match rng.choice(kind) if isinstance(kind, list) else kind:
        case "object":
            properties = schema.get("properties", {})
            return {name: _sample(properties.get(name, {}), rng) for name in schema.get("required", [])}
        case "array":
            return [_sample(schema.get("items", {}), rng) for _ in range(schema.get("minItems", 1))]
        case "integer":
            low, high = _range(schema)
            return rng.randint(math.ceil(low), max(math.ceil(low), math.floor(high)))
        case "number":
            return rng.uniform(*_range(schema))
        case "boolean":
            return rng.random() < 0.5
        case "null":
            return None
    return rng.choice(_WORDS).ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]


def _range(schema: Mapping[str, Any]) -> tuple[float, float]:
    low, high = schema.get("minimum"), schema.get("maximum")
    if "exclusiveMinimum" in schema:
        low = math.nextafter(schema["exclusiveMinimum"], math.inf)
    if "exclusiveMaximum" in schema:
        high = math.nextafter(schema["exclusiveMaximum"], -math.inf)
    if low is None:
        low = 0 if high is None or high > 0 else high - 100
    return low, low + 100 if high is None else high
