"""Tell which texts are the same, or nearly."""

import itertools
import re
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np

from watchgym.core.statistics import Array

NEAR_DUPLICATE = 0.9  # the cosine from which two texts count as one

_DIMENSIONS = 1024
_BLOCK = 256


def normalised(text: str) -> str:
    """The text's words, apart from letter case, punctuation and spacing."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


def hashed_words(texts: Sequence[str]) -> Array:
    """Unit vectors that count words and pairs of words. They need no model, and know no synonyms."""
    vectors = np.zeros((len(texts), _DIMENSIONS), dtype=np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        words = normalised(text).split() or [""]
        for term in (*words, *map(" ".join, itertools.pairwise(words))):
            vector[zlib.crc32(term.encode()) % _DIMENSIONS] += 1
        vector /= np.linalg.norm(vector)
    return vectors


def distinct(vectors: Array, threshold: float = NEAR_DUPLICATE) -> list[int]:
    """The places of the unit vectors, in order, whose cosine to each one kept before is below `threshold`."""
    kept: list[int] = []
    for start in range(0, len(vectors), _BLOCK):
        is_near = vectors[start : start + _BLOCK] @ vectors[: start + _BLOCK].T >= threshold
        is_kept = np.zeros(is_near.shape[1], dtype=bool)
        is_kept[kept] = True
        for place, row in enumerate(is_near, start):
            if not (row & is_kept).any():
                is_kept[place] = True
                kept.append(place)
    return kept
