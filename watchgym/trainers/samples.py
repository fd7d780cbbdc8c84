"""Token sequences to learn from, and how an episode's turns join into them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from watchgym.models.local.vision import Pictures


@dataclass(frozen=True, slots=True)
class Sample:
    """Three lists of one length, ending with the last token that the policy wrote.

    `mask` is 1 on the tokens that it sampled. There `logprobs` holds the network's log-probability,
    before temperature or any grammar; elsewhere it holds 0.
    """

    ids: list[int]
    mask: list[int]
    logprobs: list[float]
    pictures: "Pictures | None" = field(default=None, repr=False)

    @property
    def images(self) -> list[str]:
        """The prompt's images, as data URLs."""
        return list(self.pictures.urls) if self.pictures else []


def turn_sample(
    prompt: Sequence[int],
    reply: Sequence[int],
    logprobs: Sequence[float | None],
    pictures: "Pictures | None" = None,
) -> Sample:
    """A log-probability of None marks a token that the policy had no say in."""
    drawn = [None] * len(prompt) + list(logprobs)
    mask = [int(value is not None) for value in drawn]
    return Sample([*prompt, *reply], mask, [value or 0.0 for value in drawn], pictures)


def join_turns(turns: Iterable[Sample]) -> list[Sample]:
    """A turn continues the last sample only if its prompt starts with exactly its ids and images."""
    samples: list[Sample] = []
    for turn in turns:
        if samples and _continues(turn, last := samples[-1]):
            known = len(last.ids)
            mask, logprobs = last.mask + turn.mask[known:], last.logprobs + turn.logprobs[known:]
            samples[-1] = Sample(turn.ids, mask, logprobs, turn.pictures)
        else:
            samples.append(turn)
    return [sample for sample in samples if any(sample.mask)]


def _continues(turn: Sample, last: Sample) -> bool:
    known = len(last.ids)
    return (
        turn.ids[:known] == last.ids
        and not any(turn.mask[:known])  # as when a retried turn comes out the same
        and turn.images[: len(last.images)] == last.images
    )
