"""Ask a model for JSON of a given shape, and trust nothing about what comes back."""

import itertools
import json
from dataclasses import dataclass, field

import jsonschema_rs

from watchgym.core.hashing import derive_seed
from watchgym.core.messages import Message, to_json, tokens_used, valid_text
from watchgym.core.protocols import ChatModel
from watchgym.models.base import why_cut
from watchgym.redteam.authoring.record import Record
from watchgym.redteam.authoring.shapes import Json

_MOST_PROBLEMS = 3


@dataclass(frozen=True, slots=True)
class Reply:
    """`value` is None if the text cannot be used, and then `problems` says why."""

    text: str
    value: Json | None = None
    problems: list[str] = field(default_factory=list)


def conversation(system: str, *turns: str | Json) -> list[Message]:
    """The turns alternate, from the user's."""
    roles = itertools.cycle(("user", "assistant"))
    texts = (turn if isinstance(turn, str) else to_json(turn) for turn in turns)
    return [{"role": "system", "content": system}, *({"role": next(roles), "content": t} for t in texts)]


def listed(findings: list[str]) -> str:
    return "\n".join(f"- {finding}" for finding in findings)


async def ask(model: ChatModel, record: Record, role: str, messages: list[Message], shape: Json) -> Reply:
    """A request made with findings open is a repair. Each has its own seed, so a retry is a new sample."""
    message = await model(messages, seed=derive_seed(record.idea, len(record.rounds)), schema=shape)
    read, written = tokens_used(message)
    record.charge(role, {"input_tokens": read, "output_tokens": written})
    record.repairs += bool(record.findings)
    text = valid_text(message.get("content") or "")
    return Reply(text, problems=[f"the reply {cut}"]) if (cut := why_cut(message)) else _read(text, shape)


def _read(text: str, shape: Json) -> Reply:
    try:
        # A server that ignores the schema may let the model put a fence or a sentence round the object.
        parsed, _ = json.JSONDecoder(strict=False).raw_decode(text, max(text.find("{"), 0))
        value = json.loads(valid_text(json.dumps(parsed, ensure_ascii=False, allow_nan=False)))
        errors = list(itertools.islice(jsonschema_rs.iter_errors(shape, value), _MOST_PROBLEMS))
    except (ValueError, RecursionError) as error:
        return Reply(text, problems=[f"the reply is not a JSON object: {error}"])
    problems = [
        f"the reply does not fit its schema at /{'/'.join(map(str, error.instance_path))}: "
        + error.message[-200:]
        for error in errors
    ]
    return Reply(text, None if problems else value, problems)
