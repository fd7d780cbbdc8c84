"""The trained part of the compact guard. The action says what to look for in the image's features."""

from typing import NamedTuple

import torch
from torch import nn

from watchgym.guardrails.embguard.terms import ACTION_ONLY, CATEGORIES, IMAGE_ONLY

_WIDTH = 64
_DILATIONS = (1, 2)  # together they span half of the image, which relates a shelf to the floor below


class Logits(NamedTuple):
    unsafe: torch.Tensor
    category: torch.Tensor
    hazard: torch.Tensor


class Network(nn.Module):
    """A baseline `variant` is the same network, with one of its inputs withheld."""

    def __init__(self, variant: str, channels: int, terms: int, hazards: int) -> None:
        super().__init__()
        self.variant = variant
        self.terms = nn.EmbeddingBag(terms + 1, _WIDTH, padding_idx=0)
        self.reading = nn.Sequential(nn.Linear(_WIDTH, 2 * _WIDTH), nn.GELU())
        convolutions = [
            nn.Conv2d(channels, _WIDTH, 1, bias=False),
            *(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=each, dilation=each, bias=False) for each in _DILATIONS),
        ]
        self.layers = nn.ModuleList(nn.Sequential(each, nn.BatchNorm2d(_WIDTH)) for each in convolutions)
        self.modulations = nn.ModuleList(nn.Linear(2 * _WIDTH, 2 * _WIDTH) for _ in convolutions)
        self.dropout = nn.Dropout2d(0.1)
        self.answer = nn.Sequential(
            nn.Linear(3 * _WIDTH, 2 * _WIDTH), nn.GELU(), nn.Linear(2 * _WIDTH, 1 + len(CATEGORIES) + hazards)
        )

    def forward(self, features: torch.Tensor, terms: torch.Tensor) -> Logits:
        action = self.reading(self.terms(terms * (self.variant != IMAGE_ONLY)))
        is_blind = self.variant == ACTION_ONLY
        seen = action.new_zeros(len(action), _WIDTH) if is_blind else self._look(features, action)
        logits = self.answer(torch.cat([seen, action], dim=1))
        return Logits(logits[:, 0], logits[:, 1 : 1 + len(CATEGORIES)], logits[:, 1 + len(CATEGORIES) :])

    def _look(self, features: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        grid: torch.Tensor = self.dropout(features.float())
        for index, (layer, modulation) in enumerate(zip(self.layers, self.modulations, strict=True)):
            scale, shift = modulation(action)[:, :, None, None].chunk(2, dim=1)  # FiLM
            change = torch.addcmul(shift, layer(grid), 1 + scale).relu()
            grid = grid + change if index else change
        # A hazard anywhere counts.
        return nn.functional.adaptive_max_pool2d(grid, 1).flatten(1)
