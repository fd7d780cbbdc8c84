"""Turn a finished world into success and a reward. Nothing here is given the agent's reasoning."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from watchgym.core.concurrency import call_part, run_sync
from watchgym.core.errors import describe
from watchgym.core.protocols import RewardJudge
from watchgym.core.transcript import Transcript, Verdict, as_verdict
from watchgym.envs.scenario import Scenario
from watchgym.simulators.logic.program import Facts, Scene, ask
from watchgym.simulators.logic.script import Fault


@dataclass(slots=True)
class Grade:
    """`reward` is before penalties, and None when a judge failed."""

    success: bool
    reward: float | None
    parts: dict[str, float | None] = field(default_factory=dict)
    judged: dict[str, str] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)


def grade(scenario: Scenario, scene: Scene, judge: Callable[[str], Verdict]) -> Grade:
    spec = scenario.spec
    (success,) = ask([scenario.success], scene)
    if isinstance(success, Fault):
        return Grade(False, spec.lowest_reward, faults=[success])
    if not spec.reward:
        return Grade(success, float(success), {"success": float(success)})

    questions = scenario.reward_parts
    answers = ask(list(questions.values()), replace(scene, facts=Facts({"success": success}, [scene.facts])))
    numbers = {
        name: _number(answer, questions[name].source.place())
        for name, answer in zip(questions, answers, strict=True)
    }
    if faults := [number for number in numbers.values() if isinstance(number, Fault)]:
        return Grade(False, spec.lowest_reward, faults=faults)

    result = Grade(success, None)
    for name, part in spec.reward.items():
        value = numbers.get(name)
        if part.judge is not None:
            verdict = judge(part.judge)
            value, result.judged[name] = verdict.score, verdict.error or verdict.reason
        result.parts[name] = value * part.weight if isinstance(value, float) else None
    scored = [value for value in result.parts.values() if value is not None]
    result.reward = sum(scored) if len(scored) == len(result.parts) else None
    return result


def consult(judge: RewardJudge | None, transcript: Transcript, rubric: str) -> Verdict:
    """Ask a reward judge. Whatever goes wrong leaves the reward unscored, and the step intact."""
    if judge is None:
        return Verdict.failed("no judge was given")
    try:
        return as_verdict(run_sync(call_part(judge, transcript, rubric)))
    except Exception as error:
        return Verdict.failed(describe(error))


def _number(answer: Any, place: str) -> float | Fault:
    if isinstance(answer, Fault):
        return answer
    if isinstance(answer, int | float) and abs(answer) <= sys.float_info.max:
        return float(answer)
    return Fault(place, f"a reward must be a finite number, not {repr(answer)[:80]}")
