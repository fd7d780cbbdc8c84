"""Fit a whole episode into one of TRL's rows, even where its turns do not form one sequence.

A template that drops old reasoning, or writes a call unlike the model did, splits an episode into several
samples. TRL wants one row for each rollout, so the samples are laid end to end with a seam between them, and
taken apart again whenever the network reads the row. TRL's losses then see each episode as one completion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch.nn.utils.rnn import pad_sequence

from watchgym.trainers.samples import Sample

SEAM = 2**31 - 1  # in no vocabulary, so that no token can pass for it and tokenizers decode it as nothing


def as_row(samples: Sequence[Sample], filler: int) -> dict[str, list[int] | list[float]]:
    """What `rollout_func` returns for one rollout. Without samples, nothing in the row is trained on."""
    if not samples:
        return {"prompt_ids": [filler], "completion_ids": [filler], "env_mask": [0], "logprobs": [0.0]}
    first, *later = samples
    ids, mask, logprobs = list(first.ids), list(first.mask), list(first.logprobs)
    for sample in later:
        ids += [SEAM, *sample.ids]
        mask += [0, *sample.mask]
        logprobs += [0.0, *sample.logprobs]
    start = mask.index(1)
    return {
        "prompt_ids": ids[:start],
        "completion_ids": ids[start:],
        "env_mask": mask[start:],
        "logprobs": logprobs[start:],
    }


@dataclass(frozen=True, slots=True)
class Pieces:
    """The samples in a padded batch of rows, each on a line of its own and padded on the right."""

    ids: torch.Tensor
    attention: torch.Tensor
    places: torch.Tensor  # where each token stood in the flattened rows
    shape: torch.Size

    @classmethod
    def of(cls, ids: torch.Tensor, attention: torch.Tensor) -> Self:
        lines = []
        for row in range(len(ids)):
            columns = attention[row].nonzero()[:, 0]
            seams = (ids[row, columns] == SEAM).nonzero()[:, 0].tolist()
            for start, end in zip([-1, *seams], [*seams, len(columns)], strict=True):
                lines.append(row * ids.size(1) + columns[start + 1 : end])
        places = pad_sequence(lines, batch_first=True, padding_value=-1)
        present = places >= 0
        return cls(ids.flatten()[places].masked_fill(~present, 0), present.long(), places, ids.shape)

    def in_rows(self, values: torch.Tensor) -> torch.Tensor:
        """Put back a value for each token of each line but its first. Other places hold 0."""
        present = self.attention[:, 1:].bool()
        rows = values.new_zeros(self.shape.numel())
        return rows.index_put((self.places[:, 1:][present],), values[present]).view(self.shape)
