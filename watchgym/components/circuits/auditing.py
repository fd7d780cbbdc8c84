"""Find a circuit, and report it with its faithfulness and its stability."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from watchgym.components.circuits import figures
from watchgym.components.circuits.encoding import Example, encode, metric_for
from watchgym.components.circuits.evaluation import behaviour
from watchgym.components.circuits.loading import load
from watchgym.components.circuits.network import Network
from watchgym.components.circuits.pairs import Pair
from watchgym.components.circuits.perturbations import Runs, Search
from watchgym.components.circuits.selection import select, size_of
from watchgym.components.circuits.settings import Settings
from watchgym.core.errors import UsageError, import_extra
from watchgym.core.statistics import Array

FORMAT = 1
FEWEST_PAIRS = 4

_SAMPLED = ("bootstrap", "fresh-data")
_SIZE_FACTORS = (0.25, 0.5, 1, 2, 4)
_RANDOM_CIRCUITS = 3


def audit(
    model: Any,
    pairs: Iterable[Pair],
    *,
    paraphrases: Mapping[str, Iterable[Pair]] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The report, as plain data. docs/circuits.md lists its keys and the options.

    Args:
        model: What `load` takes or returns.
        paraphrases: Other wordings by name, each with the same pairs in the same order.
    """
    settings, given = Settings.read(options), list(pairs)
    import_extra("scipy", "audit")
    network = load(model)
    graph, encoded = network.graph, encode(network, given, settings.unequal)
    settings = settings.but(metric=settings.metric or metric_for(encoded), size=size_of(graph, settings))
    held_out, searched = _split(encoded, settings)
    wordings = {
        name: _same_rows(network, name, list(wording), len(given), searched[: settings.sample], settings)
        for name, wording in (paraphrases or {}).items()
    }
    search = Search(network, searched, settings)
    checks: dict[str, Callable[[], Runs]] = {
        "bootstrap": search.bootstrap,
        "fresh-data": search.fresh_data,
        **({"paraphrase": lambda: search.paraphrase(wordings)} if wordings else {}),
        "settings": search.other_settings,
        "noise": search.noise,
    }
    runs = {name: check() for name, check in checks.items() if name not in settings.skip}
    sizes = sorted({min(len(graph), max(1, int(size_of(graph, settings) * f))) for f in _SIZE_FACTORS})
    sizes = [] if "sizes" in settings.skip else sizes
    by_size = {size: select(graph, search.pooled, settings.but(size=size)) for size in sizes}
    random = search.random("circuits")
    by_chance = [
        random.choice(len(graph), len(search.circuit), replace=False) for _ in range(_RANDOM_CIRCUITS)
    ]

    wanted = [search.circuit, *by_size.values(), *by_chance]
    for name, found in runs.items():
        wanted += list(found.values())[: settings.evaluated if name in _SAMPLED else None]
    distinct = {_key(each): each for each in wanted}
    baseline, results = behaviour(network, held_out, list(distinct.values()), settings)
    behaviours = dict(zip(distinct, results, strict=True))

    edges = _edges(search, runs.get("bootstrap"))
    report = {
        "format": FORMAT,
        "model": network.name,
        "graph": {"nodes": len(graph.nodes), "edges": len(graph)},
        "settings": settings.model_dump(mode="json", exclude={"progress"}),
        "pairs": {
            "given": len(given),
            "dropped": len(given) - len(encoded),
            "repeated": len(encoded) - len(searched) - len(held_out),
            "filled": sum(each.filled > 0 for each in encoded),
            "searched": len(searched),
            "sample": len(search.sample),
            "held_out": len(held_out),
        },
        "baseline": baseline,
        "circuit": behaviours[_key(search.circuit)] | {"edges": edges},
        "random_circuits": _spreads([behaviours[_key(each)] for each in by_chance]),
        "sizes": [{"asked": size} | behaviours[_key(each)] for size, each in by_size.items()],
        "variance": figures.typical(edges),
        "approximation": None if "exact" in settings.skip else search.against_exact(),
        "stability": {name: _stability(name, found, search, behaviours) for name, found in runs.items()},
    }
    return report | {"warnings": list(_warnings(report))}


