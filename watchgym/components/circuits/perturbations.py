"""Find the circuit again with one thing changed: the sample, the wording, a setting or the intervention."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from watchgym.components.circuits import figures
from watchgym.components.circuits.encoding import Example
from watchgym.components.circuits.network import Network
from watchgym.components.circuits.scoring import score
from watchgym.components.circuits.selection import pool, select, strongest_first
from watchgym.components.circuits.settings import Settings
from watchgym.core.progress import progress_bar
from watchgym.core.statistics import Array

Runs: TypeAlias = dict[str, Array]  # circuits by name

_CHEAP_METHODS = ("eap", "eap-ig", "clean-corrupted")
_ALTERNATIVES = {
    "method": _CHEAP_METHODS,
    "replacement": ("corrupted", "zero", "mean", "position-mean"),
    "pooling": ("mean", "median"),
    "selection": ("greedy", "top"),
}


class Search:
    """Scores every example once, so resampling runs no model. Checks that do run it share one sample."""

    def __init__(self, network: Network, examples: Sequence[Example], settings: Settings) -> None:
        self.network, self.settings, self.examples = network, settings, examples
        self.scores = score(network, examples, settings)
        self.pooled = pool(self.scores, settings.pooling)
        self.circuit = select(network.graph, self.pooled, settings)
        self.sample = examples[: settings.sample]
        self._on_sample = {_recipe(settings): self.scores[: settings.sample]}

    def bootstrap(self) -> Runs:
        count, runs = len(self.scores), {}
        resamples = self.random("bootstrap").integers(count, size=(self.settings.resamples, count))
        with progress_bar("Resampling", len(resamples), show=self.settings.progress) as advance:
            for number, rows in enumerate(resamples, 1):
                if self.settings.pooling == "mean":  # by weights, which copies nothing
                    weights = (np.bincount(rows, minlength=count) / count).astype(self.scores.dtype)
                    runs[f"resample {number}"] = select(
                        self.network.graph, weights @ self.scores, self.settings
                    )
                else:
                    runs[f"resample {number}"] = self._found(self.scores[rows])
                advance()
        return runs

    def fresh_data(self) -> Runs:
        """Disjoint parts of the pairs stand for new draws from their source."""
        parts = np.array_split(self.scores, min(self.settings.folds, len(self.scores)))
        return {f"part {number}": self._found(part) for number, part in enumerate(parts, 1)}

    def paraphrase(self, wordings: Mapping[str, Sequence[Example]]) -> Runs:
        runs = {"as given": self._found(self._scored())}
        for name, examples in wordings.items():
            runs[name] = self._found(score(self.network, examples, self.settings, label="Paraphrase"))
        return runs

    def other_settings(self) -> Runs:
        runs = {"as given": self._found(self._scored())}
        for option, values in _ALTERNATIVES.items():
            for value in values:
                if value != getattr(self.settings, option):
                    change = {option: value}
                    scores = self._scored(**change) if option in ("method", "replacement") else self._scored()
                    runs[f"{option}={value}"] = self._found(scores, **change)
        return runs

    def noise(self) -> Runs:
        return {"as given": self._found(self._scored())} | {
            f"noise={size:g}": self._found(self._scored(replacement="noise", noise=size))
            for size in self.settings.noise_sizes
        }

    def against_exact(self) -> dict[str, Any]:
        """Patch the strongest edges and as many others one by one, and compare each method scored so far."""
        graph, settings = self.network.graph, self.settings
        pairs = self.sample[: settings.exact_pairs]
        strongest = strongest_first(self.pooled)[: settings.exact_edges // 2]
        others = self.random("exact").permutation(np.flatnonzero(~graph.mask(strongest)))
        edges = np.concatenate([strongest, others[: settings.exact_edges - len(strongest)]])
        patching = settings.but(method="exact")
        exact = score(self.network, pairs, patching, edges, label="Patching", population=self.examples)
        approximate: dict[str, Array] = {
            method: self._on_sample[recipe][: len(pairs), edges]
            for method in (*_CHEAP_METHODS, "eap-ig-activations")
            if (recipe := _recipe(settings.but(method=method))) in self._on_sample
        }
        groups = {"strongest": slice(len(strongest)), "others": slice(len(strongest), None)}
        varying = figures.over_inputs(exact)
        return {
            "pairs": len(pairs),
            "exact": {group: figures.typical(varying[part]) for group, part in groups.items()},
            "methods": {
                method: {
                    group: figures.approximation(scores[:, part], exact[:, part])
                    for group, part in groups.items()
                }
                for method, scores in approximate.items()
            },
            "edges": [
                {"edge": graph.edges[edge], "strongest": column < len(strongest), "exact": varying[column]}
                | {
                    method: {
                        "mean": float(scores[:, column].mean()),
                        "error_variance": float((scores[:, column] - exact[:, column]).var(dtype=float)),
                    }
                    for method, scores in approximate.items()
                }
                for column, edge in enumerate(edges)
            ],
        }

    def random(self, purpose: str) -> np.random.Generator:
        """A stream of its own, so that skipping one check changes no other."""
        return np.random.default_rng([self.settings.seed, zlib.crc32(purpose.encode())])

    def _scored(self, **changes: Any) -> Array:
        settings = self.settings.but(**changes)
        if (recipe := _recipe(settings)) not in self._on_sample:
            label = f"Replacement: {settings.replacement}"
            over = self.sample if "replacement" in changes else self.examples  # a new method keeps the means
            self._on_sample[recipe] = score(self.network, self.sample, settings, label=label, population=over)
        return self._on_sample[recipe]

    def _found(self, scores: Array, **changes: Any) -> Array:
        settings = self.settings.but(**changes)
        return select(self.network.graph, pool(scores, settings.pooling), settings)


def _recipe(settings: Settings) -> tuple[str, str, float]:
    """What can differ between two sets of scores in one search."""
    return settings.method, settings.replacement, settings.noise
