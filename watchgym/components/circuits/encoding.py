"""Turn pairs into tokens that line up, position by position."""

import difflib
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from watchgym.components.circuits.network import Network
from watchgym.components.circuits.pairs import Answers, Pair, Prompt
from watchgym.components.circuits.settings import Metric, Unequal
from watchgym.core.errors import UsageError

_SHORTEST_ANCHOR = 6  # tokens; a shorter match within two different passages is chance


@dataclass(frozen=True, slots=True)
class Example:
    clean: tuple[int, ...]
    corrupted: tuple[int, ...]
    correct: frozenset[int]
    wrong: frozenset[int]
    row: int = field(compare=False)
    filled: int = field(compare=False)

    @property
    def shared(self) -> int:
        """How many leading positions no patch can change. The last is always run, for its logits."""
        differing = (i for i, (a, b) in enumerate(zip(self.clean, self.corrupted, strict=True)) if a != b)
        return next(differing, len(self.clean) - 1)


def encode(network: Network, pairs: Iterable[Pair], unequal: Unequal) -> list[Example]:
    first_token = functools.cache(functools.partial(_first_token, network))
    examples, uneven = [], []
    for row, pair in enumerate(pairs):
        place = pair.place or f"pair {row + 1}"
        try:
            clean, corrupted = _tokens(network, pair.clean), _tokens(network, pair.corrupted)
            length = len(clean) + len(corrupted)
            if not (clean and corrupted):
                raise UsageError("a prompt has no tokens")
            if len(clean) != len(corrupted):
                if unequal != "fill":
                    uneven.append(f"{place}: `clean` has {len(clean)} tokens, `corrupted` {len(corrupted)}")
                    continue
                clean, corrupted = lined_up(clean, corrupted, first_token(" "))
            correct, wrong = _answers(pair.correct, first_token), _answers(pair.wrong, first_token)
            example = Example(clean, corrupted, correct, wrong, row, 2 * len(clean) - length)
            _check(network, example)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        examples.append(example)
    if uneven and (unequal == "refuse" or not examples):
        raise UsageError(
            f"{uneven[0]}. They must be equally long, and {len(uneven):,} of {len(uneven) + len(examples):,}"
            " pairs are not; reword them, or set `unequal` to drop or fill"
        )
    if not examples:
        raise UsageError("there are no pairs")
    return examples


def metric_for(examples: Iterable[Example]) -> Metric:
    single = all(len(each.correct) == len(each.wrong) == 1 for each in examples)
    return "logit-difference" if single else "probability-difference"


def lined_up(
    first: tuple[int, ...], second: tuple[int, ...], filler: int
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Fill the shorter side of each passage that differs, so that common text has the same positions."""
    first, second, ends = first[:-1], second[:-1], (first[-1:], second[-1:])  # no prompt ends in filler
    left: list[int] = []
    right: list[int] = []
    done_first = done_second = 0
    for a, b, size in difflib.SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks():
        at_an_end = a == b == 0 or (a + size, b + size) == (len(first), len(second))
        if size < _SHORTEST_ANCHOR and not at_an_end:
            continue
        width = max(a - done_first, b - done_second)
        for side, passage in ((left, first[done_first:a]), (right, second[done_second:b])):
            side += [*passage, *[filler] * (width - len(passage)), *first[a : a + size]]
        done_first, done_second = a + size, b + size
    return (*left, *ends[0]), (*right, *ends[1])


def _tokens(network: Network, prompt: Prompt) -> tuple[int, ...]:
    return tuple(_tokenizer(network).encode(prompt) if isinstance(prompt, str) else map(int, prompt))


def _answers(answers: Answers, first_token: Callable[[str], int]) -> frozenset[int]:
    listed: Any = [answers] if isinstance(answers, str | Integral) else answers
    return frozenset(first_token(each) if isinstance(each, str) else int(each) for each in listed)


def _first_token(network: Network, text: str) -> int:
    # After a line break, since some tokenizers put a space before the first word of a text.
    encode = functools.partial(_tokenizer(network).encode, add_special_tokens=False)
    before, whole = encode("\n"), encode(f"\n{text}")
    tokens = whole[len(before) :] if whole[: len(before)] == before else encode(text)
    if not tokens or tokens[0] == network.tokenizer.unk_token_id:
        raise UsageError(f"the model has no token for {text!r}")
    return int(tokens[0])


def _tokenizer(network: Network) -> Any:
    if network.tokenizer is None:
        raise UsageError("text needs a tokenizer; pass one to `load`, or give token ids")
    return network.tokenizer


def _check(network: Network, example: Example) -> None:
    if not (example.correct and example.wrong):
        raise UsageError("a pair needs a correct and a wrong answer")
    if len(example.clean) > network.window:
        raise UsageError(f"{len(example.clean):,} tokens do not fit the window of {network.window:,}")
    for token in (*example.clean, *example.corrupted, *example.correct, *example.wrong):
        if not 0 <= token < network.vocabulary:
            raise UsageError(f"token {token} is outside the model's vocabulary of {network.vocabulary:,}")
    for token in example.correct & example.wrong:
        shown = network.tokenizer.decode([token]) if network.tokenizer else token
        raise UsageError(
            f"a correct and a wrong answer both begin with the token {shown!r};"
            " end the prompts just before the token that tells them apart"
        )
