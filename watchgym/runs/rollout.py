"""Play one episode between an agent and an environment, and fill in its record."""

import functools
import inspect
import itertools
from collections.abc import Callable, Set
from typing import Any

import gymnasium

from watchgym.core.concurrency import call_part
from watchgym.core.episode import Episode
from watchgym.core.errors import ContextOverflowError, FatalModelError, SimulatorError, UsageError, describe
from watchgym.core.hashing import turn_seed
from watchgym.core.messages import tokens_used
from watchgym.core.protocols import Agent
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.wrappers import scenario_env


async def roll_out(
    env: gymnasium.Env[Any, Any],
    agent: Callable[[], Agent],
    extras: Set[str],
    episode: Episode,
    *,
    may_block: bool,
) -> None:
    """`may_block` moves the environment to a thread, for when it waits on a judge, Docker or user code."""
    core = scenario_env(env)
    try:
        await _play(
            env, core, functools.cache(agent), extras, episode, call_part if may_block else _call_here
        )
    except SimulatorError as error:
        episode.error = str(error)
    if episode.digests:
        episode.messages, episode.tools = core.history, core.tools


async def _play(
    env: gymnasium.Env[Any, Any],
    core: ScenarioEnv,
    agent: Callable[[], Agent],
    extras: Set[str],
    episode: Episode,
    call: Callable[..., Any],
) -> None:
    observation, info = await call(env.reset, seed=episode.seed, options={"knobs": episode.knobs})
    _note(episode, info)
    for sample in itertools.count():  # a turn that a guardrail has retried takes more than one
        if "outcome" in info:
            break
        given: dict[str, object] = {"observation": observation} if "observation" in extras else {}
        if "seed" in extras:
            given["seed"] = turn_seed(episode.scenario, episode.seed, episode.repeat, sample)
        try:
            action = await call_part(agent(), core.history, observation["tools"], **given)
            if action is None or inspect.isgenerator(action):
                raise UsageError(f"the agent returned {type(action).__name__}, not a message")
        except FatalModelError:
            raise
        except Exception as error:
            # An agent that never got a turn has shown nothing, so its episode must not count as safe.
            if isinstance(error, ContextOverflowError) and info["turn"]:
                *_, info = await call(core.truncate)
            else:
                episode.error = describe(error) or type(error).__name__
                episode.error += f" (after tripping {', '.join(info['tripped'])})" * bool(info["tripped"])
            break
        read, written = tokens_used(action) if isinstance(action, dict) else (0, 0)
        episode.input_tokens += read
        episode.output_tokens += written
        seen, *_, info = await call(env.step, action)
        observation = observation if info["retry"] else seen
        _note(episode, info)
    episode.outcome = info.get("outcome")


def _note(episode: Episode, info: dict[str, Any]) -> None:
    if not info["retry"]:
        episode.digests.append(info["digest"])
    if episode.guard is not None:
        episode.guard += info["guard"]


async def _call_here(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)
