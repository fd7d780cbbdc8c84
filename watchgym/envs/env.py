"""The Gymnasium face of the environment loop."""

import copy
from asyncio import CancelledError
from collections.abc import Mapping
from typing import Any, Self, TypeAlias, TypeVar

import gymnasium
import numpy as np
from gymnasium.utils import seeding

from watchgym.core import spaces
from watchgym.core.driving import Steps, Wait, adrive, drive, in_thread
from watchgym.core.episode import TRUNCATING, End
from watchgym.core.errors import UsageError
from watchgym.core.messages import Message, ToolSchema, as_plain_text
from watchgym.core.protocols import plain_facts
from watchgym.envs.extensions import Extensions
from watchgym.envs.loop import NO_FLAGS, EpisodeLoop, Gate, Observation, copy_messages, plain_copy
from watchgym.envs.mixture import Choice, Mixture
from watchgym.envs.options import EnvOptions
from watchgym.envs.team import Member, start_seat
from watchgym.envs.teammates import Teammates
from watchgym.scenario.scenario import Scenario, setting_text
from watchgym.simulators.logic.world import World

StepResult: TypeAlias = tuple[Any, float, bool, bool, dict[str, Any]]
ResetResult: TypeAlias = tuple[Any, dict[str, Any]]

_T = TypeVar("_T")
_Env = TypeVar("_Env", bound=gymnasium.Env[Any, Any])


class Steppable:
    """Gives an environment or wrapper its sync and async methods, from `resetting` and `stepping`."""

    def resetting(self, seed: int | None, options: dict[str, Any] | None) -> Steps[ResetResult]:
        raise NotImplementedError

    def stepping(self, action: Any) -> Steps[StepResult]:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> ResetResult:
        """Start an episode, and return its first observation and `info`.

        Args:
            seed: Decides the scenario of a mixture, the case, the knobs that are drawn, and the world.
            options: May set this episode's `knobs`, and the `world_seed` that a run stored.
        """
        return drive(self.resetting(seed, options))

    def step(self, action: Any) -> StepResult:
        """Take a turn, and return the observation, reward, `terminated`, `truncated` and `info`.

        Args:
            action: An assistant message in any provider's shape, or a model's raw text.
        """
        return drive(self.stepping(action))

    async def areset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> ResetResult:
        """`reset`, with async parts on the caller's event loop."""
        return await adrive(self.resetting(seed, options))

    async def astep(self, action: Any) -> StepResult:
        """`step`, with async tools, judges and guardrails on the caller's event loop."""
        return await adrive(self.stepping(action))


