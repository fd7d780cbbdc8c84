"""The Rashomon set of sparse trees: counted exactly, and built member by member."""

import bisect
import itertools
import math
import operator
import random
import sys
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from watchgym.components.rashomon.counting import Counting
from watchgym.components.rashomon.trees import Tree, labelled_rows
from watchgym.core.errors import UsageError

MOST_LISTED = 1_000_000
_MOST_SPLITS = 12


class TreeSet:
    """What `tree_set` returns. Members are in order of objective, so `members[0]` is the best.

    `count` is the length, and is there even when `len` cannot hold it. `optimum` and `bound` are objectives.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        regularization: float,
        epsilon: float,
        max_splits: int,
        additive: bool,
        groups: Sequence[Sequence[int]],
        effort: float,
    ) -> None:
        self.X, self.y = labelled_rows(X, y)
        if type(max_splits) is not int or not 0 <= max_splits <= _MOST_SPLITS:
            raise UsageError(f"max_splits must be a whole number from 0 to {_MOST_SPLITS}")
        self.groups = _completed(groups, self.X.shape[1])
        self.settings: dict[str, Any] = {"regularization": regularization, "epsilon": epsilon}
        self.settings |= {"max_splits": max_splits, "additive": additive, "effort": effort}
        penalty, slack = _exact("regularization", regularization), _exact("epsilon", epsilon)
        self._scale = len(self.y) * penalty.denominator
        costs = penalty.denominator, len(self.y) * penalty.numerator
        self._counting = Counting(self.X, self.y, *costs, float(_exact("effort", effort)))
        self._root = self._counting.everything, max_splits
        best = self._counting.optimum(*self._root)
        budget = math.floor(best + slack * (self._scale if additive else best))
        table = self._counting.table(*self._root, budget)
        self._counting.stop_counting_work()
        self._costs, self._starts = list(table), [0, *itertools.accumulate(table.values())]
        self.count, self.optimum, self.bound = self._starts[-1], best / self._scale, budget / self._scale

    def __len__(self) -> int:
        if self.count > sys.maxsize:
            raise UsageError(f"the set has {self.count:,} trees, which `len` cannot hold; use `count`")
        return self.count

    def __getitem__(self, index: int) -> Tree:
        index = range(self.count)[operator.index(index)]
        level = bisect.bisect(self._starts, index) - 1
        return self._counting.tree(*self._root, self._costs[level], index - self._starts[level])

    def __iter__(self) -> Iterator[Tree]:
        if self.count > MOST_LISTED:
            raise UsageError(f"{self.count:,} trees are too many to list; `sample` some, or lower epsilon")
        return map(self.__getitem__, range(self.count))

    def objective(self, tree: Tree, X: Any = None, y: Any = None) -> float:
        """Error rate plus the penalty for leaves, by default on the set's own rows."""
        rows, labels = (self.X, self.y) if X is None else labelled_rows(X, y, self.X.shape[1])
        penalty = self.settings["regularization"] * len(list(tree.leaves()))
        return float((tree.predict(rows) != labels).mean() + penalty)

    def sample(self, count: int, *, seed: int = 0) -> list[Tree]:
        """The best, and others drawn uniformly without repeats. All members, if there are no more."""
        if not 1 <= count <= MOST_LISTED:
            raise UsageError(f"a sample has from 1 to {MOST_LISTED:,} trees")
        rng, ranks = random.Random(seed), {0}
        if self.count <= 2 * count:
            ranks.update(rng.sample(range(1, self.count), min(count, self.count) - 1))
        while len(ranks) < min(count, self.count):
            ranks.add(rng.randrange(self.count))
        return [self[rank] for rank in sorted(ranks)]


def tree_set(
    X: Any,
    y: Any,
    *,
    regularization: float = 0.01,
    epsilon: float = 0.05,
    max_splits: int = 3,
    additive: bool = False,
    groups: Sequence[Sequence[int]] = (),
    effort: float = 1,
) -> TreeSet:
    """Every tree whose error rate plus `regularization` times its leaves is within `epsilon` of the least.

    Args:
        X: Rows of zeros and ones.
        epsilon: A share of the least objective, or with `additive` an amount.
        max_splits: On one path.
        groups: Columns that go together, such as one-hot or threshold columns. Attacks and reconstructions
            give each group only the patterns that it has in `X`.
        effort: Multiplies the limits on time and memory, past which the search is refused.
    """
    return TreeSet(X, y, regularization, epsilon, max_splits, additive, groups, effort)


def _exact(name: str, value: float) -> Fraction:
    """The number as it was written, so that a tree on the boundary is in the set."""
    try:
        if (exact := Fraction(str(value))) >= 0:
            return exact
    except ValueError:
        pass
    raise UsageError(f"{name} must be a number of at least 0, not {value!r}")


def _completed(groups: Sequence[Sequence[int]], columns: int) -> list[list[int]]:
    named = [column for group in groups for column in group]
    if len(set(named)) < len(named) or not set(named) <= set(range(columns)):
        raise UsageError(f"groups must name columns from 0 to {columns - 1}, each at most once")
    return [*map(list, filter(len, groups)), *([column] for column in range(columns) if column not in named)]
