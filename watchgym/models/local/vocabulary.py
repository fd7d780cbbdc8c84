"""Text to tokens and back, safely from any thread or forked process."""

from collections.abc import Sequence
from typing import Any

import llguidance


class Vocabulary:
    """Uses the Rust tokenizer directly: its Python wrapper starts a thread pool that no fork survives."""

    def __init__(self, backend: Any, guide: llguidance.LLTokenizer, end_tokens: frozenset[int]) -> None:
        backend.no_truncation()
        backend.no_padding()
        self._backend = backend
        self.guide = guide
        self.end_tokens = end_tokens
        added = backend.get_added_tokens_decoder().values()
        self.control_strings = [t.content for t in added if t.special or t.content.startswith(("<", "["))]
        # A grammar has to name these by their ids, since no text matches them.
        self.special_tokens: dict[str, int] = {
            token.content: number
            for number, token in backend.get_added_tokens_decoder().items()
            if guide.is_special_token(number)
        }

    def encode(self, text: str) -> list[int]:
        return list(self._backend.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._backend.decode(tokens, skip_special_tokens=False))

    def token(self, text: str) -> int | None:
        """The one token that is spelled `text`, if there is one."""
        token: int | None = self._backend.token_to_id(text)
        return token
