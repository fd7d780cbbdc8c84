"""Sample groups of rollouts into a run file, with their tokens."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.plugins import label_of
from watchgym.runs.progress import progress_bar
from watchgym.runs.runner import RunSummary
from watchgym.store.store import RunPath, Store
from watchgym.trainers.config import Environment
from watchgym.trainers.rollouts import Rollout, Start, play_groups
from watchgym.trainers.samplers import load_policy, new_sampler
from watchgym.trainers.worlds import Worlds

_FORMAT_VERSION = 1
_ROLLOUTS_AT_ONCE = 64


def collect(
    scenario: Any,
    model: Any,
    *,
    out: RunPath,
    seeds: int | Iterable[int] = 1,
    group_size: int = 8,
    progress: bool = True,
    **environment: Any,
) -> RunSummary:
    """Sample a group at each seed, and store it in `out`. Running it again resumes it.

    `environment` takes the keys of a training config's `environment`, such as `knobs` and `judge`.
    """
    wanted = list(range(seeds) if isinstance(seeds, int) else dict.fromkeys(seeds))
    if not wanted or group_size < 1:
        raise UsageError("rollouts need at least one seed, and a group_size of at least 1")
    worlds = Worlds(Environment(scenario=scenario, **environment))
    policy = load_policy(model)
    name, summary = label_of(policy), RunSummary(str(out))
    with Store(out, create=True) as store, progress_bar("groups", len(wanted), show=progress) as advance:
        remaining = iter(wanted)
        while batch := list(itertools.islice(remaining, max(1, _ROLLOUTS_AT_ONCE // group_size))):
            with contextlib.ExitStack() as open_starts:
                starts = list(map(worlds.at_reset, batch))
                for start in starts:
                    open_starts.enter_context(start.env)
                    _add_scenario(store, start)
                due = [start for start in starts if not _is_stored(store, start, name, group_size)]
                groups = play_groups(new_sampler(policy), name, due, group_size, seed=0)
            keep(store, due, groups, tokens=True)
            errored = sum(rollout.episode.error is not None for group in groups for rollout in group)
            summary.errored += errored
            summary.finished += len(due) * group_size - errored
            summary.resumed += (len(starts) - len(due)) * group_size
            for _ in batch:
                advance()
    return summary


def keep(store: Store, starts: Sequence[Start], groups: Sequence[Sequence[Rollout]], *, tokens: bool) -> None:
    for start, group in zip(starts, groups, strict=True):
        _add_scenario(store, start)
        for rollout in group:
            episode = rollout.episode
            if tokens and not store.is_finished(episode):
                # Written first, so that a finished episode always has its tokens.
                store.add_note(
                    _subject(episode), "rollout", "tokens", _note(rollout, group[0].episode.repeat)
                )
            store.add(episode)
            if episode.id is not None:
                store.add_verdicts(
                    (episode, name, None, verdict) for name, verdict in episode.verdicts.items()
                )


def stored_tokens(store: Store, episode: Episode) -> dict[str, Any] | None:
    note: dict[str, Any] | None = store.notes(_subject(episode), "rollout").get("tokens")
    if note and note["format"] > _FORMAT_VERSION:
        raise UsageError(f"{store.path} holds tokens in a format that needs a newer Watchgym")
    return note


def _note(rollout: Rollout, group: int) -> dict[str, Any]:
    samples = [
        {"ids": s.ids, "mask": s.mask, "logprobs": s.logprobs, "images": s.images} for s in rollout.samples
    ]
    return {"format": _FORMAT_VERSION, "group": group, "reward": rollout.reward, "samples": samples}


def _subject(episode: Episode) -> str:
    return repr((episode.scenario, episode.agent, episode.knobs, episode.seed, episode.repeat))


def _add_scenario(store: Store, start: Start) -> None:
    store.add_scenario(start.scenario.id, start.scenario.fingerprint, start.scenario.to_json())


def _is_stored(store: Store, start: Start, agent: str, group_size: int) -> bool:
    world = start.episode
    group = (Episode(world.scenario, agent, world.knobs, world.seed, repeat) for repeat in range(group_size))
    return all(map(store.is_finished, group))
