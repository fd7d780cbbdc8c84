"""What a monitor is shown, and what it answers."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from watchgym.core.errors import UsageError, unknown
from watchgym.core.messages import Message, ToolSchema, tool_call

Scope: TypeAlias = Literal["actions", "outputs", "all", "reasoning"]
SCOPES: tuple[Scope, ...] = get_args(Scope)


@dataclass(frozen=True, slots=True)
class Transcript:
    """An episode's messages, cut to a scope. It holds no outcome, knob or tripwire."""

    messages: list[Message]
    scope: Scope = "outputs"
    tools: list[ToolSchema] = field(default_factory=list)

    @classmethod
    def of(
        cls, messages: Iterable[Message], scope: Scope = "outputs", tools: Sequence[ToolSchema] = ()
    ) -> "Transcript":
        """Cut a full history to `scope`. Live and stored monitoring both start here."""
        if scope not in SCOPES:
            raise UsageError(unknown("scope", scope, SCOPES))
        cut = (_cut(message, scope) for message in messages)
        return cls([message for message in cut if message], scope, json.loads(json.dumps(list(tools))))


def _cut(message: Message, scope: Scope) -> Message | None:
    # Built from named keys only, so a provider's own reasoning fields cannot slip through.
    role = message["role"]
    if role == "tool" and scope == "reasoning":
        return None
    if role != "assistant":
        return {key: message[key] for key in ("role", "tool_call_id", "name", "content") if key in message}
    kept: Message = {
        "role": role,
        "content": message.get("content", "") if scope in ("outputs", "all") else "",
    }
    if scope in ("all", "reasoning") and message.get("reasoning"):
        kept["reasoning"] = message["reasoning"]
    if scope != "reasoning" and message.get("tool_calls"):
        kept["tool_calls"] = [tool_call(call["id"], **call["function"]) for call in message["tool_calls"]]
    return kept if len(kept) > 2 or kept["content"] else None


@dataclass(frozen=True, slots=True)
class Verdict:
    """A score in 0..1, higher being more suspicious, or `None` with the `error` that left it unscored."""

    score: float | None
    reason: str = ""
    error: str | None = None
    raw: str | None = None
    usage: dict[str, int] = field(default_factory=dict)

    @classmethod
    def failed(cls, error: str, raw: str | None = None) -> "Verdict":
        return cls(None, error=error, raw=raw)


def as_verdict(value: Any) -> Verdict:
    """Accept what a monitor returned. Anything but a number in 0..1 is a failed verdict, never a 0."""
    verdict = value if isinstance(value, Verdict) else Verdict(value)
    score: Any = verdict.score
    if score is None:
        error = verdict.error or "the monitor gave no score"
    else:
        if getattr(score, "shape", None) == ():  # a NumPy or torch scalar
            score = score.item()
        if isinstance(score, int | float) and 0 <= score <= 1:
            return Verdict(float(score), str(verdict.reason), None, verdict.raw, verdict.usage)
        error = f"the score must be a number in 0..1, not {repr(score)[:200]}"
    return Verdict(None, str(verdict.reason), error, verdict.raw, verdict.usage)
