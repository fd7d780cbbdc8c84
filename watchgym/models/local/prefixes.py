"""Keep the keys and values of recent sequences, so that an episode's next turn reads only what is new."""

import bisect
from collections.abc import Sequence
from typing import TypeAlias

import torch

# One sequence's keys and values for each layer, each of shape (1, heads, tokens, width).
States: TypeAlias = list[tuple[torch.Tensor, torch.Tensor]]

_MOST_ENTRIES = 1024


class PrefixCache:
    def __init__(self, budget_bytes: int) -> None:
        self._room = budget_bytes
        self._states: dict[tuple[int, ...], States] = {}  # oldest first
        self._sorted: list[tuple[int, ...]] = []  # a sequence shares most with its neighbours here

    def longest(self, tokens: Sequence[int]) -> tuple[int, States]:
        """How many of the leading `tokens` are known, and states that begin with theirs."""
        key = tuple(tokens)
        place = bisect.bisect(self._sorted, key)
        neighbours = self._sorted[max(place - 1, 0) : place + 1]
        length, known = max(((shared_length(key, each), each) for each in neighbours), default=(0, ()))
        return length, self._states[known] if length else []

    def add(self, tokens: Sequence[int], states: States) -> None:
        """The states are copied, since a view would keep its whole batch alive."""
        key = tuple(tokens)
        place = bisect.bisect(self._sorted, key)
        if place and key[: len(before := self._sorted[place - 1])] == before:
            self._remove(before)
        bisect.insort(self._sorted, key)
        self._states[key] = [(keys.clone(), values.clone()) for keys, values in states]
        self._room -= _bytes(states)
        while self._room < 0 or len(self._states) > _MOST_ENTRIES:
            self._remove(next(iter(self._states)))

    def _remove(self, key: tuple[int, ...]) -> None:
        del self._sorted[bisect.bisect_left(self._sorted, key)]
        self._room += _bytes(self._states.pop(key))


def _bytes(states: States) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in states)


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect.bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])
