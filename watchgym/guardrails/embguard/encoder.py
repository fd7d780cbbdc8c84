"""A frozen, pretrained vision encoder, which turns an image into a grid of features."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from watchgym.core.errors import UsageError, import_extra
from watchgym.models.local.pretrained import load_network, load_part

SIDE, GRID = 224, 14
_MEAN, _SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]  # ImageNet's


class Encoder:
    """A ResNet or a vision transformer, from the hub or a folder."""

    def __init__(self, name: str) -> None:
        try:
            config = load_part(transformers.AutoConfig, name)
            if config.model_type != "resnet" and not hasattr(config, "patch_size"):
                raise ValueError("it is neither a ResNet nor a vision transformer")
            network = _unreported(name)
            if config.model_type == "resnet":
                del network.encoder.stages[3:]  # the last is too coarse to tell "on" from "beside"
            self._network = network.eval().to(memory_format=torch.channels_last)
            self.channels = self([np.zeros((SIDE, SIDE, 3), np.uint8)]).shape[1]
        except Exception as error:  # transformers, the hub, safetensors and torch share no base class
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise UsageError(f"cannot load the encoder {name}: {cause}") from error

    @torch.no_grad()
    def __call__(self, images: Sequence[Any]) -> torch.Tensor:
        """Of shape (images, channels, `GRID`, `GRID`), in 16 bits, since training keeps them all."""
        pixels = torch.from_numpy(np.stack([_square(image) for image in images])).permute(0, 3, 1, 2)
        features = self._network(pixel_values=(pixels / 255 - _MEAN) / _SPREAD).last_hidden_state
        if features.ndim == 3:  # tokens, of which the patches come last
            side = math.isqrt(features.shape[1])
            features = features[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return torch.nn.functional.adaptive_avg_pool2d(features, GRID).half()


@functools.lru_cache(maxsize=2)
def encoder_named(name: str) -> Encoder:
    return Encoder(name)


def _unreported(name: str) -> Any:
    """Without the report that a classifier's last layer goes unused."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        return load_network(transformers.AutoModel, name, dtype="float32")
    finally:
        logging.set_verbosity(verbosity)


def _square(image: Any) -> Any:
    """Squeezed, since a crop could cut the hazard off."""
    if not hasattr(image, "resize") or isinstance(image, np.ndarray):
        image = import_extra("PIL.Image", "images").fromarray(image)
    return np.asarray(image.convert("RGB").resize((SIDE, SIDE)))
