"""The steps that gates are made of, on a secret that is known to lie in a range."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from watchgym.components.fss.parties import Masked, Party
from watchgym.components.fss.ring import Words, words

Polynomial: TypeAlias = Sequence[int]  # the constant first

_CASES = np.array([1, 0], np.uint64)[:, None, None]
_NO_OFFSET = np.zeros(1, np.uint64)


class Opened:
    """A secret from `low` to `high`, opened under a mask with one bit to spare.

    The spare bit shows a wrap without a comparison: the sum wrapped if the mask's top bit is set and the sum's
    is not. `valid_bits` are those to which the shares add up; without one to spare, they are first widened.
    """

    def __init__(self, party: Party, x: Words, low: int, high: int, valid_bits: int = 64) -> None:
        self._party, self._low, bits = party, low, (high - low).bit_length() + 1
        x = x - party.public(words([low]))
        self._masked = party.hide(x if bits <= valid_bits else _widened(party, x, valid_bits), bits)

    def locate(self, cuts: Sequence[int]) -> Masked:
        """The packed comparison: one key tests every cut. It gives the masked number of the interval."""
        party, masked, numbers = self._party, self._masked, np.arange(len(cuts) + 1, dtype=np.uint8)
        below = party.compare(masked, masked.bits - 1, words([cut - self._low for cut in cuts]), signs=True)
        index = np.bitwise_xor.reduce(below * (numbers[:-1] ^ numbers[1:])[:, None]) ^ party.public(
            numbers[-1:]
        )
        return party.hide_index(index, len(cuts).bit_length())

    def evaluate(self, index: Masked, pieces: Sequence[Polynomial], bits: int = 64) -> Words:
        """The vector lookup. Its polynomials are moved by the mask, so they are read at the opened value."""
        masked, width = self._masked, max(map(len, pieces))

        def rows(numbers: Words) -> Words:
            padded = words([[*piece, *[0] * (width - len(piece))] for piece in pieces]).T
            table = padded[:, None, np.minimum(numbers, len(pieces) - 1)].repeat(2, axis=1)
            move = words([self._low]) - masked.value + _CASES * (masked.top << np.uint64(masked.bits))
            for start in range(width - 1):  # Taylor's shift, by repeated synthetic division
                for power in range(width - 2, start - 1, -1):
                    table[power] += table[power + 1] * move
            return table

        *lower, value = self._party.look_up(index, masked.top, rows, width, bits)
        for coefficient in reversed(lower):
            value = value * masked.value + coefficient
        return value  # type: ignore[no-any-return]

    def shifted(self, shift: int) -> Words:
        """Exactly x >> shift, if `low` is a multiple of 2**shift."""
        party, masked, by = self._party, self._masked, np.uint64(shift)
        borrow = party.hide_index(party.compare(masked, shift, _NO_OFFSET, signs=False)[0], 1)

        def rows(borrows: Words) -> Words:
            wrap = _CASES * (masked.top << np.uint64(masked.bits - shift))
            return (wrap + words([self._low >> shift]) - (masked.value >> by) - borrows)[None]

        return party.public(masked.value >> by) + party.look_up(borrow, masked.top, rows, 1, 64)[0]  # type: ignore[no-any-return]


def aligned(low: int, high: int, shift: int) -> tuple[int, int]:
    """The range, widened to whole multiples of 2**shift."""
    return low >> shift << shift, high | (1 << shift) - 1


def moved(polynomial: Polynomial, by: int) -> list[int]:
    """The coefficients of p(x + by)."""
    terms = list(enumerate(polynomial))
    return [sum(c * math.comb(k, power) * by ** (k - power) for k, c in terms[power:]) for power, _ in terms]


def _widened(party: Party, x: Words, bits: int) -> Words:
    """Shares modulo 2**64 of a secret that may fill all its bits."""
    masked = party.hide(x, bits)
    wrapped = party.hide_index(party.compare(masked, bits, _NO_OFFSET, signs=False)[0], 1)

    def rows(wraps: Words) -> Words:
        return np.stack([(wraps << np.uint64(bits)) - masked.value] * 2)[None]

    return party.public(masked.value) + party.look_up(wrapped, masked.top, rows, 1, 64)[0]  # type: ignore[no-any-return]
