"""Score edges on every pair."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from watchgym.components.circuits.attribution import attribute
from watchgym.components.circuits.batches import Batch, split
from watchgym.components.circuits.encoding import Example, encode, metric_for
from watchgym.components.circuits.loading import load
from watchgym.components.circuits.network import Network
from watchgym.components.circuits.pairs import Pair
from watchgym.components.circuits.patching import patch_each
from watchgym.components.circuits.replacements import replacer
from watchgym.components.circuits.selection import Scores
from watchgym.components.circuits.settings import SCORING, Settings
from watchgym.core.errors import UsageError
from watchgym.core.progress import progress_bar
from watchgym.core.statistics import Array


def score_edges(
    model: Any, pairs: Iterable[Pair], *, edges: Iterable[str] | None = None, **options: Any
) -> Scores:
    """How much the metric changes, pair by pair, when each edge is patched.

    Args:
        model: What `load` takes or returns.
        edges: The names of the edges to score; by default all. Only `exact` gets cheaper with fewer.
        options: `method`, `replacement`, `metric`, `steps`, `noise`, `unequal`, `batch_size`, `seed`
            and `progress`.
    """
    settings, network = Settings.read(options, SCORING), load(model)
    examples, graph = encode(network, pairs, settings.unequal), network.graph
    numbers = np.arange(len(graph)) if edges is None else graph.numbers(edges)
    settings = settings.but(metric=settings.metric or metric_for(examples))
    return Scores(graph, numbers, score(network, examples, settings, None if edges is None else numbers))


def score(
    network: Network,
    examples: Sequence[Example],
    settings: Settings,
    edges: Array | None = None,
    *,
    label: str = "Scoring",
    population: Sequence[Example] = (),
) -> Array:
    """As (examples, edges). A mean that replaces outputs is over `population`, or else the examples."""
    numbers = np.arange(len(network.graph)) if edges is None else edges
    scores = np.empty((len(examples), len(numbers)), dtype=np.float32)
    replace = replacer(network, population or examples, settings)
    groups, exact = split(network, examples, settings.batch_size), settings.method == "exact"
    total = len(groups) * (len(numbers) if exact else 1)
    with progress_bar(f"{label} ({settings.method})", total, show=settings.progress) as advance:
        for group in groups:
            batch = Batch(network, [examples[i] for i in group], share=settings.replacement == "corrupted")
            if exact:
                scores[group] = patch_each(batch, replace(batch), numbers, settings, advance).cpu().numpy()
            else:
                scores[group] = attribute(batch, replace(batch), settings).cpu().numpy()[:, numbers]
                advance()
    if not np.isfinite(scores).all():
        raise UsageError(f"{network.name} gave scores that are not finite; run it in float32")
    return scores
