"""A trained detector, and its file."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from watchgym.components.video.containers import Source
from watchgym.components.video.reading import Stream, check_sampling, read_stream
from watchgym.components.weight_files import WeightFile
from watchgym.core.errors import UsageError, unknown

if TYPE_CHECKING:
    from watchgym.components.video.network import StreamNetwork


FULL = "full"
ABLATIONS = ("i-frames-only", "motion-only", "residuals-only", "no-alignment", "mean-fusion")
FILE = WeightFile("watchgym.video", "video detector", "watchgym audit video train", "video")


_DEVIATIONS = 4
_LEAST_MARGIN = 0.2  # traits are logarithms, so this is about a fifth


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The options of `read_stream`. A detector reads every clip as it read those that it learned from."""

    groups: int
    frames: int
    crop: int
    always_reencode: bool
    rate: int | None = None

    def __post_init__(self) -> None:
        check_sampling(self.groups, self.frames, self.crop, self.rate)

    def read(self, source: Source) -> Stream:
        return read_stream(source, **asdict(self))


class Detector:
    """Scores a video in 0..1, higher being more like the generated clips that it learned from.

    `train_detector` makes one. `training` holds the count of `clips` by folder, the `digests` of their
    files, the `ranges` of their traits, and the last `loss`.

    Args:
        networks: The trained network and any ablations, by variant.
        sampling: How clips were read in training.
    """

    def __init__(
        self, networks: dict[str, "StreamNetwork"], sampling: ReadOptions, training: dict[str, Any]
    ) -> None:
        self._networks = {name: network.cpu().eval() for name, network in networks.items()}
        self._sampling, self.training = sampling, training

    @property
    def variants(self) -> dict[str, int]:
        """The number of parameters of the full network, and of each ablation that was trained with it."""
        return {name: sum(each.numel() for each in net.parameters()) for name, net in self._networks.items()}

    def read(self, source: Source) -> Stream:
        return self._sampling.read(source)

    def score(self, video: Source | Stream, variant: str = FULL) -> float | None:
        """Score a path, bytes, or what `read` gave. None is "unknown", and `why_unknown` says why.

        Raises `VideoError` for a video that cannot be read.
        """
        stream = video if isinstance(video, Stream) else self.read(video)
        score = self.network_score(stream, variant)
        return None if self.why_unknown(stream) else score

    def why_unknown(self, video: Source | Stream) -> str | None:
        """How a clip is unlike those that the detector learned from, if it is."""
        if "ranges" not in self.training:
            return "the detector's file does not say what its training clips were like; train it again"
        names = _unusual(video if isinstance(video, Stream) else self.read(video), self.training["ranges"])
        return f"it is unlike the training clips in {', '.join(names)}" if names else None

    def network_score(self, stream: Stream, variant: str = FULL) -> float:
        import torch

        from watchgym.components.video.network import GroupBatch

        if variant not in self._networks:
            raise UsageError(unknown("variant", variant, self._networks))
        if self._sampling.always_reencode and stream.reencoded is None:
            raise UsageError("the detector learned from re-encoded clips; take the stream from its `read`")
        batch = GroupBatch(*(torch.from_numpy(getattr(stream, name)).float() for name in GroupBatch._fields))
        with torch.inference_mode():  # in doubles, since sure scores would tie at 1 in singles
            return float(self._networks[variant](batch).mean().double().sigmoid())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, which holds no code. Only another detector is overwritten."""
        FILE.save(path, self._networks, {"sampling": asdict(self._sampling), "training": self.training})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with FILE.read(path, _untrained) as (networks, header):
            return cls(networks, ReadOptions(**header["sampling"]), header["training"])


def _untrained(variant: str, header: object) -> "StreamNetwork":
    from watchgym.components.video.network import StreamNetwork

    return StreamNetwork(variant)


def traits(stream: Stream) -> dict[str, float]:
    """Figures of the footage that owe nothing to a network, which can map anything to a familiar place."""
    pictures = stream.i_frames.astype(np.float32)
    luma, chroma = pictures[:, 0], pictures[:, 1:]
    steps = np.abs(np.diff(luma))
    sizes = {
        "size": math.sqrt(stream.metadata.width * stream.metadata.height),
        "brightness": luma.mean(),
        "contrast": luma.std((1, 2)).mean(),
        "colour": np.abs(chroma - 128).mean(),
        "detail": steps.mean(),
        "sharpness": steps.std() / (steps.mean() + 1),
        "motion": np.abs(stream.motion).mean(),
        "residual": np.abs(stream.residuals).mean(),
    }
    return {name: math.log1p(size) for name, size in sizes.items()}


def usual_ranges(clips: Sequence[Mapping[str, float]]) -> dict[str, list[float]]:
    """Each trait's range over the clips, widened to allow for new ones of their kind."""
    ranges = {}
    for name in clips[0]:
        values = np.array([clip[name] for clip in clips])
        margin = max(_DEVIATIONS * values.std(), _LEAST_MARGIN)
        low, high = min(values.min(), values.mean() - margin), max(values.max(), values.mean() + margin)
        ranges[name] = [float(low), float(high)]
    return ranges


def _unusual(stream: Stream, ranges: Mapping[str, Sequence[float]]) -> list[str]:
    return [name for name, value in traits(stream).items() if not ranges[name][0] <= value <= ranges[name][1]]
