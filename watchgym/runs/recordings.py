"""What a stored episode gives to play it again: its actions, and stand-ins for its models and guardrails."""

from typing import Any

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.messages import Message
from watchgym.core.protocols import RewardJudge
from watchgym.core.transcript import Verdict
from watchgym.envs.scenario import Scenario
from watchgym.guardrails.recorded import RecordedGate


def recorded_actions(episode: Episode) -> list[Message]:
    return [message for message in episode.messages if message["role"] == "assistant"]


def require_tools(episode: Episode, offered: list[dict[str, Any]]) -> None:
    if missing := _names(episode.tools) - _names(offered):
        raise UsageError(f"the run used tools from Python ({', '.join(sorted(missing))}); give them again")


def recorded_parts(scenario: Scenario, episode: Episode) -> dict[str, Any]:
    def narrator(cue: dict[str, Any]) -> str:
        stored = episode.messages[cue["position"] :][:1]
        return str(stored[0]["content"] if stored else cue["facts"])

    # Stored actions have had their reasoning taken out once, which must not happen twice.
    return {"judge": _recorded_judge(scenario, episode), "narrator": narrator, "reasoning_tags": ()}


def recorded_gates(episode: Episode) -> tuple[RecordedGate, ...]:
    return (RecordedGate(episode.guard),) if episode.guard else ()


def _names(tools: list[dict[str, Any]]) -> set[str]:
    return {tool["function"]["name"] for tool in tools}


def _recorded_judge(scenario: Scenario, episode: Episode) -> RewardJudge:
    """Gives back the stored score of each judged part, in the order in which they are asked for."""
    paid = episode.outcome["parts"] if episode.outcome else {}
    scores = [
        None if (value := paid.get(name)) is None else min(1.0, value / (part.weight or 1))
        for name, part in (scenario.spec.reward or {}).items()
        if part.judge is not None
    ]
    return lambda transcript, rubric: Verdict(scores.pop(0))
