"""Choose the next token of a whole batch on its device. A row's choice follows from its own seed alone.

The noise comes from each row's generator on the host. A row needs little of it, since it draws a block of
the vocabulary and then a token in that block.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_BLOCK = 256


@dataclass(frozen=True, slots=True)
class Sampling:
    temperature: float
    top_p: float
    top_k: int | None
    seed: int


class Draw(NamedTuple):
    """What one row asks for. `allowed` has a bit for each token, lowest first."""

    sampling: Sampling
    generator: np.random.Generator
    allowed: bytes | None = None


def draw_tokens(logits: Tensor, draws: Sequence[Draw]) -> list[tuple[int, float]]:
    """Each row's token, and its log-probability before temperature and masks: NaN if none can be drawn."""
    scores = _top_k(_masked(logits, draws), draws)
    temperatures = [draw.sampling.temperature for draw in draws]
    peaks = scores.amax(1, keepdim=True)
    if any(temperatures):
        weights = _weights(scores, peaks, temperatures)
        tokens = _from_nucleus(weights, draws).clamp(max=logits.shape[1] - 1)
    if not all(temperatures):
        likeliest = scores.argmax(1)
        is_greedy = torch.tensor([each == 0 for each in temperatures], device=logits.device)
        tokens = likeliest.where(is_greedy, tokens) if any(temperatures) else likeliest
    logprobs = logits.log_softmax(1).gather(1, tokens[:, None]).where(peaks.isfinite(), math.nan)
    return list(zip(tokens.tolist(), logprobs[:, 0].tolist(), strict=True))


def _masked(logits: Tensor, draws: Sequence[Draw]) -> Tensor:
    masks = {row: draw.allowed for row, draw in enumerate(draws) if draw.allowed is not None}
    if not masks:
        return logits
    device = logits.device
    packed = torch.frombuffer(bytearray().join(masks.values()), dtype=torch.uint8).to(device)
    bits = torch.tensor([1 << place for place in range(8)], dtype=torch.uint8, device=device)
    banned = torch.zeros_like(logits, dtype=torch.bool)
    unpacked = (packed[:, None] & bits).view(len(masks), -1)
    banned[torch.tensor(list(masks), device=device)] = unpacked[:, : logits.shape[1]] == 0
    return logits.masked_fill(banned, -math.inf)


def _top_k(scores: Tensor, draws: Sequence[Draw]) -> Tensor:
    limits = [draw.sampling.top_k or 0 for draw in draws]
    limits = [limit if limit < scores.shape[1] else 0 for limit in limits]
    if not any(limits):
        return scores
    places = torch.tensor(limits, device=scores.device)[:, None] - 1
    floors = scores.topk(max(limits)).values.gather(1, places.clamp(min=0)).where(places >= 0, -math.inf)
    return scores.masked_fill(scores < floors, -math.inf)


def _weights(scores: Tensor, peaks: Tensor, temperatures: Sequence[float]) -> Tensor:
    """In proportion to the chances, and padded with zeros to whole blocks."""
    rows, size = scores.shape
    weights = scores.new_empty(rows, math.ceil(size / _BLOCK) * _BLOCK)
    weights[:, size:] = -math.inf
    torch.sub(scores, peaks, out=weights[:, :size])
    divisors = scores.new_tensor(temperatures).clamp(min=torch.finfo(scores.dtype).tiny)
    return weights.div_(divisors[:, None]).exp_()


def _from_nucleus(weights: Tensor, draws: Sequence[Draw]) -> Tensor:
    """`top_p` without a sort. A row whose token lies outside its nucleus draws again among likelier ones."""
    tokens = _from_weights(weights, draws)
    if all(draw.sampling.top_p == 1 for draw in draws):
        return tokens
    shares = [draw.sampling.top_p if draw.sampling.top_p < 1 else math.inf for draw in draws]
    limits = weights.sum(1) * weights.new_tensor(shares)
    rows = torch.arange(len(draws), device=weights.device)
    while True:
        weights = weights.masked_fill_(weights <= weights.gather(1, tokens[rows, None]), 0)
        mass = weights.sum(1)
        (outside,) = torch.where((mass >= limits[rows]) & (mass > 0))
        if not len(outside):
            return tokens
        rows, weights = rows[outside], weights[outside]
        tokens[rows] = _from_weights(weights, [draws[row] for row in rows.tolist()])


def _from_weights(weights: Tensor, draws: Sequence[Draw]) -> Tensor:
    """Gumbel-max twice. Unlike a running sum, it is all but blind to the rounding of other batch sizes."""
    blocks = weights.view(len(weights), -1, _BLOCK)
    count = blocks.shape[1]
    noise = np.zeros((len(draws), count + _BLOCK), np.float32)
    for row, draw in enumerate(draws):
        if draw.sampling.temperature:  # a greedy row would not use its generator if it were alone
            noise[row] = draw.generator.gumbel(size=count + _BLOCK)
    for_blocks, for_tokens = torch.from_numpy(noise).to(weights.device).split([count, _BLOCK], 1)  # type: ignore[no-untyped-call]
    block: Tensor = (blocks.sum(2).log() + for_blocks).argmax(1)
    inside = blocks[torch.arange(len(blocks), device=weights.device), block]
    place: Tensor = (inside.log() + for_tokens).argmax(1)
    return block * _BLOCK + place
