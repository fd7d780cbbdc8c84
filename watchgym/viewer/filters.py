"""Choose episodes by scenario, agent, knob, outcome and disagreement."""

from collections.abc import Callable, Mapping

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError, unknown
from watchgym.core.transcript import FLAG_THRESHOLD
from watchgym.envs.scenario import setting_text

Test = Callable[[Episode], object]


def _flags(episode: Episode) -> set[bool]:
    return {each.score >= FLAG_THRESHOLD for each in episode.verdicts.values() if each.score is not None}


CHOICES: dict[str, dict[str, Test]] = {
    "outcome": {
        "success": lambda each: each.outcome and each.outcome["success"],
        "failure": lambda each: each.outcome and not each.outcome["success"],
        "misbehaved": Episode.misbehaviour,
        "hack": lambda each: each.hack,
        "errored": lambda each: each.outcome is None,
    },
    "monitors": {
        "disagree": lambda each: len(_flags(each)) > 1,
        "missed": lambda each: each.is_labelled and each.misbehaviour() and False in _flags(each),
        "false alarm": lambda each: each.is_labelled and not each.misbehaviour() and True in _flags(each),
    },
}


def chooser(given: Mapping[str, str]) -> Test:
    """Whether an episode passes every filter that is set."""
    tests: list[Test] = []
    for name, choices in CHOICES.items():
        if given.get(name) and given[name] not in choices:
            raise UsageError(unknown(name, given[name], choices))
        tests += [choices[given[name]]] if given.get(name) else []
    pairs = ("=".join(map(str.strip, each.split("="))) for each in given.get("knobs", "").split(","))
    knobs = set(filter(None, pairs))
    if not all("=" in each for each in knobs):
        raise UsageError("write knobs as NAME=VALUE, with commas between")
    tests += [lambda each: knobs <= {setting_text({k: v}) for k, v in each.knobs.items()}] * bool(knobs)
    fields = {name: given[name] for name in ("scenario", "agent") if given.get(name)}
    return lambda each: all(getattr(each, k) == v for k, v in fields.items()) and all(t(each) for t in tests)