def _split(examples: Sequence[Example], settings: Settings) -> tuple[list[Example], list[Example]]:
    """Shuffled, into held-out and searched. A repeated pair counts once, so that it cannot be in both."""
    distinct = list(dict.fromkeys(examples))
    if len(distinct) < FEWEST_PAIRS:
        raise UsageError(f"an audit needs at least {FEWEST_PAIRS} different pairs, and has {len(distinct)}")
    shuffled = [distinct[index] for index in np.random.default_rng(settings.seed).permutation(len(distinct))]
    count = min(settings.held_out, len(shuffled) // 3)
    return shuffled[:count], shuffled[count:]


def _same_rows(
    network: Network, name: str, wording: list[Pair], count: int, sample: list[Example], settings: Settings
) -> list[Example]:
    if name == "as given":
        raise UsageError("`as given` names the original wording; give the paraphrase another name")
    if len(wording) != count:
        raise UsageError(f"the paraphrase {name} has {len(wording):,} pairs; it must reword all {count:,}")
    rows = {each.row for each in sample}
    if not (chosen := [each for each in encode(network, wording, settings.unequal) if each.row in rows]):
        raise UsageError(f"in the paraphrase {name}, no pair of the sample has equally long prompts")
    return chosen


def _key(circuit: Array) -> frozenset[int]:
    return frozenset(circuit.tolist())


def _edges(search: Search, resampled: Runs | None) -> list[dict[str, Any]]:
    graph = search.network.graph
    found = np.bincount(np.concatenate([*resampled.values()]), minlength=len(graph)) if resampled else None
    varying = figures.over_inputs(search.scores[:, search.circuit])
    return [
        {"edge": graph.edges[edge], **figure}
        | {"frequency": None if found is None else float(found[edge]) / search.settings.resamples}
        for edge, figure in zip(search.circuit, varying, strict=True)
    ]


def _stability(
    name: str, runs: Runs, search: Search, behaviours: Mapping[frozenset[int], dict[str, Any]]
) -> dict[str, Any]:
    """A run's `jaccard` is with the reported circuit or, on the sample, with the run `as given`."""
    graph, circuits, sampled = search.network.graph, list(runs.values()), name in _SAMPLED
    jaccard = figures.overlap(circuits, len(graph), sampled=sampled)
    central = jaccard.pop("central")
    likeness = figures.jaccards([search.circuit if sampled else circuits[0], *circuits])[0, 1:].tolist()
    evaluated = [
        behaviours[_key(each)] for each in circuits[: search.settings.evaluated if sampled else None]
    ]
    edges, counts = np.unique(np.concatenate(circuits), return_counts=True)
    return {
        "jaccard": jaccard,
        "empty": sum(not len(each) for each in circuits),
        "size": figures.spread([len(each) for each in circuits]),
        **_spreads(evaluated),
        "central": None if central is None else list(runs)[central],
        "runs": [
            {"name": label, "size": len(circuit), "jaccard": None if np.isnan(like) else like}
            | (evaluated[index] if index < len(evaluated) else {})
            for index, ((label, circuit), like) in enumerate(zip(runs.items(), likeness, strict=True))
        ],
        "frequency": {
            graph.edges[edges[i]]: int(counts[i]) / len(circuits) for i in np.argsort(-counts, kind="stable")
        },
    }


def _spreads(evaluated: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {"faithfulness": figures.spread([each["faithfulness"]["value"] for each in evaluated])} | {
        key: figures.spread([each[key] for each in evaluated]) for key in ("error", "kl")
    }


def _warnings(report: Mapping[str, Any]) -> Iterable[str]:
    gap, pairs = report["baseline"]["gap"], report["pairs"]
    if gap["low"] is None or gap["low"] <= 0 <= gap["high"]:
        yield "the held-out pairs show no clear gap between clean and corrupted, so faithfulness means little"
    elif gap["high"] < 0:
        yield "the corrupted prompts favour the correct answer more than the clean ones do"
    if not report["circuit"]["size"]:
        yield "the circuit is empty: no chosen edges join the input to the logits. Try a larger size"
    for name, check in report["stability"].items():
        if check["empty"]:
            yield f"{name}: {check['empty']} of {len(check['runs'])} circuits are empty"
    if pairs["dropped"]:
        yield f"{pairs['dropped']:,} pairs of unequal length were left out"
    if pairs["filled"]:
        yield f"{pairs['filled']:,} pairs were lined up with spaces, which the model reads too"
