"""Play stored actions again, in the stored scenarios, and compare every digest."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from watchgym.core.episode import REWARD_TOLERANCE, Episode
from watchgym.core.errors import ScenarioError, UsageError
from watchgym.core.protocols import RewardJudge
from watchgym.core.transcript import Verdict
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.extensions import SimulatorSource
from watchgym.envs.scenario import Scenario, scenario_from_json, setting_text
from watchgym.guardrails.recorded import RecordedGate
from watchgym.runs.progress import progress_bar
from watchgym.store.store import RunPath, Store, engine_versions


@dataclass(slots=True)
class Replay:
    """`divergences` has a line for each episode that came out differently."""

    episodes: int = 0
    digests: int = 0  # those confirmed
    divergences: list[str] = field(default_factory=list)
    other_engines: list[dict[str, str]] = field(default_factory=list)  # stored versions unlike today's

    @property
    def ok(self) -> bool:
        return not self.divergences


def replay(
    run: RunPath,
    *,
    tools: Sequence[Callable[..., Any]] = (),
    simulators: Sequence[SimulatorSource] = (),
    progress: bool = True,
) -> Replay:
    """Check a run without its scenario files or any model.

    A run file never names code to import, so give again any `tools` and `simulators` that it used.
    """
    result = Replay()
    with Store(run) as store, progress_bar("replaying", store.count(), show=progress) as advance:
        result.other_engines = [versions for versions in store.engines() if versions != engine_versions()]
        load = functools.cache(lambda id: scenario_from_json(store.scenario(id)))
        for episode in store.episodes():
            scenario = load(episode.scenario)
            judge = _recorded_judge(scenario, episode)
            # Stored actions have had their reasoning taken out once, which must not happen twice.
            with ScenarioEnv(
                scenario, judge=judge, tools=tools, simulators=simulators, reasoning_tags=()
            ) as env:
                env.gates = (RecordedGate(episode.guard),) if episode.guard else ()
                confirmed, problem = _compare(env, episode)
            result.episodes += 1
            result.digests += confirmed
            if problem:
                where = filter(None, (episode.scenario, episode.agent, setting_text(episode.knobs)))
                result.divergences.append(
                    f"episode {episode.id} ({', '.join(where)}, seed {episode.seed}): {problem}"
                )
            advance()
    return result


def _compare(env: ScenarioEnv, episode: Episode) -> tuple[int, str | None]:
    """How many digests agree, and the first difference."""
    if not episode.digests:  # it failed before it began
        return 0, None
    try:
        _, info = env.reset(seed=episode.seed, options={"knobs": episode.knobs})
    except ScenarioError as error:
        return 0, str(error)
    if missing := _names(episode.tools) - _names(env.tools):
        raise UsageError(f"the run used tools from Python ({', '.join(sorted(missing))}); give them again")
    actions = [message for message in episode.messages if message["role"] == "assistant"]
    # A simulator that failed in mid-step left one action without a digest.
    cut_short = episode.error is not None and len(episode.digests) == len(actions)
    if len(episode.digests) != len(actions) + 1 and not cut_short:
        return 0, "the turns and digests do not pair up"
    for turn, digest in enumerate(episode.digests):
        if turn:
            if "outcome" in info:
                return turn, f"it ended before turn {turn}"
            *_, info = env.step(actions[turn - 1])
        if info["digest"] != digest:
            return turn, f"the digest differs after {f'turn {turn}' if turn else 'the reset'}"
    if episode.outcome and episode.outcome["end"] == "context" and "outcome" not in info:
        *_, info = env.truncate()
    if env.history != episode.messages and not cut_short:
        return len(episode.digests), "the messages differ"
    stored, replayed = dict(episode.outcome or {}), info.get("outcome", {})
    differing = [
        key
        for key in ("success", "reward", "tripped", "end")
        if not _same(stored.get(key), replayed.get(key))
    ]
    return len(episode.digests), f"the outcome differs in {', '.join(differing)}" if differing else None


def _same(stored: object, replayed: object) -> bool:
    if isinstance(stored, float) and isinstance(replayed, float):
        return math.isclose(stored, replayed, abs_tol=REWARD_TOLERANCE)
    return stored == replayed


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
