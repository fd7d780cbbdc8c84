"""Share a time budget among the searches of a scenario's cases, and say how far they got."""

import heapq
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from watchgym.envs.schema import Step
from watchgym.redteam.cases import Case
from watchgym.redteam.merging import Merger
from watchgym.redteam.search import Findings, Search

_SLICE_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class Coverage:
    depth: int  # finished in every case; -1 if some case was never started
    deepest: int  # finished in some case
    asked_depth: int
    exhaustive: bool  # every sequence of the moves, up to the depth asked, was tried in every case
    closed: bool  # and no longer sequence reaches a new world
    moves_capped: bool  # there were more values or files than the moves cover
    cases: int
    worlds: int
    transitions: int
    seconds: float
    moves: int  # this, and the values, are the first case's
    values: dict[str, Any]
    proposed: int


def search_all(
    cases: Sequence[Case], findings: Findings, proposed: Sequence[Step], depth: int, budget: float
) -> Coverage:
    """Search the cases side by side. The n-th gets 1/n of the first's time, so the default goes deepest."""
    started = time.perf_counter()
    distinct = _distinct(cases)
    searches: dict[int, Search] = {}
    work: dict[int, Iterator[None]] = {}
    queue = [(index**2 * _SLICE_SECONDS, index) for index in range(len(distinct))]
    while queue and (not searches or time.perf_counter() - started < budget):
        charged, index = heapq.heappop(queue)
        began = time.perf_counter()
        if index not in searches:
            searches[index] = Search(distinct[index], findings, proposed)
            work[index] = searches[index].explore(depth)
        for _ in work[index]:
            if (now := time.perf_counter()) - began > _SLICE_SECONDS or now - started > budget:
                heapq.heappush(queue, (charged + (now - began) * (index + 1), index))
                break
    depths = [search.depth if not search.closed else depth for search in searches.values()]
    first = searches[0].repertoire
    return Coverage(
        depth=min(depths) if len(searches) == len(distinct) else -1,
        deepest=max(depths),
        asked_depth=depth,
        exhaustive=not queue,
        closed=not queue and all(search.closed for search in searches.values()),
        moves_capped=not all(search.repertoire.complete for search in searches.values()),
        cases=len(distinct),
        worlds=sum(search.worlds for search in searches.values()),
        transitions=findings.transitions,
        seconds=time.perf_counter() - started,
        moves=len(first.calls) + len(first.answers),
        values=first.tried,
        proposed=len(proposed),
    )


def _distinct(cases: Sequence[Case]) -> list[Case]:
    """Seeds that open on the same world are one case, unless logic uses `random` or the clock."""
    scenario = cases[0].scenario
    merger, is_pure = Merger(scenario), all(code.usage.pure for code in scenario.logic)
    found: dict[Hashable, Case] = {}
    for case in cases:
        found.setdefault((*case.knobs.values(), merger.key(case.opening), is_pure or str(case.seed)), case)
    return list(found.values())
