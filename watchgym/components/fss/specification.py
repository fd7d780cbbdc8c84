"""An operator's specification, and what it compiles to."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from watchgym.components.fss.parties import Engine, Party
from watchgym.components.fss.ring import Ring, Words, words
from watchgym.components.fss.steps import Opened, Polynomial, aligned, moved
from watchgym.core.errors import UsageError

MOST_PIECES = 256
_WIDEST = 62  # bits of a range, which leaves one to spare and one for the sign


@dataclass(frozen=True)
class Operator:
    """On encoded integers from `low` to `high`: the polynomial of x's interval, shifted right by `shift`.

    Each of the `cuts` starts an interval. `pieces` has each interval's coefficients, the constant first.
    """

    name: str
    ring: Ring
    low: int
    high: int
    cuts: Sequence[int]
    pieces: Sequence[Polynomial]
    shift: int = 0

    def __post_init__(self) -> None:
        numbers = (self.low, self.high, self.shift, *self.cuts, *itertools.chain(*self.pieces))
        if any(type(each) is not int for each in numbers) or self.shift < 0 or self.low >= self.high:
            raise UsageError(f"{self.name}: give whole numbers, a shift of at least 0, and low below high")
        if any(start >= end for start, end in self._intervals):
            raise UsageError(f"{self.name}: the cuts must ascend, above low and up to high")
        if not (len(self.cuts) + 1 == len(self.pieces) <= MOST_PIECES and all(map(len, self.pieces))):
            raise UsageError(f"{self.name}: give a piece more than there are cuts, and at most {MOST_PIECES}")
        if not self.cuts and len(self.pieces[0]) > 2:
            raise UsageError(
                f"{self.name}: a curved polynomial needs a cut, even with one curve on both sides"
            )
        least, most = self._unshifted
        if (self.high - self.low).bit_length() > min(self.ring.bits, _WIDEST):
            raise UsageError(f"overflow: the inputs of {self.name} need more than {self.ring.bits} bits")
        room = _WIDEST if self.cuts else min(self.ring.bits, _WIDEST)
        if (most - least).bit_length() > room or max(-least, most).bit_length() > _WIDEST:
            raise UsageError(f"overflow: the polynomials of {self.name} need more than {room} bits")

    def _on(self, engine: Engine, x: Words) -> Words:
        return engine.apply(self, x)

    def _clear(self, values: Words) -> Words:
        require_within(self.name, self.ring, values, self.low, self.high)
        width = max(map(len, self.pieces))
        table = words([[*piece, *[0] * (width - len(piece))] for piece in self.pieces]).view(np.int64)
        numbers, total = np.searchsorted(self.cuts, values, side="right"), np.zeros_like(values)
        for power in reversed(range(width)):
            total = total * values + table[numbers, power]
        return total >> self.shift

    def _secure(self, party: Party, shares: Words) -> Words:
        """One packed comparison and one vector lookup; then, for a shift, one small one of each."""
        least, most = self._unshifted
        valid = party.ring.bits
        if self.cuts:
            opened = Opened(party, shares, self.low, self.high, valid)
            valid = (most - least).bit_length() + 1 if self.shift else 64
            shares = opened.evaluate(opened.locate(self.cuts), self.pieces, valid)
        else:
            constant, slope = words([*self.pieces[0], 0][:2])[:, None]
            shares = shares * slope + party.public(constant)
        return Opened(party, shares, least, most, valid).shifted(self.shift) if self.shift else shares

    @property
    def _intervals(self) -> list[tuple[int, int]]:
        return list(itertools.pairwise([self.low, *self.cuts, self.high + 1]))

    @functools.cached_property
    def _unshifted(self) -> tuple[int, int]:
        """Bounds on the polynomials' values."""
        bounds = []
        for (start, end), piece in zip(self._intervals, self.pieces, strict=True):
            first, *terms = (c * (end - 1 - start) ** k for k, c in enumerate(moved(piece, start)))
            bounds += [
                first + sum(min(0, each) for each in terms),
                first + sum(max(0, each) for each in terms),
            ]
        return aligned(min(bounds), max(bounds), self.shift)


def require_within(name: str, ring: Ring, values: Words, low: int, high: int) -> None:
    if values.min() < low or values.max() > high:
        worst = values.min() if values.min() < low else values.max()
        least, most, given = (f"{each / 2**ring.fraction:,.10g}" for each in (low, high, worst))
        raise UsageError(f"overflow: {name} takes values from {least} to {most}, and got {given}")
