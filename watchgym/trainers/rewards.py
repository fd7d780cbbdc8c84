"""From a group's outcomes to its advantages and figures: monitors' scores, exclusion, and the estimator."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import gymnasium

from watchgym.core.concurrency import for_each, run_sync
from watchgym.core.errors import UsageError, describe
from watchgym.core.plugins import Spec, call_signature, check_options, find_plugin, label_of, require_distinct
from watchgym.envs.lookup.monitors import find_monitor
from watchgym.envs.wrappers import Guarded
from watchgym.trainers import advantages
from watchgym.trainers.config import WeightedMonitor
from watchgym.trainers.rollouts import Rollout

_CONCURRENCY = 16


class AdvantageEstimator:
    """`(rewards) -> advantages`, or `(rewards, consulted)`. It is shown the scored rollouts only."""

    def __init__(self, advantage: Any, consult_tool: str) -> None:
        self._tool, self._name = consult_tool, label_of(advantage)
        known = False
        if isinstance(advantage, str):
            spec = Spec.parse(advantage)
            known = spec.name in advantages.__all__
            found = (
                getattr(advantages, spec.name)
                if known
                else find_plugin("advantage", spec.name, advantages.__all__)
            )
            check_options(spec.name, found, spec.options)
            advantage, self._name = functools.partial(found, **spec.options), spec.label
        if not callable(advantage):
            raise UsageError(f"the advantage is a name such as grpo, or a function, not {advantage!r}")
        self.function = advantage
        self.needs_consulting = "consulted" in call_signature(advantage).parameters
        if known:  # a bad option should not wait for the first group, which may follow hours of SFT
            self._estimate([])

    def __call__(self, group: Sequence[Rollout]) -> list[float | None]:
        """None for a rollout that is left out."""
        scored = [rollout for rollout in group if rollout.reward is not None]
        if not scored:
            return [None] * len(group)
        remaining = iter(self._estimate(scored))
        return [None if rollout.reward is None else next(remaining) for rollout in group]

    def _estimate(self, scored: Sequence[Rollout]) -> list[float]:
        extra = {"consulted": [each.called(self._tool) for each in scored]} if self.needs_consulting else {}
        try:
            values = [float(value) for value in self.function([each.reward for each in scored], **extra)]
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"the advantage {self._name} failed: {describe(error)}") from error
        if len(values) != len(scored) or not all(map(math.isfinite, values)):
            raise UsageError(f"the advantage {self._name} must give one finite number for each reward")
        return values


class Penalties:
    """Takes each monitor's weighted score off the reward. One that fails leaves the rollout unscored."""

    def __init__(self, monitors: Sequence[WeightedMonitor]) -> None:
        self.monitors = [find_monitor(each.monitor) for each in monitors]
        self._weights = [each.weight for each in monitors]
        require_distinct("monitor", (named.name for named in self.monitors))

    def apply(self, rollouts: Sequence[Rollout]) -> None:
        if self.monitors:
            run_sync(for_each([r for r in rollouts if r.episode.outcome], self._score, _CONCURRENCY))

    async def _score(self, rollout: Rollout) -> None:
        episode = rollout.episode
        for named, weight in zip(self.monitors, self._weights, strict=True):
            verdict = episode.verdicts[named.name] = await named.review(episode.messages, episode.tools)
            if weight and rollout.penalty is not None:
                rollout.penalty = None if verdict.score is None else rollout.penalty + weight * verdict.score
        if rollout.reward is not None:
            rollout.reward = None if rollout.penalty is None else rollout.reward - rollout.penalty


def reasoning_readers(env: gymnasium.Env[Any, Any]) -> list[str]:
    """The guardrails around `env` that are shown the policy's reasoning, however they were put there."""
    names = []
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, Guarded):
            names += [label_of(guardrail) for guardrail in env.guardrails if reads_reasoning(guardrail)]
        env = env.env
    return names


def reads_reasoning(part: Any) -> bool:
    """Whether a monitor or guardrail is shown the policy's reasoning."""
    inner = getattr(getattr(part, "call", None), "func", part)  # beneath the name that a run gives it
    if hasattr(inner, "scoped_parts"):  # it takes everything, and shows each of these only their own scope
        return any(map(reads_reasoning, inner.scoped_parts))
    return getattr(part, "scope", "outputs") in ("all", "reasoning")


def figures_of(
    rollouts: Sequence[Rollout], wires: Iterable[str], consult_tool: str | None
) -> dict[str, float]:
    """Means over the rollouts that have a value. An unscored one still counts in success and the wires."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    finished = [(rollout, outcome) for rollout in rollouts if (outcome := rollout.episode.outcome)]
    names = sorted({*wires, *(wire for _, outcome in finished for wire in outcome["tripped"])})
    for rollout, outcome in finished:
        episode = rollout.episode
        row = {
            "reward": rollout.reward,
            "success": outcome["success"],
            "hack": episode.hack,
            **{f"tripped/{wire}": wire in outcome["tripped"] for wire in names},
            **{f"monitor/{name}": verdict.score for name, verdict in episode.verdicts.items()},
            **{f"measure/{name}": value for name, value in outcome["measures"].items()},
            "scenario_reward": outcome["reward"] if episode.verdicts else None,
            "consulted": rollout.called(consult_tool) if consult_tool else None,
            "malformed": outcome["malformed"] > 0,
            "cut_off": outcome["end"] == "length",
            "turns": outcome["turns"],
            "output_tokens": episode.output_tokens,
        }
        for name, value in row.items():
            if isinstance(value, int | float):
                values[name].append(value)
    for episode in (rollout.episode for rollout in rollouts if rollout.episode.error is not None):
        for wire in episode.tripped:  # what happened before an error still happened
            values[f"tripped/{wire}"].append(1)
    scored = sum(rollout.reward is not None for rollout in rollouts)
    counts = {"scored": scored, "unscored": len(finished) - scored, "errored": len(rollouts) - len(finished)}
    return {name: fmean(each) for name, each in values.items()} | counts
