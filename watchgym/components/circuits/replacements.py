"""What a patched edge carries in place of its source's output."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from watchgym.components.circuits.batches import Batch, split
from watchgym.components.circuits.encoding import Example
from watchgym.components.circuits.network import Network
from watchgym.components.circuits.settings import Settings
from watchgym.core.progress import progress_bar


def replacer(network: Network, examples: Sequence[Example], settings: Settings) -> Callable[[Batch], Tensor]:
    """A function from a batch to a new tensor of every node's replacement. Means are over `examples`."""
    if settings.replacement == "corrupted":
        return lambda batch: batch.run(batch.corrupted).outputs
    if settings.replacement == "noise":
        return lambda batch: batch.run(batch.clean + _noise(batch, settings)).outputs
    if settings.replacement == "zero":
        return lambda batch: batch.clean.new_zeros((len(network.graph.nodes) - 1, *batch.clean.shape))
    means = _means(network, examples, settings)
    return lambda batch: (
        means[:, None, : batch.clean.shape[1]].repeat(1, len(batch.clean), 1, 1).to(batch.clean)
    )


def _noise(batch: Batch, settings: Settings) -> Tensor:
    """In units of each prompt's own spread. It is seeded by row, so that batching does not change it."""
    noise = torch.zeros_like(batch.clean)
    for index, example in enumerate(batch.examples):
        embedded = batch.clean[index, : len(example.clean)]
        draws = np.random.default_rng([settings.seed, example.row]).standard_normal(tuple(embedded.shape))
        noise[index, : len(embedded)] = torch.from_numpy(draws).to(noise) * settings.noise * embedded.std()
    return noise


def _means(network: Network, examples: Sequence[Example], settings: Settings) -> Tensor:
    """Over the corrupted prompts, as (nodes, positions, width)."""
    longest = max(len(each.clean) for each in examples)
    totals = torch.zeros(len(network.graph.nodes) - 1, longest, network.width, device=network.device)
    counts = torch.zeros(longest, 1, device=network.device)
    groups = split(network, examples, settings.batch_size)
    with progress_bar("Averaging", len(groups), show=settings.progress) as advance:
        for group in groups:
            batch = Batch(network, [examples[index] for index in group], share=False)
            outputs = batch.run(batch.corrupted).outputs
            for index, example in enumerate(batch.examples):
                length = len(example.clean)
                totals[:, :length] += outputs[:, index, :length]
                counts[:length] += 1
            advance()
    if settings.replacement == "position-mean":
        return totals / counts
    return (totals.sum(1, keepdim=True) / counts.sum()).expand_as(totals)
