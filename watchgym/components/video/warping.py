"""Read a picture between its pixels."""

import numpy as np

from watchgym.core.statistics import Array


def sample(picture: Array, x: Array, y: Array) -> Array:
    """The picture at these places, bilinearly. A place outside it takes the nearest edge."""
    height, width = picture.shape
    x, y = np.clip(x, 0, width - 1, dtype=np.float32), np.clip(y, 0, height - 1, dtype=np.float32)
    left, top = np.minimum(np.floor(x), width - 2), np.minimum(np.floor(y), height - 2)
    across, down = x - left, y - top
    corner = top.astype(np.intp) * width + left.astype(np.intp)
    flat = picture.ravel()
    a, b, c, d = (flat[shift:].take(corner).astype(np.float32) for shift in (0, 1, width, width + 1))
    upper = a + (b - a) * across
    return np.asarray(upper + (c + (d - c) * across - upper) * down)
