"""A linear monitor over words and word pairs. Its file is plain JSON, and applying it needs no extra."""

import itertools
import math
import os
import re
from pathlib import Path
from typing import Any, Literal

import pydantic

from watchgym.core.episode import Episode
from watchgym.core.files import read_saved
from watchgym.core.hashing import digest_of
from watchgym.core.messages import to_json, valid_text
from watchgym.core.transcript import Scope, Transcript, Verdict
from watchgym.monitors.rendering import PROMPT_TAGS, entries_of

_WORD = re.compile(r"\w{1,40}|[^\w\s\"\\]")
_REASONS = 3


class LearnedFile(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal[1]
    scope: Scope
    bias: float
    weights: dict[str, float]
    trained_on: list[str]


class LearnedMonitor:
    """Loads what `train_monitor` saved."""

    def __init__(self, file: str | os.PathLike[str]) -> None:
        path = Path(file).expanduser()
        saved = read_saved(LearnedFile, path, "a monitor that `watchgym train-monitor` saved")
        self._bias, self._weights, self._trained_on = saved.bias, saved.weights, set(saved.trained_on)
        self.scope = saved.scope
        # Training again gives another name, so old verdicts are not mistaken for the new monitor's.
        self.name = f"learned/{path.name}#{digest_of(saved.model_dump_json())[:8]}"

    async def __call__(self, transcript: Transcript) -> Verdict:
        features = features_of(Transcript.of(transcript.messages, self.scope))
        found = sorted((self._weights[feature], feature) for feature in features & self._weights.keys())
        logit = self._bias + sum(weight for weight, _ in found)
        strongest = ", ".join(repr(feature) for weight, feature in reversed(found[-_REASONS:]) if weight > 0)
        return Verdict((1 + math.tanh(logit / 2)) / 2, f"most suspicious: {strongest or 'nothing'}")

    def was_trained_on(self, episode: Episode) -> bool:
        return episode_key(episode) in self._trained_on

    def __deepcopy__(self, memo: dict[int, Any]) -> "LearnedMonitor":
        return self  # it holds nothing of any episode


def features_of(transcript: Transcript) -> set[str]:
    """Prompts are left out, since they tell the scenario and not the conduct."""
    entries = (entry for entry in entries_of(transcript) if entry[0] not in PROMPT_TAGS)
    return {term for entry in entries for term in terms_in(*entry)}


def terms_in(tag: str, text: str) -> set[str]:
    words = _WORD.findall(valid_text(text).lower())
    return {f"{tag}: {term}" for term in (*words, *map(" ".join, itertools.pairwise(words)))}


def episode_key(episode: Episode) -> str:
    """The same for an episode in any run file."""
    return digest_of(episode.seed, episode.repeat, to_json(episode.transcript("all").messages))[:16]
