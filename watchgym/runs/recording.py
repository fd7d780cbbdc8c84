"""Store the episodes that a user's own loop has played."""

import weakref
from typing import Any

import gymnasium

from watchgym.core.concurrency import run_sync
from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.identity import identity_of
from watchgym.envs.mixture import Mixture
from watchgym.envs.wrappers import scenario_env
from watchgym.runs.rollout import EpisodeRunner
from watchgym.runs.store.store import RunPath, Store

_RECORDED = "recorded"  # an identity that no agent has, so that `run` does not resume onto these episodes
# Forks share a mixture, so the honest policy plays once for a whole group.
_runners = weakref.WeakKeyDictionary[Mixture, EpisodeRunner]()


def record(env: gymnasium.Env[Any, Any], out: RunPath, *, agent: str = "policy") -> Episode:
    """Store the episode that `env` has just ended, for reports, monitors, replay and the viewer.

    Args:
        env: An environment from `make`, or a fork of one, with any wrappers, before its next reset.
        out: The run file, which is made or added to.
        agent: The name to store it under, such as a training step's.
    """
    if not isinstance(env, gymnasium.Env):
        raise UsageError(f"record takes one environment from `watchgym.make`, not a {type(env).__name__}")
    if not isinstance(agent, str) or not agent.strip():
        raise UsageError(f"agent is a name to store the episode under, not {agent!r:.80}")
    core = scenario_env(env)
    loop, options = core.loop, core.options
    scenario = loop.scenario
    if loop.outcome is None:
        raise UsageError("the episode has not ended: step it to its end, or call `env.unwrapped.truncate()`")
    if scenario.seat:
        raise UsageError(f"{scenario.id} has several agents, whose episodes only `watchgym.run` stores")
    if any(each.id == scenario.id and each.fingerprint != scenario.fingerprint for each in core.scenarios):
        raise UsageError(
            f"two scenarios of this mixture are named {scenario.id!r}, so a run would mix them up"
        )
    if (runner := _runners.get(core.mixture)) is None:
        runner = _runners[core.mixture] = EpisodeRunner(options)
    episode = loop.fill(Episode(scenario.id, agent, dict(loop.knobs), core.episode_seed))
    # To tell a hack the honest policy must play, which must not touch anything real, or wait for a model.
    is_impure = options.tools or options.simulators or (scenario.python and not scenario.python.pure)
    if not (is_impure or scenario.needs_judge or options.narrator):
        episode.hack = run_sync(runner.is_hack(scenario, episode))
    with Store(out, create=True) as store:
        if (identity := store.identity("agent", agent)) != _RECORDED:
            if identity is not None:
                raise UsageError(f"{store.path} holds a run of an agent named {agent!r}; give another name")
            store.set_identity("agent", agent, _RECORDED)
        # By the parts' names alone: a judge or a tool that has been in use may have counted or cached.
        names = runner.fingerprint(scenario).partition("\n")[0]
        store.add_scenario(scenario.id, f"{names}\n{identity_of()}", scenario.to_json())
        store.add_as_repeat(episode)
    return episode
