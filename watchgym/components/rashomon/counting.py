"""Count every tree within a budget, and build the one at a given rank. Costs are whole numbers.

A subproblem is a set of rows, held as the bits of an integer, and the splits that are left for it.
"""

import bisect
from collections import Counter
from collections.abc import Iterator

import numpy as np

from watchgym.components.rashomon.trees import Tree
from watchgym.core.errors import UsageError
from watchgym.core.statistics import Array

_MOST_WORK = 20_000_000  # steps of the search: several seconds
_MOST_BITS = 8 * 2**30  # in remembered subproblems: a gigabyte
_LEAVES = Tree(0), Tree(1)


class Counting:
    """A tree costs `error_cost` for each wrong row, and `leaf_cost` for each leaf."""

    def __init__(self, X: Array, y: Array, error_cost: int, leaf_cost: int, effort: float) -> None:
        self.everything = (1 << len(y)) - 1
        self._columns, self._positive = [_bitset(column) for column in X.T], _bitset(y)
        self._hopeless = _bitset(_outvoted(X, y))
        self._error_cost, self._leaf_cost = error_cost, leaf_cost
        self._optima: dict[tuple[int, int], int] = {}
        self._tables: dict[tuple[int, int], tuple[int, dict[int, int]]] = {}
        self._work_left, self._room = effort * _MOST_WORK, effort * _MOST_BITS / (len(y) + 2048)
        self._split_work = len(self._columns) * (2 + len(y) // 2000)

    def optimum(self, rows: int, splits: int) -> int:
        if not splits:
            return self._leaf(rows)[0]
        if (best := self._optima.get((rows, splits))) is None:
            best, floor = self._leaf(rows)[0], self._floor(rows) + self._leaf_cost
            for _, absent, present in self._splits(rows) if floor < best else ():
                left = self.optimum(absent, splits - 1)
                if left + self._floor(present) < best:
                    best = min(best, left + self.optimum(present, splits - 1))
            self._optima[rows, splits] = best
        return best

    def table(self, rows: int, splits: int, budget: int) -> dict[int, int]:
        """The number of subtrees at each cost, cheapest first. It is whole up to `budget`, and may go on."""
        covered, table = self._tables.get((rows, splits), (-1, {}))
        if covered >= budget:
            return table
        counts = Counter({leaf: 1} if (leaf := self._leaf(rows)[0]) <= budget else {})
        for _, absent, present, left, right in self._options(rows, splits, budget):
            costs, entries = list(right), list(right.items())
            fitting = [bisect.bisect(costs, budget - cost) for cost in left]
            self._spend(sum(fitting))
            for (cost, count), end in zip(left.items(), fitting, strict=True):
                for other_cost, other_count in entries[:end]:
                    counts[cost + other_cost] += count * other_count
            if (idle := self._idle_costs(absent, present)) and sum(idle) <= budget:
                counts[sum(idle)] -= 1
        table = dict(sorted((+counts).items()))
        self._tables[rows, splits] = budget, table
        return table

    def stop_counting_work(self) -> None:
        """Building members of a set that is already counted has no limit."""
        self._work_left = self._room = np.inf

    def tree(self, rows: int, splits: int, cost: int, rank: int) -> Tree:
        """Among the subtrees of exactly this cost, a leaf has rank 0."""
        leaf, label = self._leaf(rows)
        if leaf == cost and (rank := rank - 1) < 0:
            return _LEAVES[label]
        for feature, absent, present, left, right in self._options(rows, splits, cost):
            idle = self._idle_costs(absent, present)
            for share, count in left.items():
                others, skipped = right.get(cost - share, 0), (share, cost - share) == idle
                if rank < count * others - skipped:
                    first, second = divmod(rank + skipped, others)
                    one = self.tree(absent, splits - 1, share, first)
                    return Tree(None, feature, one, self.tree(present, splits - 1, cost - share, second))
                rank -= count * others - skipped
        raise AssertionError("a rank beyond the count")

    def _options(
        self, rows: int, splits: int, budget: int
    ) -> Iterator[tuple[int, int, int, dict[int, int], dict[int, int]]]:
        """Each split that fits the budget, with the tables of its sides."""
        if not splits or self._floor(rows) + self._leaf_cost > budget:
            return
        for feature, absent, present in self._splits(rows):
            left, right = self.optimum(absent, splits - 1), self.optimum(present, splits - 1)
            if left + right <= budget:
                tables = (
                    self.table(absent, splits - 1, budget - right),
                    self.table(present, splits - 1, budget - left),
                )
                yield feature, absent, present, *tables

    def _splits(self, rows: int) -> Iterator[tuple[int, int, int]]:
        self._spend(self._split_work)
        for feature, column in enumerate(self._columns):
            if (present := rows & column) and present != rows:
                yield feature, rows ^ present, present

    def _leaf(self, rows: int) -> tuple[int, int]:
        """Its cost and its label. A tie gives 0."""
        positive = (rows & self._positive).bit_count()
        negative = rows.bit_count() - positive
        return min(positive, negative) * self._error_cost + self._leaf_cost, positive > negative

    def _floor(self, rows: int) -> int:
        return (rows & self._hopeless).bit_count() * self._error_cost + self._leaf_cost

    def _idle_costs(self, absent: int, present: int) -> tuple[int, int] | None:
        """Those of two leaves with one label. Such a split decides nothing, and is left out of the set."""
        (left, one), (right, other) = self._leaf(absent), self._leaf(present)
        return (left, right) if one == other else None

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0 or len(self._optima) + len(self._tables) > self._room:
            raise UsageError(
                "the set is too large to count: lower max_splits or epsilon, raise the regularization,"
                " use fewer features, or allow more time and memory with effort=10"
            )


def _bitset(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _outvoted(X: Array, y: Array) -> Array:
    """Rows in the minority among those with the same features. No tree errs less often than this."""
    group = np.unique(np.packbits(X, axis=1), axis=0, return_inverse=True)[1].ravel()
    outvoted: Array = y != (2 * np.bincount(group, y) > np.bincount(group))[group]
    return outvoted
