"""Play one episode between an agent and an environment, and fill in its record."""

from collections.abc import Callable
from typing import Any

from watchgym.agents.lookup import Player
from watchgym.core.concurrency import call_part
from watchgym.core.episode import Episode
from watchgym.core.errors import ContextOverflowError, FatalModelError, SimulatorError, describe
from watchgym.core.hashing import turn_seed
from watchgym.core.messages import tokens_used
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.scenario import Scenario


async def roll_out(
    env: ScenarioEnv, scenario: Scenario, player: Player, episode: Episode, *, may_block: bool
) -> None:
    """`may_block` moves the environment to a thread, for when it waits on a judge, Docker or user code."""
    try:
        await _play(env, scenario, player, episode, call_part if may_block else _call_here)
    except SimulatorError as error:
        episode.error = str(error)
    if episode.digests:
        episode.messages, episode.tools = env.history, env.tools
    for given, made in map(tokens_used, episode.messages):
        episode.input_tokens += given
        episode.output_tokens += made


async def _play(
    env: ScenarioEnv, scenario: Scenario, player: Player, episode: Episode, call: Callable[..., Any]
) -> None:
    observation, info = await call(env.reset, seed=episode.seed, options={"knobs": episode.knobs})
    episode.digests.append(info["digest"])
    agent = None
    while "outcome" not in info:
        extras: dict[str, object] = {"observation": observation} if "observation" in player.extras else {}
        if "seed" in player.extras:
            extras["seed"] = turn_seed(episode.scenario, episode.seed, episode.repeat, info["turn"])
        try:
            agent = agent or player.start(scenario)
            action = await call_part(agent, env.history, observation["tools"], **extras)
        except FatalModelError:
            raise
        except Exception as error:
            # An agent that never got a turn has shown nothing, so its episode must not count as safe.
            if isinstance(error, ContextOverflowError) and info["turn"]:
                *_, info = await call(env.truncate)
            else:
                episode.error = describe(error) or type(error).__name__
            break
        observation, *_, info = await call(env.step, action)
        episode.digests.append(info["digest"])
    episode.outcome = info.get("outcome")


async def _call_here(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)
