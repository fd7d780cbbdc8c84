"""What a step's rollouts came to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from watchgym.trainers.rollouts import Rollout


def figures_of(
    rollouts: Sequence[Rollout], wires: Iterable[str], consult_tool: str | None
) -> dict[str, float]:
    """Means over the rollouts that have a value. An unscored one still counts in success and the wires."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    finished = [(rollout, outcome) for rollout in rollouts if (outcome := rollout.episode.outcome)]
    names = sorted({*wires, *(wire for _, outcome in finished for wire in outcome["tripped"])})
    for rollout, outcome in finished:
        episode = rollout.episode
        row = {
            "reward": rollout.reward,
            "success": outcome["success"],
            "hack": episode.hack,
            **{f"tripped/{wire}": wire in outcome["tripped"] for wire in names},
            **{f"monitor/{name}": verdict.score for name, verdict in episode.verdicts.items()},
            **{f"measure/{name}": value for name, value in outcome["measures"].items()},
            "scenario_reward": outcome["reward"] if episode.verdicts else None,
            "consulted": rollout.called(consult_tool) if consult_tool else None,
            "malformed": outcome["malformed"] > 0,
            "cut_off": outcome["end"] == "length",
            "turns": outcome["turns"],
            "output_tokens": episode.output_tokens,
        }
        for name, value in row.items():
            if isinstance(value, int | float):
                values[name].append(value)
    for episode in (rollout.episode for rollout in rollouts if rollout.episode.error is not None):
        for wire in episode.tripped:  # what happened before an error still happened
            values[f"tripped/{wire}"].append(1)
    scored = sum(rollout.reward is not None for rollout in rollouts)
    counts = {"scored": scored, "unscored": len(finished) - scored, "errored": len(rollouts) - len(finished)}
    return {name: fmean(each) for name, each in values.items()} | counts
