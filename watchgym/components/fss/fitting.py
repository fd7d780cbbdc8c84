"""Fit a specification to a smooth function, with as few pieces as a tolerance allows."""

import bisect
from collections.abc import Callable, Sequence

import numpy as np

from watchgym.components.fss.ring import Ring
from watchgym.components.fss.specification import MOST_PIECES, Operator
from watchgym.components.fss.steps import GRID_CELLS, moved
from watchgym.core.errors import UsageError
from watchgym.core.statistics import Array

_NODES = (1 - np.cos(np.linspace(0, np.pi, 257))) / 2  # Chebyshev's, on which least squares is near minimax
_FOR_CURVE = 0.9  # of the tolerance; the rest is for rounding the coefficients
_LARGEST_SHIFT = 56


def fit_operator(
    name: str,
    function: Callable[[Array], Array],
    ring: Ring,
    span: tuple[float, float],
    *,
    tolerance: float,
    relative: bool = False,
    degree: int = 1,
    below: Sequence[float] | None = None,
    above: Sequence[float] | None = None,
    extra_bits: int = 0,
) -> Operator:
    """Approximate `function` on the `span`, to within `tolerance` plus the rounding of the output.

    Args:
        relative: The tolerance is a share of the value.
        below: The constant, and any slope, of a line for inputs under the span. Without it they overflow.
        above: Likewise, over the span.
        extra_bits: Fractional bits that the output has beyond the ring's.
    """
    if not tolerance > 0 or degree not in (1, 2, 3) or not span[0] < span[1]:
        raise UsageError("give a tolerance above 0, a degree of 1, 2 or 3, and a span that ascends")
    unit, scale = 2**ring.fraction, 2 ** (ring.fraction + extra_bits)
    start, end = (round(each * unit) for each in span)
    start, end = max(start, -ring.limit) if below else start, min(end, ring.limit - 1) if above else end

    def sampled(first: int, last: int) -> tuple[Array, Array, Array]:
        """Encoded inputs, outputs, and the error allowed at each."""
        x = np.unique(np.round(first + (last - first) * _NODES))
        if not np.isfinite(y := function(x / unit) * scale).all():
            raise UsageError(f"{name} is not finite on its span")
        return x, y, np.maximum(tolerance * (abs(y) if relative else np.full(len(x), scale)), 0.25)

    def curve(first: int, last: int) -> tuple[Array, bool]:
        """Coefficients about the interval's middle, and whether they are close enough."""
        x, y, allowed = sampled(first, last)
        x, width = x - (first + last) // 2, max(last - first, 1)
        fitted = np.polynomial.polynomial.polyfit(x / width, y, min(degree, len(x) - 1), w=1 / allowed)
        errors = abs(np.polynomial.polynomial.polyval(x / width, fitted) - y)
        return fitted / float(width) ** np.arange(len(fitted)), bool((errors <= _FOR_CURVE * allowed).all())

    def divided(step: int) -> list[tuple[int, int]]:
        """Into the longest intervals that end on a grid. Empty, if that is too coarse."""
        found: list[tuple[int, int]] = []
        first, final = start, end
        if below:
            first = max(start // step * step, -ring.limit)
        if above:
            final = min(first + (end - first | step - 1), ring.limit - 1)
        while first <= final and len(found) < MOST_PIECES - 2:
            lasts = range(first + step - 1, final + step, step)

            def misses(last: int, at: int = first) -> bool:
                return not curve(at, min(last, final))[1]

            fitting = bisect.bisect(lasts, False, key=misses)
            if not fitting:
                break
            found.append((first, min(lasts[fitting - 1], final)))
            first = found[-1][1] + 1
        return found if first > final else []

    if not (intervals := divided(1 << ((end - start) // (GRID_CELLS - 2)).bit_length()) or divided(1)):
        raise UsageError(f"{name} needs over {MOST_PIECES} pieces; raise the tolerance or the degree")
    start, end = intervals[0][0], intervals[-1][1]
    if len(intervals) == 1 and degree > 1:
        intervals = [(start, (start + end) // 2), ((start + end) // 2 + 1, end)]
    curves = [(sum(each) // 2, curve(*each)[0], *sampled(*each)) for each in intervals]

    def is_precise(shift: int) -> bool:
        return all(
            (abs(np.polyval(np.round(c[::-1] * 2.0**shift) / 2.0**shift, x - middle) - y) <= allowed).all()
            for middle, c, x, y, allowed in curves
        )

    shift = next(filter(is_precise, range(_LARGEST_SHIFT)), _LARGEST_SHIFT)

    def whole(coefficients: Sequence[float] | Array, middle: int = 0) -> list[int]:
        constant, *rest = moved([round(float(each) * 2**shift) for each in coefficients], -middle)
        return [constant + (1 << shift >> 1), *rest]  # so that the shift rounds to the nearest

    cuts, pieces = [first for first, _ in intervals[1:]], [whole(c, middle) for middle, c, *_ in curves]
    if below and start > -ring.limit:
        line = [each * scale / unit**power for power, each in enumerate(below)]
        start, cuts, pieces = -ring.limit, [start, *cuts], [whole(line), *pieces]
    if above and end < ring.limit - 1:
        line = [each * scale / unit**power for power, each in enumerate(above)]
        end, cuts, pieces = ring.limit - 1, [*cuts, end + 1], [*pieces, whole(line)]
    return Operator(name, ring, start, end, cuts, pieces, shift)
