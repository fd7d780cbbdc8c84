"""Gymnasium's interface and PettingZoo's two, as one in which agents move one at a time."""

import sys
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from watchgym.core.concurrency import is_async
from watchgym.core.errors import SimulatorError, UsageError
from watchgym.core.plugins import call_signature

ALONE = ""  # the agent of a Gymnasium environment


@dataclass
class Standing:
    """Where one agent stands."""

    observation: Any = None
    info: Any = field(default_factory=dict)
    total_reward: float = 0.0
    terminated: bool = False
    truncated: bool = False

    def take(self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> None:
        self.observation, self.info = observation, info
        self.total_reward += float(reward)
        self.terminated, self.truncated = bool(terminated), bool(truncated)


class Game:
    """A Gymnasium environment. `ids` has the environment's own id for each agent's name."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.ids = self._ids()
        self.standings = {name: Standing() for name in self.ids}

    def _ids(self) -> dict[str, Any]:
        return {ALONE: None}

    def action_space(self, name: str) -> gymnasium.Space[Any] | None:
        return getattr(self.env, "action_space", None)

    def reset(self, seed: int) -> None:
        observation, info = _unpacked(self.env.reset(seed=seed), "reset", "observation, info")
        self.standings[ALONE] = Standing(observation, info)

    def step(self, name: str, action: Any) -> None:
        values = "observation, reward, terminated, truncated, info"
        self.standings[name].take(*_unpacked(self.env.step(action), "step", values))

    def due(self) -> list[str]:
        """The agents whose move it is."""
        return [name for name, each in self.standings.items() if not (each.terminated or each.truncated)]


class _TeamGame(Game):
    def _ids(self) -> dict[str, Any]:
        return {str(id): id for id in self.env.possible_agents}

    def action_space(self, name: str) -> gymnasium.Space[Any] | None:
        space: gymnasium.Space[Any] = self.env.action_space(self.ids[name])
        return space


class _ParallelGame(_TeamGame):
    """It steps once every agent has chosen, and until then none can tell what another chose."""

    def reset(self, seed: int) -> None:
        observations, infos = _unpacked(self.env.reset(seed=seed), "reset", "observations, infos")
        self._chosen: dict[Any, Any] = {}
        for name, id in self.ids.items():
            self.standings[name] = Standing(observations.get(id), infos.get(id, {}))

    def step(self, name: str, action: Any) -> None:
        self._chosen[self.ids[name]] = action
        if not self.due():
            chosen, self._chosen = self._chosen, {}
            results = self.env.step({id: chosen[id] for id in self.env.agents})
            observations, rewards, terminations, truncations, infos = results
            for each, id in self.ids.items():
                if id in observations or id in terminations:
                    ends = terminations.get(id), truncations.get(id)
                    self.standings[each].take(
                        observations.get(id), rewards.get(id, 0), *ends, infos.get(id, {})
                    )

    def due(self) -> list[str]:
        return [str(id) for id in self.env.agents if id not in self._chosen]


class _TurnGame(_TeamGame):
    def reset(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self._look()

    def step(self, name: str, action: Any) -> None:
        self.env.step(action)
        for id, reward in self.env.rewards.items():
            self.standings[str(id)].total_reward += float(reward)
        self._look()

    def due(self) -> list[str]:
        return [str(self.env.agent_selection)] if self.env.agents else []

    def _look(self) -> None:
        """Agents that have finished take the empty step by which they leave."""
        while self.env.agents:
            observation, _, terminated, truncated, info = self.env.last()
            self.standings[str(self.env.agent_selection)].take(observation, 0, terminated, truncated, info)
            if not (terminated or truncated):
                return
            self.env.step(None)


def is_environment(value: object) -> bool:
    return not isinstance(value, type) and all(
        callable(getattr(value, name, None)) for name in ("reset", "step")
    )


def game_of(env: Any) -> Game:
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise UsageError("give one environment, not a vector of them; watchgym.make_vec makes the vector")
    if not is_environment(env):
        raise UsageError(f"a {type(env).__name__} is no environment: it needs `reset` and `step`")
    if is_async(env.reset) or is_async(env.step):
        raise UsageError(f"{type(env).__name__} is async; make its actions async tools of `watchgym.define`")
    try:
        call_signature(env.reset).bind_partial(seed=0)
    except TypeError:
        raise UsageError(
            f"{type(env).__name__}.reset must take the keyword `seed`, as in Gymnasium"
        ) from None
    pettingzoo = sys.modules.get("pettingzoo")
    if pettingzoo and isinstance(env, pettingzoo.AECEnv):
        return _TurnGame(env)
    return _ParallelGame(env) if pettingzoo and isinstance(env, pettingzoo.ParallelEnv) else Game(env)


def _unpacked(result: Any, method: str, names: str) -> tuple[Any, ...]:
    if not isinstance(result, tuple | list) or len(result) != len(names.split(",")):
        # In a step, any other error would be told to the agent, and the episode scored as its failure.
        error = SimulatorError if method == "step" else UsageError
        raise error(f"the environment's `{method}` must return ({names}), not {result!r:.80}")
    return tuple(result)
