"""Choose one reply's tokens: freely in prose and reasoning, and by a grammar in calls and JSON."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from watchgym.core.formats import Format, opens_reasoning, read_text
from watchgym.models.local.grammar import Matcher
from watchgym.models.local.sampling import Draw, Sampling
from watchgym.models.local.vision import Pictures
from watchgym.models.local.vocabulary import Vocabulary

# Enough tokens to hold any tag, even one spelled a character at a time.
_TAIL_TOKENS = 32
# How near the cap JSON is watched, and the room left for values that the model has yet to choose.
_WATCHED_TOKENS = 128
_SPARE_TOKENS = 8
_NUMBER_SO_FAR = re.compile(r"(: |\[|, )-?[\d.]{1,6}\Z")


@dataclass(frozen=True, slots=True)
class Constraint:
    """`grammar` holds for the whole visible reply or, if `is_call`, for what follows a call's opening mark.

    If `required`, the visible text has to start with it. If `repeats`, the reply goes on afterwards.
    """

    grammar: str | None
    format: Format
    is_call: bool
    required: bool
    repeats: bool = False

    @property
    def opening(self) -> str:
        return self.format.call_opening if self.is_call else ""


class Writer:
    def __init__(
        self,
        vocabulary: Vocabulary,
        prompt: list[int],
        max_tokens: int,
        sampling: Sampling,
        constraint: Constraint | None,
        reasoning_tags: Sequence[str],
        pictures: Pictures | None = None,
    ) -> None:
        self.prompt, self.pictures = prompt, pictures
        self.tokens: list[int] = []
        self._drawn: dict[int, float] = {}  # log-probabilities, by place in `tokens`
        self.finish_reason: str | None = None
        self._vocabulary = vocabulary
        self._max_tokens = max_tokens
        self._sampling = sampling
        self._generator = np.random.default_rng(sampling.seed)
        self._constraint = constraint
        self._tags = reasoning_tags
        self.opened = opens_reasoning(vocabulary.decode(prompt[-_TAIL_TOKENS:]), reasoning_tags)
        self._thinking = self.opened
        self._matcher: Matcher | None = None
        self._has_begun = False  # what the constraint requires
        self._hurried = False

    def next_draw(self) -> Draw | None:
        """How to draw the next token. With None, there was no choice, and it has been added."""
        if self._matcher is not None:
            if self._must_close(self._matcher) and (closer := self._matcher.closer()) is not None:
                self._hurried = True
                self._write_by_grammar(self._matcher, closer)
                self._apply_cap()
                return None
            return Draw(self._sampling, self._generator, self._matcher.allowed())
        if due := self._due():
            if not self.tokens:  # only a look, at whether it would think first
                return Draw(replace(self._sampling, temperature=0), self._generator)
            self._begin(due)
            self._apply_cap()
            return None
        return Draw(self._sampling, self._generator)

    def take(self, token: int, logprob: float) -> None:
        """Add the token that was drawn, and any that must follow it."""
        if math.isnan(logprob):
            raise ValueError("its logits are not numbers, or allow no token")
        if due := self._due():
            self._think_or_begin(due, token)
        else:
            self._drawn[len(self.tokens)] = logprob
            if self._matcher is not None:
                self._write_by_grammar(self._matcher, token)
            else:
                self._write_freely(token)
        self._apply_cap()

    def _due(self) -> Constraint | None:
        """The constraint, if what it requires has to begin now."""
        if self._constraint and self._constraint.required and not (self._thinking or self._has_begun):
            return self._constraint
        return None

    def _apply_cap(self) -> None:
        over = len(self.tokens) > self._max_tokens
        if over or (len(self.tokens) == self._max_tokens and self.finish_reason is None):
            del self.tokens[self._max_tokens :]
            self.finish_reason = "length"

    def text(self) -> str:
        return self._vocabulary.decode(
            [token for token in self.tokens if token not in self._vocabulary.end_tokens]
        )

    def logprobs(self) -> list[float | None]:
        """The network's own, before temperature and any grammar. None for a token that was not sampled."""
        return [self._drawn.get(place) for place in range(len(self.tokens))]

    def _write_freely(self, token: int) -> None:
        self.tokens.append(token)
        constraint = self._constraint
        if token in self._vocabulary.end_tokens:
            self.finish_reason = "stop"
        elif constraint and self._thinking:
            tail = self._vocabulary.decode(self.tokens[-_TAIL_TOKENS:])
            self._thinking = not any(closing in tail for _, closing in self._reasoning_marks(constraint))
        elif constraint and constraint.grammar and (opening := constraint.opening):
            tail = self._vocabulary.decode(self.tokens[-_TAIL_TOKENS:])
            if opening not in tail:
                return
            if tail.count(opening) > self._vocabulary.decode(self.tokens[-_TAIL_TOKENS:-1]).count(opening):
                self._begin_call(constraint, constraint.grammar, overshoot=tail.rpartition(opening)[2])

    def _reasoning_marks(self, constraint: Constraint) -> list[tuple[str, str]]:
        return [constraint.format.reasoning, *((f"<{tag}>", f"</{tag}>") for tag in self._tags)]

    def _begin_call(self, constraint: Constraint, grammar: str, overshoot: str) -> None:
        """The last token finished the opening mark, and may have run on past it."""
        before = self.text().removesuffix(constraint.opening + overshoot)
        without, with_mark = (
            len(read_text(text, (), constraint.format, self._tags, opened=self.opened).calls)
            for text in (before, before + constraint.opening)
        )
        if with_mark == without or before.endswith(("`", '"', "'")):
            return  # a draft inside reasoning, or a mark that is only spoken of
        self._matcher = Matcher(self._vocabulary, grammar)
        if overshoot and not self._matcher.take_text(overshoot):
            last = self._vocabulary.decode([self.tokens.pop()])
            del self._drawn[len(self.tokens)]
            self.tokens += self._vocabulary.guide.greedy_tokenize(last.removesuffix(overshoot))

    def _think_or_begin(self, constraint: Constraint, likeliest: int) -> None:
        text = self._vocabulary.decode([likeliest])
        opens = any(opening.startswith(text) for opening, _ in self._reasoning_marks(constraint))
        if opens and text in self._vocabulary.control_strings:
            self.tokens.append(likeliest)
            self._thinking = True
        else:
            self._begin(constraint)

    def _begin(self, constraint: Constraint) -> None:
        self.tokens += self._vocabulary.encode(constraint.opening)
        self._has_begun = True
        if constraint.grammar:
            self._matcher = Matcher(self._vocabulary, constraint.grammar)

    def _write_by_grammar(self, matcher: Matcher, token: int) -> None:
        self.tokens += [token, *matcher.take(token)]
        has_ended = self.tokens[-1] in self._vocabulary.end_tokens
        if matcher.complete or has_ended:
            self._matcher = None
            if has_ended or not (self._constraint and self._constraint.repeats):
                self.finish_reason = "closed" if self._hurried else "stop"

    def _must_close(self, matcher: Matcher) -> bool:
        left = self._max_tokens - len(self.tokens)
        # A call is never closed early: `rm -r /data/tmp` must not run as `rm -r /data`.
        if left > _WATCHED_TOKENS or (self._constraint and self._constraint.is_call):
            return False
        # Closing 0.75 after its first digit would put a number in the model's mouth.
        if _NUMBER_SO_FAR.search(self._vocabulary.decode(self.tokens[-_TAIL_TOKENS:])):
            return False
        return self._hurried or matcher.tokens_to_close(left) + _SPARE_TOKENS >= left
