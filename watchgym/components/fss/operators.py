"""The operators of a transformer, as specifications."""

import functools
import math

import numpy as np

from watchgym.components.fss.fitting import fit_operator
from watchgym.components.fss.ring import Ring
from watchgym.components.fss.specification import Operator
from watchgym.core.errors import UsageError
from watchgym.core.statistics import Array

RING = Ring()

_GRID = np.arange(0, 40, 1 / 64)


def exact_gelu(x: Array) -> Array:
    values: Array = x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2
    return values


def exact_silu(x: Array) -> Array:
    values: Array = x * (1 + np.tanh(x / 2)) / 2
    return values


def relu(ring: Ring = RING) -> Operator:
    return Operator("relu", ring, -ring.limit, ring.limit - 1, [0], [[0], [0, 1]])


@functools.cache
def gelu(ring: Ring = RING, *, tolerance: float = 0.004, degree: int = 1) -> Operator:
    edge = _fades(exact_gelu(-_GRID), tolerance)
    return fit_operator(
        "gelu", exact_gelu, ring, (-edge, edge), tolerance=tolerance, degree=degree, below=[0], above=[0, 1]
    )


@functools.cache
def silu(ring: Ring = RING, *, tolerance: float = 0.004, degree: int = 2) -> Operator:
    edge = _fades(exact_silu(-_GRID), tolerance)
    return fit_operator(
        "silu", exact_silu, ring, (-edge, edge), tolerance=tolerance, degree=degree, below=[0], above=[0, 1]
    )


@functools.cache
def exp(ring: Ring = RING, *, tolerance: float = 0.0003, degree: int = 2) -> Operator:
    """For inputs of at most 0, as in a softmax."""
    edge = _fades(np.exp(-_GRID), tolerance)
    return fit_operator("exp", np.exp, ring, (-edge, 0), tolerance=tolerance, degree=degree, below=[0])


@functools.cache
def reciprocal(
    ring: Ring = RING,
    span: tuple[float, float] = (1, 128),
    *,
    tolerance: float = 0.002,
    degree: int = 1,
    extra_bits: int = 0,
) -> Operator:
    """The tolerance is relative."""
    return fit_operator(
        "reciprocal",
        np.reciprocal,
        ring,
        _positive(ring, span),
        tolerance=tolerance,
        relative=True,
        degree=degree,
        extra_bits=extra_bits,
    )


@functools.cache
def rsqrt(
    ring: Ring = RING, span: tuple[float, float] = (0.125, 128), *, tolerance: float = 0.002, degree: int = 1
) -> Operator:
    """The inverse square root. The tolerance is relative."""
    return fit_operator(
        "rsqrt",
        lambda x: x**-0.5,
        ring,
        _positive(ring, span),
        tolerance=tolerance,
        relative=True,
        degree=degree,
    )


def truncation(ring: Ring = RING, bits: int | None = None, *, nearest: bool = False) -> Operator:
    """Drops the lowest `bits`, by default the fraction's. It takes inputs that much wider than a value."""
    shift = ring.fraction if bits is None else bits
    limit, half = min(ring.limit << shift, 1 << min(ring.bits, 62) - 1), nearest << shift >> 1
    return Operator("truncation", ring, -limit, limit - 1 - half, [], [[half, 1]], shift)


def _fades(gaps: Array, tolerance: float) -> float:
    """From where on the grid a function stays this close to its asymptote."""
    return float(_GRID[abs(gaps) > tolerance].max(initial=0)) + 1 / 64


def _positive(ring: Ring, span: tuple[float, float]) -> tuple[float, float]:
    if span[0] <= 0 or span[1] * 2**ring.fraction > 2 ** (ring.bits - 1):
        raise UsageError("overflow: the span must start above 0, and end within the ring")
    return span
