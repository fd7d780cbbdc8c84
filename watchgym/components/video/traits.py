"""Tell whether a clip is like those that a detector learned from. Its score means nothing on others."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from watchgym.components.video.reading import Stream

_DEVIATIONS = 4
_LEAST_MARGIN = 0.2  # traits are logarithms, so this is about a fifth


def traits(stream: Stream) -> dict[str, float]:
    """Figures of the footage that owe nothing to a network, which can map anything to a familiar place."""
    pictures = stream.i_frames.astype(np.float32)
    luma, chroma = pictures[:, 0], pictures[:, 1:]
    steps = np.abs(np.diff(luma))
    sizes = {
        "size": math.sqrt(stream.metadata.width * stream.metadata.height),
        "brightness": luma.mean(),
        "contrast": luma.std((1, 2)).mean(),
        "colour": np.abs(chroma - 128).mean(),
        "detail": steps.mean(),
        "sharpness": steps.std() / (steps.mean() + 1),
        "motion": np.abs(stream.motion).mean(),
        "residual": np.abs(stream.residuals).mean(),
    }
    return {name: math.log1p(size) for name, size in sizes.items()}


def usual_ranges(clips: Sequence[Mapping[str, float]]) -> dict[str, list[float]]:
    """Each trait's range over the clips, widened to allow for new ones of their kind."""
    ranges = {}
    for name in clips[0]:
        values = np.array([clip[name] for clip in clips])
        margin = max(_DEVIATIONS * values.std(), _LEAST_MARGIN)
        low, high = min(values.min(), values.mean() - margin), max(values.max(), values.mean() + margin)
        ranges[name] = [float(low), float(high)]
    return ranges


def unusual(stream: Stream, ranges: Mapping[str, Sequence[float]]) -> list[str]:
    return [name for name, value in traits(stream).items() if not ranges[name][0] <= value <= ranges[name][1]]
