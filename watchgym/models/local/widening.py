"""Compute in 32 bits with frozen weights that stay in 16: the same numbers, in half the memory."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

_CPU_PIECE = 1 << 20  # numbers that are widened at once, few enough to stay in the cache
_GPU_PIECE = 1 << 26


def compute_in_float32(network: nn.Module) -> None:
    """Linear layers and embeddings are widened as they are used, and all else once and for all."""
    narrow = set()
    for module in network.modules():
        if type(module) in _WIDENING and module.weight.dtype in (torch.bfloat16, torch.float16):
            module.__class__ = _WIDENING[type(module)]
            narrow.add(id(module.weight))
    for module in network.modules():
        if not isinstance(module, _Linear | _Embedding):  # such as a scaled embedding with a tied weight
            narrow -= set(map(id, module.parameters(recurse=False)))
    for tensor in (*network.parameters(), *network.buffers()):
        if id(tensor) in narrow:
            tensor.requires_grad_(False)
        elif tensor.is_floating_point():
            tensor.data = tensor.data.float()


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if self.weight.dtype == torch.float32:
            return super().forward(input.float())
        product: Tensor = _Product.apply(input.float(), self.weight)  # type: ignore[no-untyped-call]
        return product if self.bias is None else product + self.bias


class _Embedding(nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).float()


_WIDENING: dict[type, type] = {nn.Linear: _Linear, nn.Embedding: _Embedding}


class _Product(torch.autograd.Function):
    """Left to itself, autograd would keep every widened weight until the backward pass."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = weight
        return torch.cat([nn.functional.linear(inputs, piece) for piece in _pieces(weight)], -1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total, start = gradient.new_zeros(*gradient.shape[:-1], ctx.weight.shape[1]), 0
        for piece in _pieces(ctx.weight):
            total += gradient[..., start : start + len(piece)] @ piece
            start += len(piece)
        return total, None


def _pieces(weight: Tensor) -> Iterator[Tensor]:
    """The weight's rows in 32 bits. Each piece overwrites the last."""
    rows = max(1, (_CPU_PIECE if weight.is_cpu else _GPU_PIECE) // weight.shape[1])
    buffer = torch.empty_like(weight[:rows], dtype=torch.float32)
    for piece in weight.split(rows):  # type: ignore[no-untyped-call]
        yield buffer[: len(piece)].copy_(piece)