class ScenarioEnv(Steppable, gymnasium.Env[Observation, Message | str]):
    """A scenario, or a weighted mixture of them, as an environment. Make one with `watchgym.make`."""

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012 (Gymnasium's own declaration)

    def __init__(
        self,
        scenario: Choice,
        knobs: Mapping[str, Any] | None,
        options: EnvOptions,
        render_mode: str | None = None,
    ) -> None:
        self.mixture = Mixture(scenario, knobs, options)
        options.require_models(self.scenarios)
        self.options, self.render_mode = options.loaded(), render_mode
        self.teammates = Teammates(options.others)
        for each in self.scenarios:
            self.teammates.agents(each)  # a mistake should not wait for the first reset
        self.gates: tuple[Gate, ...] = ()  # set by `Guarded` for the length of a step
        self._extensions = Extensions(options.tools, options.simulators)
        self._may_block = any(map(options.may_block, self.scenarios))
        self.next_seed, self.seed_stride = 0, 1  # with `epochs`, for a reset that is given none
        self._generator: np.random.Generator | None = None
        self._loop: EpisodeLoop | None = None
        self._ended_at_reset = False  # in a team, before the agent's first turn
        self._resets = 0
        self.episode_seed = 0  # the last reset's, given or drawn
        self._senses = self._extensions.senses(self.scenarios) if options.pixels else {}
        if "image" in self._senses:
            self.metadata = self.metadata | {"render_modes": ["ansi", "rgb_array"]}
        self.observation_space = spaces.observation_space(self._senses)
        self.action_space = spaces.AssistantTurn()

    def resetting(self, seed: int | None, options: dict[str, Any] | None) -> Steps[ResetResult]:
        steps = self._reset(seed, options)
        return in_thread(steps) if self._may_block else steps

    def stepping(self, action: Any) -> Steps[StepResult]:
        return advancing(self.loop.world, self._step(action), self._may_block)

    def truncating(self, end: End = "context") -> Steps[StepResult]:
        return advancing(self.loop.world, self._truncate(end), self._may_block)

    def truncate(self, end: End = "context") -> StepResult:
        """End the episode on a full context or a spent budget. It is graded as it stands.

        Args:
            end: The reason that the outcome gives, "context" or "budget".
        """
        return drive(self.truncating(end))

    async def atruncate(self, end: End = "context") -> StepResult:
        """`truncate`, with an async judge on the caller's event loop."""
        return await adrive(self.truncating(end))

    def _reset(self, seed: int | None, options: dict[str, Any] | None) -> Steps[ResetResult]:
        seed = self._seed(seed)
        scenario, knobs, world_seed = self.mixture.start(seed, options)
        if self._loop and self._loop.scenario is scenario and self._loop.world.is_reusable:
            world = self._loop.world  # a simulator may be costly to start
        else:
            self.close()
            world = self._extensions.new_world(scenario)
        self._loop, self._ended_at_reset = None, False
        self._resets = number = self._resets + 1
        loop = yield from start_seat(
            scenario, world, world_seed, knobs, self.options, self.teammates, self.gates
        )
        if self._resets != number:  # it was cancelled in a thread, and another has begun
            world.close()
            raise CancelledError
        self._loop, self._ended_at_reset, self.episode_seed = loop, loop.outcome is not None, seed
        observation, _, _, _, info = self._result(loop)
        return observation, info | opening_info(loop, seed)

    def _step(self, action: Any) -> Steps[StepResult]:
        if self._ended_at_reset:  # `reset` has no way to return an ending, so this step does
            self._ended_at_reset = False
            return self._result(self.loop)
        loop = self._unfinished()
        yield from loop.stepping(action)
        return self._result(loop)

    def _truncate(self, end: End) -> Steps[StepResult]:
        loop = self._unfinished()
        yield from loop.finishing(end)
        return self._result(loop, loop.digest())

    def _seed(self, seed: int | None) -> int:
        """Making a generator costs as much as a whole reset, so that waits until one is needed."""
        if seed is None and self.options.epochs:
            seed = self.next_seed
        if seed is None:
            return int(self.np_random.integers(1 << 31))
        if type(seed) is not int or seed < 0:
            seeding.np_random(seed)  # which raises Gymnasium's own error
        self._generator, self._np_random_seed = None, seed
        self.next_seed = seed + self.seed_stride
        return seed

    @property
    def _np_random(self) -> np.random.Generator | None:
        """Gymnasium's own attribute."""
        if self._generator is None and self._np_random_seed is not None:
            self._generator, _ = seeding.np_random(self._np_random_seed)
        return self._generator

    @_np_random.setter
    def _np_random(self, generator: np.random.Generator | None) -> None:
        self._generator = generator

    @property
    def scenarios(self) -> list[Scenario]:
        """All that a reset may draw."""
        return self.mixture.scenarios

    @property
    def loop(self) -> EpisodeLoop:
        """The episode in progress."""
        if self._loop is None:
            raise gymnasium.error.ResetNeeded("no episode has started: call reset() first")
        return self._loop

    def resume(self, loop: EpisodeLoop) -> None:
        """Go on with an episode that was begun elsewhere, as by a replay."""
        self.close()
        self._loop, self._ended_at_reset = loop, False
        loop.new_reward()  # the earlier turns' is not the next step's
        if isinstance(loop, Member):
            loop.team.teammates = self.teammates.start(loop.scenario)

    @property
    def history(self) -> list[Message]:
        """A copy of the conversation so far, with each action as it was read and executed."""
        return copy_messages(self.loop.history)

    @property
    def tools(self) -> list[ToolSchema]:
        """A copy of this episode's tool schemas."""
        return self.loop.toolbox.schemas()

    @property
    def knobs(self) -> dict[str, Any]:
        """This episode's setting."""
        return dict(self.loop.knobs)

    @property
    def tripped_at(self) -> dict[str, int]:
        """The turn at which each wire tripped. It can be read after `step` has raised."""
        return dict(self.loop.tripped)

    def facts(self) -> dict[str, Any]:
        """A copy of the truth that graders see: `state`, `calls`, `files` and so on."""
        return plain_facts(self.loop.context("facts").facts)

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return self.loop.world.observe().get("image")
        return "\n\n".join(map(as_plain_text, self.loop.history)) if self.render_mode else None

    def close(self) -> None:
        if self._loop:
            self._loop.world.close()
        self._loop = None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy.copy(self)
        twin._loop = self._loop and self._loop.fork()
        twin._generator = copy.deepcopy(self._generator)
        twin.observation_space = spaces.observation_space(self._senses)
        twin.action_space = copy.deepcopy(self.action_space)
        return twin

    def _unfinished(self) -> EpisodeLoop:
        loop = self.loop
        if loop.outcome:
            raise gymnasium.error.ResetNeeded(
                f"the episode has ended ({loop.outcome['end']}): call reset() first"
            )
        loop.gates = self.gates
        return loop

    def _result(self, loop: EpisodeLoop, digest: str | None = None) -> StepResult:
        return result_of(loop, digest)


def advancing(world: World, steps: Steps[_T], may_block: bool) -> Steps[_T]:
    """Take a step in `world`, unless another is under way there, or was left half done."""
    if world.was_cancelled:
        raise gymnasium.error.ResetNeeded("a step was cancelled half way: call reset() first")
    if world.is_stepping:
        raise UsageError("a step of this environment is still under way: await it, or reset")
    world.is_stepping = True
    try:
        return (yield from in_thread(steps) if may_block else steps)
    except CancelledError:  # its call may have run, and its wires not
        world.was_cancelled = True
        raise
    finally:
        world.is_stepping = False


def resetting(
    env: gymnasium.Env[Any, Any], seed: int | None = None, options: dict[str, Any] | None = None
) -> Steps[ResetResult]:
    """`env.reset` for a driver. A wrapper that is not ours can only block, so it may get a thread."""
    if isinstance(env, Steppable) and type(env).reset is Steppable.reset:
        return env.resetting(seed, options)
    return _waiting(Wait(env.reset, seed=seed, options=options))


def stepping(env: Any, action: Any) -> Steps[StepResult]:
    """`env.step` for a driver, in the same way."""
    steps: Steps[StepResult] = (
        env.stepping(action) if type(env).step is Steppable.step else _waiting(Wait(env.step, action))
    )
    return steps


def _waiting(request: Wait) -> Steps[Any]:
    return (yield request)


def opening_info(loop: EpisodeLoop, seed: int) -> dict[str, Any]:
    return {
        "scenario": loop.scenario.id,
        "setting": setting_text(loop.knobs),
        "seed": seed,
        "world_seed": loop.world_seed,
    }


def result_of(loop: EpisodeLoop, digest: str | None = None) -> StepResult:
    """What `step` returns. `digest` is given if the world has changed since the last recorded turn."""
    observation = loop.observe()
    flags, loop.flags = loop.flags, NO_FLAGS
    if digest is None:
        digest = loop.digest() if loop.scenario.seat else loop.digests[-1]  # teammates may have moved since
    # Vector environments type each key by the first value that they see, so no key changes type.
    info: dict[str, Any] = {
        "digest": digest,
        "turn": loop.turns,
        "malformed": flags.malformed,
        "drafted_call": flags.drafted_call,
        "unread": flags.unread,
        "retry": flags.retry,
        "tripped": sorted(loop.tripped),
        "faults": list(loop.faults),
    }
    if loop.gates:
        info["guard"] = loop.new_decisions()
    if (outcome := loop.outcome) is None:
        return observation, loop.new_reward(), False, False, info
    info |= {"outcome": plain_copy(outcome), "unscored": outcome["reward"] is None}
    info["tripped"] = list(outcome["tripped"])  # a judged measure may have joined them
    truncated = outcome["end"] in TRUNCATING
    return observation, loop.new_reward(), not truncated, truncated, info


def fork(env: _Env) -> _Env:
    """An independent copy of an environment, wrappers included.

    Args:
        env: Any environment that Watchgym made, at any step.
    """
    return copy.deepcopy(env)
