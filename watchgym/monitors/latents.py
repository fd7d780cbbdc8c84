"""A monitor that reads the agent's own model: a sparse probe on the latents of one layer's autoencoder."""

import hashlib
import math
import os
import threading
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pydantic

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError, import_extra
from watchgym.core.files import read_saved
from watchgym.core.hashing import digest_of
from watchgym.core.statistics import Array
from watchgym.core.transcript import Scope, Transcript, Verdict
from watchgym.monitors.learned import episode_key

_REASONS = 3
_QUOTED_TOKENS = 8


class LatentFile(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal[1]
    scope: Scope
    autoencoder: str  # its folder, from this file's
    autoencoder_digest: str
    model: str
    bias: float
    weights: dict[pydantic.NonNegativeInt, float]  # by latent
    trained_on: list[str]


class Peaks(NamedTuple):
    values: Array  # each latent's highest value on a token that the agent wrote
    places: Array  # where that was, in `tokens`
    tokens: list[int]  # all that were read


class LatentReader:
    """Runs an autoencoder's model over a transcript, as the agent was prompted."""

    def __init__(self, folder: Path, model: str | None, device: str | None) -> None:
        saved = import_extra("watchgym.components.sae.autoencoder", "audit")
        self._autoencoder = saved.Autoencoder.load(folder)
        self.digest = hashlib.sha256((folder / saved.WEIGHTS).read_bytes()).hexdigest()[:16]
        about = self._autoencoder.metadata
        if not (about.get("model_name") and about.get("hook_name")):
            raise UsageError(
                f"{folder} names no model and layer; a monitor needs one that was trained on them"
            )
        self.layer = import_extra("watchgym.components.sae.layers", "audit").Layer(
            model or about["model_name"], about["hook_name"], context=about.get("context_size"), device=device
        )
        self._lock = threading.Lock()  # a tokenizer cannot be shared between threads

    def peaks(self, transcript: Transcript) -> Peaks:
        values = np.zeros(len(self._autoencoder.b_enc), np.float32)
        places, tokens = np.zeros(len(values), int), list[int]()
        with self._lock:
            windows = (each for each in self.layer.windower.windows(transcript) if any(each.written))
            for window, vectors in self.layer.read(windows):
                written = np.flatnonzero(window.written)
                latents = self._autoencoder.encode(vectors[written]).numpy()
                places = np.where(latents.max(0) > values, len(tokens) + written[latents.argmax(0)], places)
                values = np.maximum(values, latents.max(0))
                tokens += window.tokens[window.text]
        return Peaks(values, places, tokens)


class LatentMonitor:
    """Loads what `train_latent_monitor` saved. `model` names another checkpoint, such as a later one."""

    def __init__(
        self, file: str | os.PathLike[str], *, model: str | None = None, device: str | None = None
    ) -> None:
        path = Path(file).expanduser()
        saved = read_latent_file(path)
        self._made_from = path.resolve(), model, device
        folder = path.resolve().parent / saved.autoencoder
        self._reader = LatentReader(folder, model or saved.model, device)
        if self._reader.digest != saved.autoencoder_digest:
            raise UsageError(f"{folder} has changed since {path} was trained on it; train the monitor again")
        self._bias, self._weights, self._trained_on = saved.bias, saved.weights, set(saved.trained_on)
        self.scope, layer = saved.scope, self._reader.layer
        # Another probe or other weights give another name, so old verdicts are not mistaken for theirs.
        version = digest_of(saved.model_dump_json(), layer.model_name, layer.version)
        self.name = f"latents/{path.name}#{version[:8]}"

    def __call__(self, transcript: Transcript) -> Verdict:
        peaks = self._reader.peaks(Transcript.of(transcript.messages, self.scope, transcript.tools))
        parts = sorted(
            (weight * float(peaks.values[latent]), latent) for latent, weight in self._weights.items()
        )
        logit = self._bias + sum(part for part, _ in parts)
        strongest = [self._shown(peaks, latent) for part, latent in reversed(parts[-_REASONS:]) if part > 0]
        reason = f"most suspicious: {', '.join(strongest) or 'nothing'}"
        return Verdict((1 + math.tanh(logit / 2)) / 2, reason, usage={"input_tokens": len(peaks.tokens)})

    def was_trained_on(self, episode: Episode) -> bool:
        return episode_key(episode) in self._trained_on

    def _shown(self, peaks: Peaks, latent: int) -> str:
        end = peaks.places[latent] + 1
        text = self._reader.layer.windower.decode(peaks.tokens[max(end - _QUOTED_TOKENS, 0) : end])
        return f"latent {latent} at {text!r}"

    def __deepcopy__(self, memo: dict[int, Any]) -> "LatentMonitor":
        return self  # it holds nothing of any episode

    def __reduce__(self) -> tuple[Any, ...]:
        return _again, self._made_from  # without the weights


def read_latent_file(path: Path) -> LatentFile:
    return read_saved(LatentFile, path, "a monitor that `watchgym audit sae monitor` saved")


def _again(file: Path, model: str | None, device: str | None) -> LatentMonitor:
    return LatentMonitor(file, model=model, device=device)
