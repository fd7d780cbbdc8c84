"""The values that a BatchTopK keeps, as a matrix of inputs by latents, with the products that it needs."""

import math

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


def batch_top_k(before: Tensor, k: float, guess: float = 0) -> Tensor:
    """The flat places of the batch's `floor(k * rows)` largest values, as far as they are positive.

    A `guess` a little below the smallest of them makes it quicker, and never changes the result.
    """
    flat, wanted = before.flatten(), math.floor(round(k * len(before), 6))
    places = (flat > guess).nonzero().flatten()
    if len(places) < wanted and guess > 0:
        places = (flat > 0).nonzero().flatten()
    if len(places) <= wanted:
        return places
    return places.index_select(0, flat.index_select(0, places).topk(wanted, sorted=False).indices)


class Dense:
    """For when much is kept. `values` is the whole matrix, with zeros."""

    def __init__(self, before: Tensor, places: Tensor) -> None:
        self._mask = before.new_zeros(before.numel()).index_fill_(0, places, 1).view_as(before)
        self.values = before * self._mask

    def times(self, matrix: Tensor) -> Tensor:
        return self.values @ matrix

    def transposed_times(self, values: Tensor, matrix: Tensor) -> Tensor:
        return values.T @ matrix

    def dots(self, of_inputs: Tensor, of_latents: Tensor) -> Tensor:
        """At each kept place, the dot product of its input's row and its latent's row."""
        return (of_inputs @ of_latents.T).mul_(self._mask)

    def sum_by_latent(self, values: Tensor) -> Tensor:
        return values.sum(0)


class Sparse:
    """The same, at a cost that grows with k and not with the latents. `values` has only the kept ones."""

    def __init__(self, before: Tensor, places: Tensor) -> None:
        count, self._size = before.shape
        places = places.sort().values
        self.values = before.flatten().index_select(0, places)
        inputs = places // self._size
        self._latents = places - inputs * self._size
        self._by_latent = self._latents.argsort(stable=True)
        self._inputs_by_latent = inputs.index_select(0, self._by_latent)
        self._input_starts, self._latent_starts = _starts(inputs, count), _starts(self._latents, self._size)

    def times(self, matrix: Tensor) -> Tensor:
        return _bags(self._latents, self._input_starts, self.values, matrix)

    def transposed_times(self, values: Tensor, matrix: Tensor) -> Tensor:
        ordered = values.index_select(0, self._by_latent)
        return _bags(self._inputs_by_latent, self._latent_starts, ordered, matrix)

    def dots(self, of_inputs: Tensor, of_latents: Tensor) -> Tensor:
        with torch.enable_grad():  # torch has this product only as the gradient of `times`
            values = self.values.detach().requires_grad_()
            sums = _bags(self._latents, self._input_starts, values, of_latents)
            return torch.autograd.grad(sums, values, of_inputs)[0]

    def sum_by_latent(self, values: Tensor) -> Tensor:
        return values.new_zeros(self._size).index_add_(0, self._latents, values)


def _bags(indices: Tensor, starts: Tensor, weights: Tensor, matrix: Tensor) -> Tensor:
    return embedding_bag(indices, matrix.detach(), starts, mode="sum", per_sample_weights=weights)


def _starts(indices: Tensor, size: int) -> Tensor:
    counts = indices.bincount(minlength=size)
    return counts.cumsum(0) - counts
