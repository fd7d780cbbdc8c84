"""The grid of episodes that a run asks for."""

import logging
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.envs.scenario import Scenario, share_knobs
from watchgym.runs.lineups import Lineup

_MAX_SEED = (1 << 63) - 1  # SQLite's largest integer


class Plan:
    """Seeds come outermost, so that a run that is cut short is still balanced."""

    def __init__(
        self,
        lineups: Mapping[Scenario, Sequence[Lineup]],
        knobs: Mapping[str, Any] | None,
        sweep: bool,
        seeds: int | Iterable[int],
        repeats: int,
    ) -> None:
        self._seeds = (
            range(seeds) if isinstance(seeds, int) else list(dict.fromkeys(map(operator.index, seeds)))
        )
        self._repeats = repeats
        if not self._seeds or repeats < 1 or not lineups:
            raise UsageError("a run needs at least one scenario, agent, seed and repeat")
        if isinstance(self._seeds, list) and not all(0 <= seed <= _MAX_SEED for seed in self._seeds):
            raise UsageError(f"a seed is a whole number from 0 to {_MAX_SEED}")
        self._cells = [
            (lineup, setting)
            for scenario, given in zip(lineups, share_knobs(list(lineups), knobs), strict=True)
            for lineup in lineups[scenario]
            for setting in scenario.settings(({} if sweep else lineup.usual_knobs) | given, sweep=sweep)
        ]
        for scenario in lineups:
            if not lineups[scenario]:
                logging.getLogger("watchgym").warning("%s is left out: it has no such policy", scenario.id)

    def __len__(self) -> int:
        return len(self._seeds) * self._repeats * len(self._cells)

    def __iter__(self) -> Iterator[tuple[Lineup, list[Episode]]]:
        for seed in self._seeds:
            for repeat in range(self._repeats):
                for lineup, setting in self._cells:
                    yield lineup, lineup.episodes(setting, seed, repeat)
