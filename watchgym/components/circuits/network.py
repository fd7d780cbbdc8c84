"""A model as blocks on a residual stream, where every reader can be given an input of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from watchgym.components.circuits.graph import Graph, Stage

Function: TypeAlias = Callable[[Tensor], Tensor]
# The keys and values of earlier positions, as (2, heads, pairs, positions, head width).
Past: TypeAlias = Tensor | None


class Block(Protocol):
    stage: Stage
    bias: Tensor | float  # added to the stream, but no node's output, so it is never patched

    def __call__(self, inputs: Tensor, past: Past) -> tuple[Tensor, Past]:
        """From (readers, or 1 for all, pairs, positions, width), the same by nodes, and the longer past."""


@dataclass(eq=False)
class Network:
    """What `load` returns."""

    name: str
    embed: Function
    blocks: list[Block]
    unembed: Function
    width: int
    vocabulary: int
    window: int
    device: torch.device
    tokenizer: Any = None
    model: Any = None
    graph: Graph = field(init=False)

    def __post_init__(self) -> None:
        self.graph = Graph(block.stage for block in self.blocks)

    @property
    def edges(self) -> list[str]:
        return self.graph.edges

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.graph):,} edges>"


@dataclass(eq=False)
class Feedforward:
    stage: Stage
    function: Function
    bias: Tensor | float = 0.0

    def __call__(self, inputs: Tensor, past: Past) -> tuple[Tensor, Past]:
        return self.function(inputs), None


class Projection(NamedTuple):
    weight: Tensor  # (out, in), and a view of the model's own
    bias: Tensor | None
    norm: Function = torch.nn.Identity()  # on each head's result


@dataclass(eq=False)
class Attention:
    """With grouped queries, each head of a group still reads its keys and values by edges of its own."""

    stage: Stage
    norm: Function
    projections: list[Projection]  # query, key, value
    out: Tensor
    bias: Tensor | float
    scale: float
    rotary: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None
    sliding_window: int | None = None

    def __call__(self, inputs: Tensor, past: Past) -> tuple[Tensor, Past]:
        normed = self.norm(inputs)
        parts = normed.chunk(3) if len(normed) > 1 else (normed,) * 3
        query, key, value = map(self._project, self.projections, parts)
        start = 0 if past is None else past.shape[-2]
        seen = torch.arange(start + query.shape[-2], device=query.device)
        if self.rotary:
            cos, sin = self.rotary(value, seen[None, start:])
            query, key = (each * cos + _quarter_turn(each) * sin for each in (query, key))
        memory = torch.stack([key, value])
        memory = memory if past is None else torch.cat([past, memory], dim=-2)
        distance = seen[start:, None] - seen
        visible = (distance >= 0) & (distance < (self.sliding_window or len(seen)))
        keys, values = memory
        mixed = functional.scaled_dot_product_attention(query, keys, values, visible, scale=self.scale)
        by_head = self.out.T.unflatten(0, (len(mixed), -1))  # type: ignore[no-untyped-call]
        return torch.bmm(mixed.flatten(1, 2), by_head).unflatten(1, mixed.shape[1:3]), memory  # type: ignore[no-untyped-call]

    def _project(self, projection: Projection, normed: Tensor) -> Tensor:
        """To (heads, pairs, positions, head width)."""
        weight, bias, norm = projection
        heads = len(self.stage.nodes)
        width = self.out.shape[1] // heads
        groups = len(weight) // width
        if len(normed) == 1:
            shared = functional.linear(normed[0], weight, bias).unflatten(-1, (groups, width))  # type: ignore[no-untyped-call]
            return norm(shared.permute(2, 0, 1, 3).repeat_interleave(heads // groups, dim=0))
        own = torch.bmm(normed.reshape(groups, -1, normed.shape[-1]), weight.unflatten(0, (groups, -1)).mT)  # type: ignore[no-untyped-call]
        own = own if bias is None else own + bias.view(groups, 1, width)
        return norm(own.view(*normed.shape[:-1], width))


def _quarter_turn(vectors: Tensor) -> Tensor:
    first, second = vectors.chunk(2, dim=-1)
    return torch.cat([-second, first], dim=-1)
