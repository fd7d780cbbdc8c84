"""Make synthetic clips, whose size, length, frame rate and bit rate say nothing of their kind."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from watchgym.components.video.encoding import mp4
from watchgym.components.video.scenes import ARTEFACTS, draw
from watchgym.core.errors import UsageError, unknown
from watchgym.core.files import write_whole
from watchgym.core.hashing import derive_seed
from watchgym.core.progress import progress_bar

REAL = "real"

_SIDES = (80, 96, 112)
_RATES = (12, 24, 25, 30)
_BITS_A_PIXEL = (0.25, 0.7)
_SIZE_TOLERANCE = 0.03
_MOST_ENCODINGS = 6


def synthetic_clip(kind: str = REAL, seed: int = 0) -> bytes:
    """An MP4 file of about a second. `kind` is an artefact, or `real`, the stand-in for a camera."""
    _check_kind(kind)
    random = np.random.default_rng(derive_seed(kind, seed))
    count, height, width = int(random.integers(20, 27)), *map(int, random.choice(_SIDES, 2))
    rate, wanted = int(random.choice(_RATES)), random.uniform(*_BITS_A_PIXEL) * count * height * width / 8
    pictures = draw(random, None if kind == REAL else kind, count, height, width)
    # Artefacts cost bits, so at one quality the file's size would give the label away.
    crf = 20.0
    for _ in range(_MOST_ENCODINGS):
        clip = mp4(pictures, rate, crf)
        if abs(excess := math.log2(len(clip) / wanted)) < math.log2(1 + _SIZE_TOLERANCE):
            break
        crf = min(max(crf + 6 * excess, 1), 51)
    return clip


def generate_clips(
    folder: str | os.PathLike[str],
    kinds: Sequence[str] | None = None,
    *,
    clips: int = 20,
    real: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> dict[str, int]:
    """Write `clips` of each kind into FOLDER/KIND, and `real` (by default, as many in all) into FOLDER/real.

    By default it makes every kind. Two seeds share no scene. A file that is there already is kept.
    Returns the count for each folder.
    """
    named = ARTEFACTS if kinds is None else [kinds] if isinstance(kinds, str) else kinds
    artefacts = [kind for kind in named if kind != REAL]
    counts = dict.fromkeys(artefacts, clips)
    counts = {REAL: clips * max(len(counts), 1) if real is None else real} | counts
    for kind, count in counts.items():
        _check_kind(kind)
        if type(count) is not int or count < 0:
            raise UsageError(f"a number of clips is a whole number, not {count!r}")
    with progress_bar("Drawing clips", sum(counts.values()), show=progress) as advance:
        for kind, count in counts.items():
            for index in range(count):
                path = Path(folder).expanduser() / kind / f"{seed}-{index:04}.mp4"
                if not path.exists():
                    write_whole(path, synthetic_clip(kind, derive_seed(seed, index)))
                advance()
    return counts


def _check_kind(kind: str) -> None:
    if kind != REAL and kind not in ARTEFACTS:
        raise UsageError(unknown("kind of clip", kind, [REAL, *ARTEFACTS]))
