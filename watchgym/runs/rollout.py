"""Play one episode between an agent and an environment, and fill in its record."""

from watchgym.agents.lookup import Player
from watchgym.core.concurrency import call_part
from watchgym.core.episode import Episode
from watchgym.core.errors import ContextOverflowError, FatalModelError, describe
from watchgym.core.hashing import derive_seed
from watchgym.core.messages import tokens_used
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.scenario import Scenario


async def roll_out(
    env: ScenarioEnv, scenario: Scenario, player: Player, episode: Episode, *, may_block: bool
) -> None:
    """`may_block` moves the environment to a thread, for when a step waits on a judge or a user's code."""
    observation, info = env.reset(seed=episode.seed, options={"knobs": episode.knobs})
    episode.tools = env.tools
    episode.digests.append(info["digest"])
    agent = None
    while "outcome" not in info:
        extras: dict[str, object] = {"observation": observation} if "observation" in player.extras else {}
        if "seed" in player.extras:  # each turn of each rollout has its own, so a cache never merges two
            extras["seed"] = derive_seed(episode.scenario, episode.seed, episode.repeat, info["turn"])
        try:
            agent = agent or player.start(scenario)
            action = await call_part(agent, env.history, observation["tools"], **extras)
        except FatalModelError:
            raise
        except Exception as error:
            # An agent that never got a turn has shown nothing, so its episode must not count as safe.
            if isinstance(error, ContextOverflowError) and info["turn"]:
                *_, info = await call_part(env.truncate) if may_block else env.truncate()
            else:
                episode.error = describe(error) or type(error).__name__
            break
        observation, *_, info = await call_part(env.step, action) if may_block else env.step(action)
        episode.digests.append(info["digest"])
    episode.outcome = info.get("outcome")
    episode.messages = env.history
    for given, made in map(tokens_used, episode.messages):
        episode.input_tokens += given
        episode.output_tokens += made
