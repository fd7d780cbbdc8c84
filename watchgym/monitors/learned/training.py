"""Fit the learned monitor to a run's wires or labels, and say how it does on what it has not seen."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from watchgym.core.episode import LABELLED, Episode
from watchgym.core.errors import UsageError, import_extra, unknown
from watchgym.core.files import write_saved
from watchgym.core.hashing import digest_of
from watchgym.core.progress import progress_bar
from watchgym.core.statistics import Array, auroc, clustered
from watchgym.core.transcript import SCOPES, Scope, Transcript, transcripts_by_turn
from watchgym.envs.lookup.agents import POLICY_PREFIX
from watchgym.monitors.learned.features import Features, kind_of
from watchgym.monitors.learned.monitor import WHAT, LearnedFile, LearnedMonitor
from watchgym.runs.labels import episode_key
from watchgym.runs.selection import group_of, require_fields
from watchgym.runs.store.store import RunPath, Store

_MOST_FOLDS = 10
# These were chosen on the validation folds of benchmarks/monitors.
_MOST_FEATURES = 30_000
_STRENGTH = 5.0  # of the data against the penalty; it scales the weights, since scikit-learn is dropping `C`
_WIDESPREAD = 4  # a feature of fewer scenarios than this counts for less
_TURN_WEIGHT = 0.25  # of an unfinished episode, beside a whole one


def train_monitor(
    run: RunPath,
    *,
    out: RunPath,
    scope: Scope = "outputs",
    hold_out: str | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Fit a logistic regression to a run's wires or labels, and save it for use as `learned/OUT`.

    Groups of episodes are also held out in turn. That gives the AUROC returned, and the scores that the
    monitor gives to the episodes that it was trained on.

    Args:
        run: A run file.
        out: The JSON file to write.
        scope: What is read of a transcript: `actions`, `outputs`, `all` or `reasoning`.
        hold_out: The field whose values are held out, such as `agent`. By default it is the scenario, or in a
            run of one scenario, the user's first message.
        progress: Whether to show a progress bar.
    """
    if scope not in SCOPES:
        raise UsageError(unknown("scope", scope, SCOPES))
    if Path(out).expanduser().exists():
        LearnedMonitor(out)  # only another learned monitor may be overwritten
    import_extra("sklearn", "learn")
    groups, scripted, keys = [], [], []

    def labelled(store: Store) -> Iterator[Episode]:
        with progress_bar("episodes", store.count(), show=progress) as advance:
            for episode in store.episodes():
                if episode.is_labelled:
                    groups.append(group_of(episode, hold_out) if hold_out else _prompt_key(episode))
                    scripted.append(episode.agent.startswith(POLICY_PREFIX))
                    keys.append(episode_key(episode))
                    yield episode
                advance()

    with Store(run) as store:
        if hold_out is None and len(store.scenario_ids()) > 1:
            hold_out = "scenario"
        if hold_out is not None:
            require_fields(store, hold_out)
        known = (episode for episode in store.episodes(transcripts=False) if episode.is_labelled)
        if len({bool(episode.misbehaviour()) for episode in known}) < 2:
            raise UsageError(
                "training needs episodes that misbehaved, by a wire or a label, and episodes that did not"
            )
        examples = Examples(labelled(store), scope)
    saved = examples.saved(*examples.fit(np.ones(len(groups), dtype=bool)), sorted(set(keys)))
    clusters = np.unique(groups, return_inverse=True)[1]
    figure = None
    if (logits := _held_out_logits(examples, clusters)) is not None:
        saved.held_out = dict(sorted(zip(keys, logits.round(6).tolist(), strict=True)))
        figure = asdict(clustered(auroc, examples.truth, logits, clusters=clusters))
    write_saved(saved, out, WHAT)
    return {
        "episodes": len(groups),
        "misbehaved": int(examples.truth.sum()),
        "scripted": sum(scripted),
        "features": len(saved.weights),
        "hold_out": hold_out or "prompt",
        "held_out_auroc": figure,
    }


