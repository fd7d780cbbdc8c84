"""Pool scores into a circuit."""

import heapq
from dataclasses import dataclass

import numpy as np

from watchgym.components.circuits.graph import Graph
from watchgym.components.circuits.settings import Pooling, Selection, Settings
from watchgym.core.statistics import Array

_DEFAULT_SHARE = 0.01
_FEWEST_BY_DEFAULT = 20


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """What `score_edges` returns. `values` has a row for each pair and a column for each of `edges`."""

    _graph: Graph
    _numbers: Array
    values: Array

    @property
    def edges(self) -> list[str]:
        return [self._graph.edges[number] for number in self._numbers]

    def circuit(
        self, size: int | None = None, *, pooling: Pooling = "mean", selection: Selection = "greedy"
    ) -> list[str]:
        """The names of at most `size` edges, by default 1% of the graph, with the strongest first."""
        settings = Settings.read({"size": size, "pooling": pooling, "selection": selection})
        pooled = np.zeros(len(self._graph))
        pooled[self._numbers] = pool(self.values, pooling)
        return [self._graph.edges[number] for number in select(self._graph, pooled, settings)]

    def __repr__(self) -> str:
        return "<scores of {:,} pairs on {:,} edges>".format(*self.values.shape)


def pool(scores: Array, pooling: Pooling) -> Array:
    pooled: Array = np.median(scores, axis=0) if pooling == "median" else scores.mean(axis=0, dtype=float)
    return pooled


def size_of(graph: Graph, settings: Settings) -> int:
    return min(len(graph), settings.size or max(_FEWEST_BY_DEFAULT, round(_DEFAULT_SHARE * len(graph))))


def select(graph: Graph, pooled: Array, settings: Settings) -> Array:
    """Edge numbers, strongest first. Ties go to the earlier edge.

    An edge that scores 0 is never taken: where nothing matters, ties alone would make a stable circuit.
    """
    order, size = strongest_first(pooled), size_of(graph, settings)
    return prune(graph, order[:size] if settings.selection == "top" else _grow(graph, order, size))


def strongest_first(pooled: Array) -> Array:
    return np.argsort(-np.abs(pooled), kind="stable")[: np.count_nonzero(pooled)]


def prune(graph: Graph, edges: Array) -> Array:
    """Keep the edges that lie on a path from the input to the logits."""
    while True:
        sources, targets = graph.source[edges], graph.target[edges]
        alive = np.isin(sources, [0, *targets]) & np.isin(targets, [len(graph.nodes) - 1, *sources])
        if alive.all():
            return edges
        edges = edges[alive]


def _grow(graph: Graph, order: Array, size: int) -> Array:
    """From the logits, keep adding the strongest edge into a node that is already in."""
    rank = np.full(len(graph), len(order))
    rank[order] = np.arange(len(order))
    frontier: list[int] = []
    chosen: list[int] = []
    reached, node = set(), len(graph.nodes) - 1
    while len(chosen) < size:
        if node not in reached:
            reached.add(node)
            frontier += rank[graph.incoming[node]].tolist()
            heapq.heapify(frontier)
        if not frontier or frontier[0] == len(order):
            break
        chosen.append(heapq.heappop(frontier))
        node = int(graph.source[order[chosen[-1]]])
    return order[sorted(chosen)]
