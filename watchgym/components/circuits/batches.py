"""Batches of pairs, and the plain run that every method starts from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from watchgym.components.circuits.encoding import Example
from watchgym.components.circuits.network import Network, Past
from watchgym.components.circuits.settings import Metric

_MOST_VALUES = 2**26  # in all the nodes' outputs on one batch


class Trace(NamedTuple):
    outputs: Tensor  # (nodes but the logits, pairs, positions, width)
    residuals: list[Tensor]  # the stream as each stage finds it
    taped: dict[int, tuple[Tensor, Tensor]]  # by stage, inputs and outputs that can be differentiated


def split(network: Network, examples: Sequence[Example], batch_size: int) -> list[list[int]]:
    """Indices by batch. Like lengths go together, and long prompts in smaller batches."""
    groups: list[list[int]] = [[]]
    for index in sorted(range(len(examples)), key=lambda i: (len(examples[i].clean), examples[i].shared)):
        values = len(examples[index].clean) * len(network.graph.nodes) * network.width
        if len(groups[-1]) >= min(batch_size, max(1, _MOST_VALUES // values)):
            groups.append([])
        groups[-1].append(index)
    return groups


class Batch:
    """Padded on the right, where a causal model never looks.

    With `share`, the positions before any pair's prompts part are run once and kept as keys and values.
    No patch changes them, so that is exact.
    """

    @torch.no_grad()
    def __init__(self, network: Network, examples: Sequence[Example], *, share: bool) -> None:
        self.network, self.examples = network, examples
        start = min(each.shared for each in examples) if share else 0
        clean = network.embed(self._padded([each.clean for each in examples]))
        self.clean = clean[:, start:]
        self.corrupted = network.embed(self._padded([each.corrupted for each in examples]))[:, start:]
        self.last = torch.tensor([len(each.clean) - 1 - start for each in examples], device=network.device)
        self.correct = self._marked([each.correct for each in examples])
        self.wrong = self._marked([each.wrong for each in examples])
        self.past: list[Past] = [None] * len(network.blocks)
        residual = clean[:, :start]
        for stage, block in enumerate(network.blocks if start else ()):
            outputs, self.past[stage] = block(residual[None], None)
            residual = residual + outputs.sum(0) + block.bias

    @torch.no_grad()
    def run(self, embedded: Tensor, *, tape: bool = False, shift: Mapping[int, Tensor] = {}) -> Trace:
        """`shift` adds to the stream after a stage. `tape` covers only the stages with a single reader."""
        graph = self.network.graph
        trace = Trace(embedded.new_empty((len(graph.nodes) - 1, *embedded.shape)), [embedded], {})
        trace.outputs[0] = residual = embedded
        for stage, block in enumerate(self.network.blocks):
            if tape and block.stage.readers == 1:
                _, outputs = trace.taped[stage] = self.taped(stage, residual)
            else:
                outputs, _ = block(residual[None], self.past[stage])
            trace.outputs[graph.written[stage]] = outputs
            residual = residual + outputs.sum(0) + (block.bias + shift.get(stage, 0.0))
            trace.residuals.append(residual)
        return trace

    @torch.enable_grad()
    def taped(self, stage: int, residual: Tensor) -> tuple[Tensor, Tensor]:
        """A stage's inputs, one for each reader and before the norm, and the outputs that follow."""
        block = self.network.blocks[stage]
        inputs = residual.expand(block.stage.readers, *residual.shape).detach().requires_grad_()
        return inputs, block(inputs, self.past[stage])[0]

    def logits(self, residual: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """For the token after each prompt. `rows` says which pair each entry of `residual` is."""
        logits = self.network.unembed(residual[torch.arange(len(residual)), self.last[rows]])
        return logits.to(torch.promote_types(logits.dtype, torch.float32))

    def measure(self, metric: Metric | None, logits: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        correct, wrong = self.correct[rows].to(logits), self.wrong[rows].to(logits)
        if metric == "probability-difference":
            return (logits.softmax(-1) * (correct - wrong)).sum(-1)
        return (logits * (correct / correct.sum(-1, keepdim=True) - wrong / wrong.sum(-1, keepdim=True))).sum(
            -1
        )

    def _padded(self, prompts: list[tuple[int, ...]]) -> Tensor:
        length = max(map(len, prompts))
        return torch.tensor([(*p, *[0] * (length - len(p))) for p in prompts], device=self.network.device)

    def _marked(self, answers: list[frozenset[int]]) -> Tensor:
        marks = torch.zeros(len(answers), self.network.vocabulary, dtype=torch.bool)
        for row, tokens in enumerate(answers):
            marks[row, list(tokens)] = True
        return marks.to(self.network.device)
