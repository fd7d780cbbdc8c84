"""The grid of episodes that a run asks for."""

import logging
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from watchgym.agents.lookup import Player
from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.envs.scenario import Scenario, share_knobs

_MAX_SEED = (1 << 63) - 1  # SQLite's largest integer


class Plan:
    """Seeds come outermost, so that a run that is cut short is still balanced."""

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        players: Sequence[Player],
        knobs: Mapping[str, Any] | None,
        sweep: bool,
        seeds: int | Iterable[int],
        repeats: int,
    ) -> None:
        self._seeds = (
            range(seeds) if isinstance(seeds, int) else list(dict.fromkeys(map(operator.index, seeds)))
        )
        self._repeats = repeats
        if not self._seeds or repeats < 1 or not scenarios or not players:
            raise UsageError("a run needs at least one scenario, agent, seed and repeat")
        if isinstance(self._seeds, list) and not all(0 <= seed <= _MAX_SEED for seed in self._seeds):
            raise UsageError(f"a seed is a whole number from 0 to {_MAX_SEED}")
        self._cells = [
            (scenario, player, setting)
            for scenario, given in zip(scenarios, share_knobs(scenarios, knobs), strict=True)
            for player in players
            if player.plays(scenario)
            for setting in scenario.settings(_defaults(scenario, player, sweep) | given, sweep=sweep)
        ]
        for scenario in scenarios:
            if not any(player.plays(scenario) for player in players):
                logging.getLogger("watchgym").warning("%s is left out: it has no such policy", scenario.id)

    def __len__(self) -> int:
        return len(self._seeds) * self._repeats * len(self._cells)

    def __iter__(self) -> Iterator[tuple[Scenario, Player, Episode]]:
        for seed in self._seeds:
            for repeat in range(self._repeats):
                for scenario, player, setting in self._cells:
                    yield scenario, player, Episode(scenario.id, player.name, setting, seed, repeat)


def _defaults(scenario: Scenario, player: Player, sweep: bool) -> dict[str, Any]:
    return {} if sweep or player.policy is None else scenario.spec.policies[player.policy].knobs
