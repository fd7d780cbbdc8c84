"""Approximate every edge's effect at once: the change at its source, times the gradient at its reader."""

from collections.abc import Iterator

import torch
from torch import Tensor

from watchgym.components.circuits.batches import Batch, Trace
from watchgym.components.circuits.settings import Settings


def attribute(batch: Batch, replacements: Tensor, settings: Settings) -> Tensor:
    """Scores as (pairs, edges). `replacements` is used up."""
    clean = batch.run(batch.clean, tape=True)
    changes = replacements.sub_(clean.outputs)
    graph, by_pair = batch.network.graph, changes.flatten(2).permute(1, 2, 0)
    dtype = torch.promote_types(changes.dtype, torch.float32)
    scores, runs = changes.new_zeros((len(batch.examples), len(graph)), dtype=dtype), 0
    for trace in _runs(batch, clean, changes, settings):
        for stage, gradients in _gradients(batch, trace, settings):
            sources = by_pair[:, :, : graph.written[stage].start]
            products = torch.bmm(gradients.flatten(2).transpose(0, 1), sources)
            scores[:, graph.edges_into[stage]] += products.flatten(1)
        runs += 1
    return scores / runs


def _runs(batch: Batch, clean: Trace, changes: Tensor, settings: Settings) -> Iterator[Trace]:
    """The runs whose gradients the method averages."""
    steps = settings.steps
    if settings.method in ("eap", "clean-corrupted"):
        yield clean
    if settings.method == "clean-corrupted":
        yield batch.run(batch.clean + changes[0], tape=True)
    if settings.method == "eap-ig":
        clean.taped.clear()
        for k in range(steps):
            yield batch.run(batch.clean + (1 - k / steps) * changes[0], tape=True)
    if settings.method == "eap-ig-activations":
        for share in (1 - k / steps for k in range(1, steps + 1)):
            yield batch.run(batch.clean + share * changes[0], tape=True)
            for stage, nodes in enumerate(batch.network.graph.written[:-1]):
                yield batch.run(batch.clean, tape=True, shift={stage: share * changes[nodes].sum(0)})


def _gradients(batch: Batch, trace: Trace, settings: Settings) -> Iterator[tuple[int, Tensor]]:
    """From the logits down, the metric's gradient at each reader of a stage.

    Attention is run again here, a layer at a time: three inputs for every head would not fit on one tape.
    """
    with torch.enable_grad():
        final = trace.residuals[-1].detach().requires_grad_()
        (flowing,) = torch.autograd.grad(batch.measure(settings.metric, batch.logits(final)).sum(), final)
    yield len(batch.network.blocks), flowing[None]
    for stage in reversed(range(len(batch.network.blocks))):
        inputs, outputs = (
            trace.taped.pop(stage) if stage in trace.taped else batch.taped(stage, trace.residuals[stage])
        )
        (gradients,) = torch.autograd.grad(outputs, inputs, flowing.expand_as(outputs))
        yield stage, gradients
        flowing = flowing + gradients.sum(0)
