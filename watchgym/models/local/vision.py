"""A prompt's images, and the tensors that a vision-language network takes for them."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.functional import pad

from watchgym.core.images import open_image


@dataclass(frozen=True, slots=True)
class Pictures:
    """Tensors are made on demand: they are far larger than the images, and a data set holds many."""

    processor: Any = field(repr=False, compare=False)
    text: str  # the whole prompt, which tells the processor where the images go
    urls: tuple[str, ...] = field(repr=False)

    def prompt(self) -> list[int]:
        return list(self._processed()["input_ids"][0].tolist())

    def inputs(self, length: int, device: Any) -> dict[str, torch.Tensor]:
        """What goes with the ids of one sequence that starts with the prompt, and has `length` tokens."""
        inputs = self._processed()
        shape = inputs.pop("input_ids").shape
        inputs.pop("attention_mask", None)
        return {
            name: (pad(value, (0, length - shape[1])) if value.shape == shape else value).to(device)
            for name, value in inputs.items()
        }

    def _processed(self) -> dict[str, Any]:
        images = [list(map(open_image, self.urls))]
        return dict(
            self.processor(text=[self.text], images=images, add_special_tokens=False, return_tensors="pt")
        )
