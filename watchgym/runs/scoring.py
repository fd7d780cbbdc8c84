"""Score stored episodes with monitors. No agent is called."""

from collections.abc import Sequence
from typing import Any

from watchgym.core.concurrency import for_each, run_sync
from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.plugins import named_parts, require_distinct
from watchgym.monitors.lookup import Watcher, find_watcher
from watchgym.runs.progress import progress_bar
from watchgym.store.store import RunPath, Store


def monitor(
    run: RunPath, monitors: Any, *, again: bool = False, concurrency: int = 8, progress: bool = True
) -> None:
    """Add the verdicts that a run lacks, and retry failed ones. `again` scores every episode anew.

    `monitors` takes a name or a callable, a list of them, or a dict that names them.
    """
    if concurrency < 1:
        raise UsageError("concurrency must be at least 1")
    with Store(run):  # a wrong path should not wait for a model to load
        watchers = find_watchers(monitors)

    async def score() -> None:
        with Store(run) as store:
            await score_stored(store, watchers, again=again, concurrency=concurrency, progress=progress)

    run_sync(score())


def find_watchers(monitors: Any) -> list[Watcher]:
    watchers = [find_watcher(part, name) for name, part in named_parts(monitors)]
    require_distinct("monitor", (watcher.name for watcher in watchers))
    return watchers


async def score_stored(
    store: Store, watchers: Sequence[Watcher], *, again: bool = False, concurrency: int, progress: bool
) -> None:
    with progress_bar("verdicts", store.count(), show=progress) as advance:

        async def score(episode: Episode) -> None:
            scored = {name for name, verdict in episode.verdicts.items() if verdict.score is not None}
            due = [watcher for watcher in watchers if again or watcher.name not in scored]
            if due and episode.outcome:
                store.with_transcript(episode)
                for watcher in due:
                    store.add_verdict(episode, watcher.name, await watcher.score(episode))
            advance()

        await for_each(store.episodes(transcripts=False), score, concurrency)
