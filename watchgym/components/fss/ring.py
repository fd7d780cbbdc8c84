"""Fixed-point numbers in a ring. Every share and word is a uint64, which wraps as the ring does."""

import math
import os
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from watchgym.core.errors import UsageError
from watchgym.core.statistics import Array

Words: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Ring:
    """Shares have `bits` bits. A value has `fraction` bits after the point, and is below 2**`integer`."""

    bits: int = 48
    fraction: int = 12
    integer: int = 10

    def __post_init__(self) -> None:
        if any(type(each) is not int or each < 1 for each in (self.bits, self.fraction, self.integer)):
            raise UsageError("a ring's bits, fraction and integer are whole numbers of at least 1")
        if not self.fraction + self.integer < self.bits <= 64:
            raise UsageError("a ring has at most 64 bits, and more than its fraction and integer together")

    @property
    def limit(self) -> int:
        """Encoded values run from minus this to one below it."""
        return 1 << self.fraction + self.integer


def encode(ring: Ring, values: Any) -> Words:
    try:
        scaled = np.round(np.asarray(values, float) * 2.0**ring.fraction)
    except (TypeError, ValueError):
        raise UsageError("the values must be an array of numbers") from None
    if not ((-ring.limit <= scaled) & (scaled < ring.limit)).all():
        raise UsageError(f"overflow: values must be finite and within ±{2**ring.integer:,}; raise `integer`")
    return words(scaled.astype(np.int64))


def decode(ring: Ring, encoded: Words) -> Array:
    spare = 64 - ring.bits
    values: Array = ((encoded << np.uint64(spare)).view(np.int64) >> spare) / 2.0**ring.fraction
    return values


def words(integers: Any) -> Words:
    """Modulo 2**64. Python's integers may be of any size."""
    if isinstance(integers, np.ndarray) and integers.dtype != object:
        return integers.astype(np.int64, copy=False).view(np.uint64)
    return np.array(np.asarray(integers, object) % 2**64, np.uint64)


def low_bits(values: Words, bits: int) -> Words:
    return values & np.uint64((1 << bits) - 1)


def random_words(*shape: int, bits: int = 64) -> Words:
    """From the system's randomness. Nothing in this package can be seeded."""
    size = next(each for each in (1, 2, 4, 8) if 8 * each >= bits)
    drawn = np.frombuffer(os.urandom(size * math.prod(shape)), f"u{size}")
    return low_bits(drawn.astype(np.uint64), bits).reshape(shape)


def split(values: Words, bits: int = 64) -> tuple[Words, Words]:
    """Two shares that add up to the values, modulo 2**bits. Each alone is uniform."""
    first = random_words(*values.shape, bits=bits)
    return first, low_bits(values - first, bits)
