"""Drawing a batch's tokens, against the chances that transformers' own filters give."""

import math

import numpy as np
import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from watchgym.models.local.sampling import Draw, Sampling, draw_tokens

SIZE = 600  # more than two blocks, the last one partly filled
SETTINGS = [(1, 1, None), (0.5, 0.8, None), (2, 0.3, None), (1.5, 1, 7), (0.9, 0.7, 20), (1, 1e-9, None)]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
]


def logits_of(rows, device="cpu"):
    return 3 * torch.randn(rows, SIZE, generator=torch.Generator().manual_seed(0)).to(device)


def draw(seed, settings, allowed=None):
    bits = None if allowed is None else np.packbits(np.pad(allowed, (0, 8)), bitorder="little").tobytes()
    return Draw(Sampling(*settings, seed), np.random.default_rng(seed), bits)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("settings", SETTINGS)
def test_tokens_come_as_often_as_their_chances_say(settings, masked, device):
    temperature, top_p, top_k = settings
    logits, allowed, count = logits_of(1), np.arange(SIZE) % 3 == 1 if masked else None, 2000
    scores = logits.masked_fill(torch.from_numpy(~allowed), -math.inf) if masked else logits
    for warp in (
        TemperatureLogitsWarper(float(temperature)),
        TopKLogitsWarper(top_k or SIZE),
        TopPLogitsWarper(top_p),
    ):
        scores = warp(None, scores)
    expected = count * scores.softmax(1)[0]

    drawn = draw_tokens(logits.expand(count, -1).to(device), [draw(0, settings, allowed)] * count)
    tokens, logprobs = map(torch.tensor, zip(*drawn, strict=True))
    seen = tokens.bincount(minlength=SIZE)
    assert not seen[expected == 0].any()
    assert ((seen - expected).abs() <= 4.5 * expected.sqrt() + 2).all()
    torch.testing.assert_close(logprobs, logits.log_softmax(1)[0, tokens])


@pytest.mark.parametrize("device", DEVICES)
def test_a_row_follows_its_seed_whatever_else_is_in_the_batch(device):
    settings = [*SETTINGS, (0, 0.5, None)] * 2
    logits = logits_of(len(settings), device)

    def three_steps(rows):
        draws = [draw(row, settings[row], np.arange(SIZE) % 2 == 0 if row % 2 else None) for row in rows]
        steps = [[token for token, _ in draw_tokens(logits[rows], draws)] for _ in range(3)]
        return list(zip(*steps, (each.generator.random() for each in draws), strict=True))

    rows = list(range(len(settings)))
    assert three_steps(rows) == [three_steps([row])[0] for row in rows] == three_steps(rows[::-1])[::-1]


def test_a_row_with_nothing_to_draw_spoils_no_other():
    logits = logits_of(4)
    logits[0, 5] = math.nan
    draws = [draw(0, (1, 0.9, None)), draw(0, (1, 0.9, 5), np.zeros(SIZE, bool)), draw(0, (0, 1, None))]
    drawn = draw_tokens(logits, [*draws, draw(0, (1e-50, 1, None))])
    assert [math.isnan(logprob) for _, logprob in drawn] == [True, True, False, False]
    assert [token for token, _ in drawn[2:]] == logits[2:].argmax(1).tolist()


def test_the_batch_stays_on_its_device_until_two_lists_leave_it(monkeypatch):
    """A `meta` tensor has no values, so any other trip to the host fails."""
    left = []
    monkeypatch.setattr(torch.Tensor, "tolist", lambda tensor: left.append(tensor) or [0] * len(tensor))
    draws = [draw(0, (1, 1, 5), np.ones(SIZE, bool)), draw(1, (0, 1, None)), draw(2, (0.5, 1, None))]
    draw_tokens(logits_of(3, "meta"), draws)
    assert [(each.device.type, each.shape) for each in left] == [("meta", (3,))] * 2
