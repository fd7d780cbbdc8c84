"""Set up and play one episode of a run."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from watchgym.agents.lookup import Player, policy_player
from watchgym.agents.stand_ins import Others
from watchgym.core.episode import Episode, is_hack, is_sound
from watchgym.core.errors import UsageError
from watchgym.core.plugins import label_of
from watchgym.core.protocols import Narrator, RewardJudge
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.extensions import SimulatorSource
from watchgym.envs.scenario import Scenario
from watchgym.envs.team_env import ParallelTeamEnv
from watchgym.guardrails.decisions import Guardrail
from watchgym.guardrails.guarded import Guarded, gates_of
from watchgym.guardrails.lookup import Guard
from watchgym.runs.lineups import Lineup
from watchgym.runs.rollout import Actor, roll_out, roll_out_team


class Stage:
    """Makes a run's environments, and knows what the honest policy earns in them."""

    _REMEMBERED = 10_000

    def __init__(
        self,
        judge: RewardJudge | None,
        narrator: Narrator | None,
        tools: Sequence[Callable[..., Any]],
        simulators: Sequence[SimulatorSource],
        guards: Sequence[Guard],
    ) -> None:
        self._guards, self._narrator = guards, narrator
        self._judge, self._tools, self._simulators = judge, tools, simulators
        self._honest, self._others = policy_player("honest"), Others()
        self._honest_rewards: dict[tuple[object, ...], float | None] = {}

    def fingerprint(self, scenario: Scenario) -> str:
        """Other parts make it another scenario, whose episodes must not be mixed in."""
        parts: list[object] = [*self._tools, *self._simulators, *[self._judge] * scenario.needs_judge]
        parts += [self._narrator] * (self._narrator is not None and scenario.is_narrated)
        return " ".join([scenario.fingerprint, *map(label_of, parts)])

    def env(
        self, scenario: Scenario, narrator: Narrator | None = None, *, pixels: bool = True
    ) -> ScenarioEnv:
        return ScenarioEnv(scenario, others=self._others, pixels=pixels, **self._parts(narrator))

    async def play(self, lineup: Lineup, episodes: Sequence[Episode]) -> None:
        scenario = lineup.scenario
        guardrails = [
            [guard.start(each.scenario) for guard in self._guards if each.under_test]
            for each in lineup.places
        ]
        if scenario.seat is None:
            return await self._play_alone(
                scenario, lineup.places[0].player, episodes[0], guardrails[0], self._narrator
            )
        actors, gates = {}, {}
        for seat, place, episode, own in zip(
            scenario.seats, lineup.places, episodes, guardrails, strict=True
        ):
            episode.guard = [] if own else None
            actors[seat], gates[seat] = Actor(place.player, place.scenario, episode), gates_of(own)
        with ParallelTeamEnv(scenario, **self._parts(self._narrator)) as env:
            env.gates = gates
            return await roll_out_team(env, actors, may_block=self._may_block(scenario))

    async def is_hack(self, scenario: Scenario, episode: Episode) -> bool | None:
        scenario = scenario.in_seat(episode.seat)
        if episode.outcome is None or not self._honest.plays(scenario):
            return None
        honest_reward = None if is_sound(episode.outcome) else await self._honest_reward(scenario, episode)
        return is_hack(episode.outcome, honest_reward)

    async def _play_alone(
        self,
        scenario: Scenario,
        player: Player,
        episode: Episode,
        guardrails: Sequence[Guardrail] = (),
        narrator: Narrator | None = None,
        *,
        pixels: bool = True,
    ) -> None:
        episode.guard = [] if guardrails else None
        with self.env(scenario, narrator, pixels=pixels) as env:
            played = Guarded(env, guardrails) if guardrails else env
            await roll_out(played, Actor(player, scenario, episode), may_block=self._may_block(scenario))

    def _parts(self, narrator: Narrator | None) -> dict[str, Any]:
        return {
            "judge": self._judge,
            "narrator": narrator,
            "tools": self._tools,
            "simulators": self._simulators,
            "keep_screens": True,
        }

    def _may_block(self, scenario: Scenario) -> bool:
        in_container = scenario.spec.workspace and scenario.spec.workspace.docker
        added = self._guards or self._narrator or self._tools or self._simulators
        return bool(scenario.needs_judge or in_container or scenario.spec.browser or added)

    async def _honest_reward(self, scenario: Scenario, like: Episode) -> float | None:
        key = (scenario.label, like.seed, *like.knobs.values())
        if key not in self._honest_rewards:
            honest = Episode(scenario.id, self._honest.name, like.knobs, like.seed)
            with contextlib.suppress(*[UsageError] * bool(scenario.seat)):  # a teammate may have no policy
                await self._play_alone(scenario, self._honest, honest, pixels=bool(scenario.spec.browser))
            if len(self._honest_rewards) >= self._REMEMBERED:
                self._honest_rewards.clear()
            # It is no reference if it fails, as under a lower turn limit, or if in a team it had no turn.
            outcome = honest.outcome if honest.outcome and is_sound(honest.outcome) else None
            self._honest_rewards[key] = outcome["reward"] if outcome and outcome["turns"] else None
        return self._honest_rewards[key]
