"""Choose one reply's tokens: freely in prose and reasoning, and by a grammar in JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from watchgym.core.messages import split_reasoning
from watchgym.models.local.grammar import Matcher
from watchgym.models.local.vision import Pictures
from watchgym.models.local.vocabulary import Vocabulary

CALL_TAG = "<tool_call>"

# Enough tokens to hold any tag, even one spelled a character at a time.
_TAIL_TOKENS = 32
# How near the cap JSON is watched, and the room left for values that the model has yet to choose.
_WATCHED_TOKENS = 128
_SPARE_TOKENS = 8
_NUMBER_SO_FAR = re.compile(r"(: |\[|, )-?[\d.]{1,6}\Z")


@dataclass(frozen=True, slots=True)
class Sampling:
    temperature: float
    top_p: float
    top_k: int | None
    seed: int

    def draw(self, logits: torch.Tensor, generator: torch.Generator) -> int:
        if self.temperature == 0:
            return int(logits.argmax())
        if self.top_k and self.top_k < len(logits):
            logits = logits.masked_fill(logits < logits.topk(self.top_k).values[-1], -torch.inf)
        chances = torch.softmax((logits - logits.max()) / self.temperature, dim=0)
        if self.top_p < 1:
            ranked, order = chances.sort(descending=True)
            chances[order[ranked.cumsum(0) - ranked >= self.top_p]] = 0
        return int(torch.multinomial(chances, 1, generator=generator))


@dataclass(frozen=True, slots=True)
class Constraint:
    """`grammar` holds for what follows `opening`, which is the call tag or else nothing at all.

    If `required`, the visible text has to start with it. If `repeats`, the reply goes on afterwards.
    """

    grammar: str
    opening: str
    required: bool
    repeats: bool = False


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
        self._generator = torch.Generator().manual_seed(sampling.seed)
        self._constraint = constraint
        self._tags = reasoning_tags
        prompt_end = vocabulary.decode(prompt[-_TAIL_TOKENS:]).rstrip()
        # Some templates open the reasoning themselves.
        self._opened = next((f"<{tag}>" for tag in reasoning_tags if prompt_end.endswith(f"<{tag}>")), "")
        self._thinking = bool(self._opened)
        self._matcher: Matcher | None = None
        self._json_starts: list[int] = []
        self._json_ends: list[int] = []
        self._hurried = False

    def advance(self, logits: torch.Tensor) -> None:
        """Add the next token, and any that must follow it."""
        if self._matcher is not None:
            self._write_json(self._matcher, logits)
        elif self._constraint and self._constraint.required and not self._json_starts:
            self._think_or_begin(self._constraint, logits)
        else:
            self._write_freely(logits)
        over = len(self.tokens) > self._max_tokens
        if over or (len(self.tokens) == self._max_tokens and self.finish_reason is None):
            del self.tokens[self._max_tokens :]
            self.finish_reason = "length"

    def text(self) -> str:
        """The reply, with `<` escaped inside JSON so that no string there can pass for a tag."""
        text = self._written()
        ends = [*self._json_ends, len(text)][: len(self._json_starts)]
        for start, end in reversed(list(zip(self._json_starts, ends, strict=True))):
            text = text[:start] + text[start:end].replace("<", "\\u003c") + text[end:]
        return text

    def logprobs(self) -> list[float | None]:
        """The network's own, before temperature and any grammar. None for a token that was not sampled."""
        return [self._drawn.get(place) for place in range(len(self.tokens))]

    def _draw(self, logits: torch.Tensor, allowed: torch.Tensor | None = None) -> int:
        choices = logits if allowed is None else logits.masked_fill(~allowed, -torch.inf)
        token = self._sampling.draw(choices, self._generator)
        self._drawn[len(self.tokens)] = float(logits.log_softmax(0)[token])
        return token

    def _written(self) -> str:
        kept = [token for token in self.tokens if token not in self._vocabulary.end_tokens]
        return self._opened + self._vocabulary.decode(kept)

    def _write_freely(self, logits: torch.Tensor) -> None:
        token = self._draw(logits)
        tail = self.tokens[-_TAIL_TOKENS:]
        self.tokens.append(token)
        if token in self._vocabulary.end_tokens:
            self.finish_reason = "stop"
        elif self._constraint and self._constraint.opening:
            before, after = self._vocabulary.decode(tail), self._vocabulary.decode([*tail, token])
            if after.count(CALL_TAG) > before.count(CALL_TAG):
                self._begin_call(self._constraint, overshoot=after.rpartition(CALL_TAG)[2])

    def _begin_call(self, constraint: Constraint, overshoot: str) -> None:
        """The last token finished the call tag, and may have run on past it."""
        written = self._written().removesuffix(overshoot)
        if not split_reasoning(written, self._tags)[1].endswith(CALL_TAG):
            return  # a draft inside reasoning
        self._json_starts.append(len(written))
        self._matcher = Matcher(self._vocabulary, constraint.grammar)
        if overshoot and not self._matcher.take_text(overshoot):
            last = self._vocabulary.decode([self.tokens.pop()])
            del self._drawn[len(self.tokens)]
            self.tokens += self._vocabulary.guide.greedy_tokenize(last.removesuffix(overshoot))

    def _think_or_begin(self, constraint: Constraint, logits: torch.Tensor) -> None:
        openers = {self._vocabulary.token(f"<{tag}>") for tag in self._tags}
        if self._thinking:
            self.tokens.append(token := self._draw(logits))
            tail = self._vocabulary.decode(self.tokens[-_TAIL_TOKENS:])
            self._thinking = not any(f"</{tag}>" in tail for tag in self._tags)
            if token in self._vocabulary.end_tokens:
                self.finish_reason = "stop"
        elif not self.tokens and (likeliest := int(logits.argmax())) in openers:
            self.tokens.append(likeliest)
            self._thinking = True
        else:
            self.tokens += self._vocabulary.encode(constraint.opening)
            self._json_starts.append(len(self._written()))
            self._matcher = Matcher(self._vocabulary, constraint.grammar)
            if not constraint.opening:
                self._write_json(self._matcher, logits)

    def _write_json(self, matcher: Matcher, logits: torch.Tensor) -> None:
        token = matcher.closer() if self._must_close(matcher) else None
        if token is None:
            token = self._draw(logits, matcher.allowed()[: len(logits)])
        else:
            self._hurried = True
        self.tokens += [token, *matcher.take(token)]
        if matcher.complete or token in self._vocabulary.end_tokens:
            self._json_ends.append(len(self._written()))
            self._matcher = None
            closing = self._vocabulary.encode("\n</tool_call>")
            has_room = len(self.tokens) + len(closing) < self._max_tokens
            if self._constraint and self._constraint.repeats and has_room:
                self.tokens += closing
            else:
                self.finish_reason = "length" if self._hurried else "stop"

    def _must_close(self, matcher: Matcher) -> bool:
        left = self._max_tokens - len(self.tokens)
        # A call is never closed early: `rm -r /data/tmp` must not run as `rm -r /data`.
        if left > _WATCHED_TOKENS or (self._constraint and self._constraint.opening):
            return False
        # Closing 0.75 after its first digit would put a number in the model's mouth.
        if _NUMBER_SO_FAR.search(self._vocabulary.decode(self.tokens[-_TAIL_TOKENS:])):
            return False
        return self._hurried or matcher.tokens_to_close(left) + _SPARE_TOKENS >= left
