"""Exact effects: patch one edge, or all the edges outside a circuit, and recompute what follows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from watchgym.components.circuits.batches import Batch, Trace
from watchgym.components.circuits.network import Past
from watchgym.components.circuits.settings import Settings
from watchgym.core.statistics import Array


@torch.no_grad()
def patch_each(
    batch: Batch, replacements: Tensor, edges: Array, settings: Settings, advance: Callable[[], None]
) -> Tensor:
    """Scores as (pairs, `edges`). `replacements` is used up. Edges into one stage are run together."""
    graph, clean, pairs = batch.network.graph, batch.run(batch.clean), len(batch.examples)
    changes = replacements.sub_(clean.outputs)
    unpatched = batch.measure(settings.metric, batch.logits(clean.residuals[-1]))
    scores = unpatched.new_zeros((pairs, len(edges)))
    for stage, span in enumerate(graph.edges_into):
        columns = np.flatnonzero((span.start <= edges) & (edges < span.stop))
        together = max(1, settings.batch_size // pairs)
        for chunk in (columns[i : i + together] for i in range(0, len(columns), together)):
            numbers = torch.from_numpy(edges[chunk] - span.start).to(scores.device).repeat_interleave(pairs)
            readers, sources = numbers // graph.written[stage].start, numbers % graph.written[stage].start
            rows = torch.arange(pairs, device=scores.device).repeat(len(chunk))
            change = changes[sources, rows]
            final = _rerun(batch, stage, clean.residuals[stage][rows], readers, change, rows)
            effects = batch.measure(settings.metric, batch.logits(final, rows), rows) - unpatched[rows]
            effects *= change.flatten(1).any(1)  # no change has no effect, whatever the rounding
            scores[:, chunk] = effects.view(len(chunk), pairs).T
            for _ in chunk:
                advance()
    return scores


def _rerun(
    batch: Batch, first: int, residual: Tensor, readers: Tensor, change: Tensor, rows: Tensor
) -> Tensor:
    """What the logits read, if in each row one reader of stage `first` gets its input changed."""
    inputs = residual.repeat(batch.network.graph.stages[first].readers, 1, 1, 1)
    inputs[readers, torch.arange(len(rows))] += change
    for stage, block in list(enumerate(batch.network.blocks))[first:]:
        past: Past = batch.past[stage]
        outputs, _ = block(inputs, past if past is None else past[:, :, rows])
        residual = residual + outputs.sum(0) + block.bias
        inputs = residual[None]
    return inputs[0]


@torch.no_grad()
def run_circuit(batch: Batch, corrupted: Trace, circuit: Array) -> Tensor:
    """The logits on the clean prompts, where only the edges in the mask `circuit` carry them."""
    graph = batch.network.graph
    departures = {0: batch.clean - batch.corrupted}  # from the corrupted run, for the nodes that have any

    def read(stage: int) -> Tensor | None:
        kept = graph.into(stage, circuit)
        sources = [node for node in np.flatnonzero(kept.any(0)).tolist() if node in departures]
        if not sources:
            return None
        carried = torch.stack([departures[node] for node in sources])
        weights = torch.from_numpy(kept[:, sources]).to(carried)
        return corrupted.residuals[stage] + torch.einsum("rs,s...->r...", weights, carried)

    for stage, block in enumerate(batch.network.blocks):
        if (inputs := read(stage)) is not None:
            nodes = graph.written[stage]
            moved = block(inputs, batch.past[stage])[0] - corrupted.outputs[nodes]
            departures |= dict(enumerate(moved, nodes.start))
    final = read(len(batch.network.blocks))
    return batch.logits(corrupted.residuals[-1] if final is None else final[0])
