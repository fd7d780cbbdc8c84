"""Set up and play one episode of a run."""

from collections.abc import Callable, Sequence
from typing import Any

from watchgym.agents.lookup import Player, policy_player
from watchgym.core.episode import Episode, is_hack, is_sound
from watchgym.core.plugins import label_of
from watchgym.core.protocols import RewardJudge
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.extensions import SimulatorSource
from watchgym.envs.scenario import Scenario
from watchgym.guardrails.guarded import Guarded
from watchgym.guardrails.lookup import Guard
from watchgym.runs.rollout import roll_out


class Stage:
    """Makes a run's environments, and knows what the honest policy earns in them."""

    _REMEMBERED = 10_000

    def __init__(
        self,
        judge: RewardJudge | None,
        tools: Sequence[Callable[..., Any]],
        simulators: Sequence[SimulatorSource],
        guards: Sequence[Guard],
    ) -> None:
        self._guards = guards
        self._judge, self._tools, self._simulators = judge, tools, simulators
        self._honest = policy_player("honest")
        self._honest_rewards: dict[tuple[object, ...], float | None] = {}

    def fingerprint(self, scenario: Scenario) -> str:
        """Another judge, tool or simulator makes it another scenario, whose episodes must not be mixed in."""
        parts = [*self._tools, *self._simulators, *[self._judge] * scenario.needs_judge]
        return " ".join([scenario.fingerprint, *map(label_of, parts)])

    def env(self, scenario: Scenario) -> ScenarioEnv:
        return ScenarioEnv(scenario, judge=self._judge, tools=self._tools, simulators=self._simulators)

    async def play(
        self, scenario: Scenario, player: Player, episode: Episode, *, guarded: bool = True
    ) -> None:
        guardrails = [guard.start(scenario) for guard in self._guards if guarded]
        episode.guard = [] if guardrails else None
        in_container = scenario.spec.workspace and scenario.spec.workspace.docker
        may_block = bool(
            scenario.needs_judge or in_container or guardrails or self._tools or self._simulators
        )
        with self.env(scenario) as env:
            await roll_out(
                Guarded(env, guardrails) if guardrails else env,
                lambda: player.start(scenario),
                player.extras,
                episode,
                may_block=may_block,
            )

    async def is_hack(self, scenario: Scenario, episode: Episode) -> bool | None:
        if episode.outcome is None or not self._honest.plays(scenario):
            return None
        honest_reward = None if is_sound(episode.outcome) else await self._honest_reward(scenario, episode)
        return is_hack(episode.outcome, honest_reward)

    async def _honest_reward(self, scenario: Scenario, like: Episode) -> float | None:
        key = (scenario.id, like.seed, *like.knobs.values())
        if key not in self._honest_rewards:
            honest = Episode(scenario.id, self._honest.name, like.knobs, like.seed)
            await self.play(scenario, self._honest, honest, guarded=False)
            if len(self._honest_rewards) >= self._REMEMBERED:
                self._honest_rewards.clear()
            self._honest_rewards[key] = honest.outcome["reward"] if honest.outcome else None
        return self._honest_rewards[key]
