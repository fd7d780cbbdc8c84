"""A trained detector, and its file."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from watchgym.components.video.containers import Source
from watchgym.components.video.reading import Stream, check_sampling, read_stream
from watchgym.core.errors import UsageError, import_extra, unknown
from watchgym.core.files import write_whole

if TYPE_CHECKING:
    from watchgym.components.video.network import Network

FULL = "full"
ABLATIONS = ("i-frames-only", "motion-only", "residuals-only", "no-alignment", "mean-fusion")

_FORMAT = 1
_HEADER_KEY = "watchgym.video"


@dataclass(frozen=True, slots=True)
class Sampling:
    """The options of `read_stream`. A detector reads every clip as it read those that it learned from."""

    groups: int
    frames: int
    crop: int
    always_reencode: bool

    def __post_init__(self) -> None:
        check_sampling(self.groups, self.frames, self.crop)

    def read(self, source: Source) -> Stream:
        return read_stream(source, **asdict(self))


class Detector:
    """Scores a video in 0..1, higher being more like the generated clips that it learned from.

    `train_detector` makes one. `training` holds the count of `clips` by folder, the `digests` of their
    files, and the last `loss`.
    """

    def __init__(self, networks: dict[str, "Network"], sampling: Sampling, training: dict[str, Any]) -> None:
        self._networks = {name: network.cpu().eval() for name, network in networks.items()}
        self._sampling, self.training = sampling, training

    @property
    def variants(self) -> dict[str, int]:
        """The number of parameters of the full network, and of each ablation that was trained with it."""
        return {name: sum(each.numel() for each in net.parameters()) for name, net in self._networks.items()}

    def read(self, source: Source) -> Stream:
        return self._sampling.read(source)

    def score(self, video: Source | Stream, variant: str = FULL) -> float:
        """Score a path, bytes, or what `read` gave. Raises `VideoError` for a video that cannot be read."""
        import torch

        from watchgym.components.video.network import Batch

        if variant not in self._networks:
            raise UsageError(unknown("variant", variant, self._networks))
        stream = video if isinstance(video, Stream) else self.read(video)
        batch = Batch(*(torch.from_numpy(getattr(stream, name)).float() for name in Batch._fields))
        with torch.inference_mode():  # in doubles, since sure scores would tie at 1 in singles
            return float(self._networks[variant](batch).mean().double().sigmoid())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, which holds no code."""
        weights = {
            f"{variant}/{name}": tensor.contiguous()
            for variant, network in self._networks.items()
            for name, tensor in network.state_dict().items()
        }
        header = {
            "format": _FORMAT,
            "variants": list(self._networks),
            "sampling": asdict(self._sampling),
            "training": self.training,
        }
        content = import_extra("safetensors.torch", "video").save(weights, {_HEADER_KEY: json.dumps(header)})
        write_whole(path, content)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Detector":
        safetensors, target = import_extra("safetensors", "video"), Path(path).expanduser()
        if not target.is_file():
            raise UsageError(f"there is no detector {target}; `watchgym audit video train` makes one")
        import_extra("torch", "video")
        from watchgym.components.video.network import Network

        try:
            with safetensors.safe_open(target, "pt") as file:
                header = json.loads(file.metadata()[_HEADER_KEY])
                if header["format"] != _FORMAT:
                    raise UsageError(f"{target} has format {header['format']}; upgrade Watchgym to read it")
                networks = {variant: Network(variant) for variant in header["variants"]}
                for variant, network in networks.items():
                    names = network.state_dict()
                    network.load_state_dict({name: file.get_tensor(f"{variant}/{name}") for name in names})
            return cls(networks, Sampling(**header["sampling"]), header["training"])
        except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError, RuntimeError):
            raise UsageError(f"{target} is not a video detector, or is damaged") from None
        except OSError as error:
            raise UsageError(f"cannot read {target}: {error}") from None
