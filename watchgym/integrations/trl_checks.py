"""What `ScenarioTrainer` checks before any model is loaded."""

from collections.abc import Mapping
from typing import Any

from watchgym.core.errors import UsageError
from watchgym.trainers.rollouts import require_messages

_TAKEN = {
    "train_dataset": "give `seeds`",
    "eval_dataset": "give `eval_seeds`",
    "tools": "give them to `watchgym.make`",
    "rollout_func": "the environment makes the rollouts",
    "environment_factory": "the environment makes the rollouts",
}
# Settings of TRL's own samplers, each with its value when off.
_UNSUPPORTED = {
    "use_vllm": False,
    "use_transformers_continuous_batching": False,
    "min_p": None,
    "repetition_penalty": 1,
    "generation_kwargs": None,
}


def check_arguments(env: object, options: Mapping[str, Any]) -> None:
    require_messages(env)
    for name, advice in _TAKEN.items():
        if name in options:
            raise UsageError(f"ScenarioTrainer takes no `{name}`: {advice}")
    for name, off in _UNSUPPORTED.items():
        if getattr(options.get("args"), name, off) not in (off, {}):
            raise UsageError(f"ScenarioTrainer samples with the network being trained, and has no `{name}`")
    if getattr(options.get("args"), "remove_unused_columns", False):
        raise UsageError("leave `remove_unused_columns` off, since it would remove the seeds")
