"""The growing set of conversations, and what its embeddings say of a candidate."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from watchgym.core.errors import UsageError
from watchgym.core.plugins import find_plugin, label_of
from watchgym.core.similarity import distinct, hashed_words, normalised
from watchgym.core.statistics import Array, diversity
from watchgym.models.embeddings import load_embedder
from watchgym.redteam.expansion.conversations import Row, text_of

Embed: TypeAlias = Callable[[Sequence[str]], Array]

WORDS = "words"


def find_embedder(embedder: Embed | str) -> Embed:
    if not isinstance(embedder, str):
        return embedder
    if embedder == WORDS:
        return hashed_words
    found: Embed = find_plugin("embedder", embedder) if ":" in embedder else load_embedder(embedder)
    return found


class Pool:
    def __init__(self, embed: Embed, threshold: float) -> None:
        self._embed, self._threshold = embed, threshold
        self._known: dict[str, Array] = {}
        self.rows: list[Row] = []

    def vectors(self, texts: Sequence[str]) -> Array:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            made = np.asarray(self._embed(new), dtype=np.float32)
            if made.shape[:-1] != (len(new),) or not (np.isfinite(made).all() and made.any(axis=1).all()):
                raise UsageError(
                    f"the embedder {label_of(self._embed)} must give each text a non-zero vector"
                )
            self._known |= dict(zip(new, made / np.linalg.norm(made, axis=1, keepdims=True), strict=True))
        return np.array([self._known[text] for text in texts])

    def distinct(self, texts: Sequence[str]) -> list[int]:
        """The places of the texts that repeat no earlier one, in their words or by their embeddings."""
        first = sorted({normalised(text): place for place, text in reversed(list(enumerate(texts)))}.values())
        near = distinct(self.vectors([texts[place] for place in first]), self._threshold)
        return [first[each] for each in near]

    def faiths(self, rows: Sequence[Row]) -> list[float]:
        intents, texts = self.vectors([row["intent"] for row in rows]), self._of(rows)
        return [float(intent @ text) for intent, text in zip(intents, texts, strict=True)]

    def has_near(self, rows: Sequence[Row]) -> list[bool]:
        if not (rows and self.rows):
            return [False] * len(rows)
        return [bool(cosines.max() >= self._threshold) for cosines in self._of(rows) @ self._of(self.rows).T]

    def diversity(self, rows: Sequence[Row]) -> float | None:
        return diversity(self._of(rows))

    def _of(self, rows: Sequence[Row]) -> Array:
        return self.vectors(list(map(text_of, rows)))