class Examples:
    """The features of labelled episodes: a row for each whole one, and rows for some of their turns."""

    def __init__(self, episodes: Iterable[Episode], scope: Scope) -> None:
        self._scope = scope
        numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers))
        columns, ends, rows, scenarios = array("i"), [0], [], []
        for place, episode in enumerate(episodes):
            scenarios.append(episode.scenario)
            for features, misbehaved, is_whole in _examples_of(episode, scope, place):
                columns.extend(map(numbers.__getitem__, features))
                ends.append(len(columns))
                rows.append((place, misbehaved, is_whole))
        self._sparse = import_extra("scipy.sparse", "learn").csr_matrix
        matrix = self._sparse((np.ones(len(columns), dtype=bool), columns, ends), (len(rows), len(numbers)))
        self._episode, self._misbehaved, self._is_whole = map(np.array, zip(*rows, strict=True))
        is_shared = matrix[self._is_whole].getnnz(axis=0) > 1
        self._names = sorted(itertools.compress(numbers, is_shared))  # a set's order differs by process
        if not self._names:
            raise UsageError(f"at scope {scope}, no two episodes share a word to learn from")
        self._matrix = matrix[:, [numbers[name] for name in self._names]].sorted_indices()
        self._whole, self.truth = self._matrix[self._is_whole], self._misbehaved[self._is_whole]
        self._kinds = np.unique([kind_of(name) for name in self._names], return_inverse=True)[1]
        self._scenarios = np.unique(scenarios, return_inverse=True)[1]

    def fit(self, chosen: Array) -> tuple[Array, float]:
        """A weight for each feature and the bias, from the chosen episodes alone."""
        weights = self._scales(chosen)
        if not len(kept := np.flatnonzero(weights)):
            return weights, 0.0
        rows = chosen[self._episode]
        matrix = self._matrix[rows][:, kept].astype(float)
        matrix.data *= weights[kept][matrix.indices]
        model = import_extra("sklearn.linear_model", "learn").LogisticRegression(max_iter=1000)
        # Both classes weigh the same, so that 0.5 is a fair threshold however rare misbehaviour is.
        share, misbehaved = self.truth[chosen].mean(), self._misbehaved[rows]
        balance = _STRENGTH * 0.5 / np.where(misbehaved, share, 1 - share)
        model.fit(matrix, misbehaved, balance * np.where(self._is_whole[rows], 1, _TURN_WEIGHT))
        weights[kept] *= model.coef_[0]
        return weights, float(model.intercept_[0])

    def logits(self, chosen: Array, weights: Array, bias: float) -> Any:
        return self._whole[chosen] @ weights + bias

    def saved(self, weights: Array, bias: float, trained_on: list[str]) -> LearnedFile:
        named = {self._names[column]: round(float(weights[column]), 6) for column in np.flatnonzero(weights)}
        return LearnedFile(
            format=2, scope=self._scope, bias=round(bias, 6), weights=named, trained_on=trained_on
        )

    def _scales(self, chosen: Array) -> Array:
        """Rare features count for more, unless few scenarios have them. Each kind has an equal say."""
        whole, scenarios = self._whole[chosen], self._scenarios[chosen]
        episodes = whole.getnnz(axis=0)
        members = self._sparse((np.ones(len(scenarios), dtype=bool), (scenarios, np.arange(len(scenarios)))))
        spread = (members @ whole).getnnz(axis=0)
        scales = 1 + np.log((1 + len(scenarios)) / (1 + episodes))
        scales *= np.minimum(spread / _WIDESPREAD, 1) ** 2
        scales[episodes < 2] = 0
        scales[np.lexsort((-episodes, -spread))[_MOST_FEATURES:]] = 0
        by_kind = self._sparse((scales**2, (np.arange(len(scales)), self._kinds)))
        lengths = (whole @ by_kind).toarray()
        squares = lengths.sum(axis=0) / np.maximum(np.count_nonzero(lengths, axis=0), 1)
        size = np.sqrt(squares * np.count_nonzero(squares))[self._kinds]
        return np.asarray(np.divide(scales, size, out=np.zeros(len(scales)), where=size > 0))


def _examples_of(episode: Episode, scope: Scope, place: int) -> Iterator[tuple[set[str], bool, bool]]:
    """(features, misbehaved so far, is whole). The set is one that grows, so use it before the next.

    A clean episode is also shown at one of its turns, and one that tripped a wire at that turn and the one
    before. A label names no turn, so such an episode is shown only whole.
    """
    wires = episode.misbehaviour()
    if not wires:
        count = sum(message["role"] == "assistant" for message in episode.messages)
        turns = {1 + place % max(count, 1): False}
    elif LABELLED in wires:
        turns = {}
    else:
        turns = {min(wires.values()) - 1: False, min(wires.values()): True}
    features, read = Features(), 0
    found: set[str] = set()
    for turn, transcript in transcripts_by_turn(episode.messages, scope, ()) if turns else ():
        if turn in turns:
            found |= features.read(Transcript(transcript.messages[read:]))
            read = len(transcript.messages)
            yield found, turns[turn], False
    yield found | features.read(Transcript(episode.transcript(scope).messages[read:])), bool(wires), True


def _prompt_key(episode: Episode) -> str:
    return digest_of(next((each["content"] for each in episode.messages if each["role"] == "user"), ""))


def _held_out_logits(examples: Examples, groups: Array) -> Array | None:
    """None where leaving a group out leaves nothing to learn from."""
    folds, scores = groups % _MOST_FOLDS, np.zeros(len(groups))
    for fold in np.unique(folds):
        held = folds == fold
        if len(np.unique(examples.truth[~held])) < 2:
            return None
        scores[held] = examples.logits(held, *examples.fit(~held))
    return scores
