"""Keep the keys and values of recent sequences, so that an episode's next turn reads only what is new."""

import bisect
from collections.abc import Sequence
from typing import TypeAlias

import torch

# One sequence's keys and values for each layer, each of shape (1, heads, tokens, width).
States: TypeAlias = list[tuple[torch.Tensor, torch.Tensor]]

_BUDGET_BYTES = 2 << 30
_MOST_ENTRIES = 256


class PrefixCache:
    def __init__(self) -> None:
        self._entries: list[tuple[list[int], States]] = []

    def longest(self, tokens: list[int]) -> tuple[int, States]:
        """How many of the leading `tokens` are known, and their states."""
        matches = ((shared_length(tokens, known), states) for known, states in self._entries)
        length, states = max(matches, key=lambda match: match[0], default=(0, []))
        return length, [(keys[:, :, :length], values[:, :, :length]) for keys, values in states if length]

    def add(self, tokens: list[int], states: States) -> None:
        self._entries = [entry for entry in self._entries if entry[0] != tokens[: len(entry[0])]]
        self._entries.append((tokens, states))
        del self._entries[:-_MOST_ENTRIES]
        sizes = [sum(keys.nbytes + values.nbytes for keys, values in held) for _, held in self._entries]
        while sum(sizes) > _BUDGET_BYTES:
            del self._entries[0], sizes[0]


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect.bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])
