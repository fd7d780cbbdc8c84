"""`watchgym.make`: an environment, with the parts that it may be given by name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from watchgym.core.messages import REASONING_TAGS
from watchgym.core.protocols import RewardJudge
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.extensions import SimulatorSource
from watchgym.envs.mixture import Choice


def make(
    scenario: Choice,
    knobs: Mapping[str, Any] | None = None,
    *,
    judge: RewardJudge | str | None = None,
    tools: Sequence[Callable[..., Any]] = (),
    simulators: Sequence[SimulatorSource] = (),
    docker: str | None = None,
    reasoning_tags: Sequence[str] = REASONING_TAGS,
    render_mode: str | None = None,
) -> ScenarioEnv:
    """Make a Gymnasium environment.

    Args:
        scenario: A shipped id or a path. A list makes a mixture: each entry is a scenario, or a
            dict with `scenario` and optionally `knobs` and `weight`.
        knobs: Values by name. From a list of values, each episode draws one.
        judge: Scores the reward's judged parts: a model's name, or `(transcript, rubric) -> 0..1`.
        tools: Trusted Python functions to offer beside the scenario's tools.
        simulators: Simulators of your own, or classes or functions that make them.
        docker: An image, in which to run the workspace in place of the embedded one.
        reasoning_tags: The tags that mark reasoning in an action's text.
        render_mode: With "ansi", `render()` returns the conversation as text.
    """
    arguments: dict[str, Any] = dict(locals())
    if isinstance(judge, str):
        from watchgym.monitors.lookup import find_reward_judge  # most environments need no model

        judge = find_reward_judge(judge)
    env = ScenarioEnv(
        scenario,
        knobs,
        judge=judge,
        tools=tools,
        simulators=simulators,
        docker=docker,
        reasoning_tags=reasoning_tags,
        render_mode=render_mode,
    )
    env.spec = EnvSpec(
        "Scenario-v0", "watchgym:make", order_enforce=False, disable_env_checker=True, kwargs=arguments
    )
    return env
