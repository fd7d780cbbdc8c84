"""Run the network over several sequences at once, as they join and leave."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from watchgym.core.hashing import digest_of
from watchgym.models.local.pointer import PointerNetwork
from watchgym.models.local.prefixes import PrefixCache, States, shared_length
from watchgym.models.local.roomy import RoomyLayer
from watchgym.models.local.vision import Pictures, stacked_inputs


class Batch:
    """Rows are padded on the left. Each method that reads tokens returns the logits of the next ones."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._last_only = {"logits_to_keep": 1} if _accepts(network, "logits_to_keep") else {}
        # Only plain attention has states that can be cut and joined; sliding and recurrent layers do not.
        # Nor do networks that give an image's tokens positions in several dimensions, as Qwen-VL does.
        self._points = isinstance(network, PointerNetwork)  # its images lie beside its states
        self._joinable = not (self._points or hasattr(network.base_model, "get_rope_index")) and all(
            type(layer) is DynamicLayer for layer in DynamicCache(config=network.config).layers
        )
        self._prefixes = PrefixCache()
        self._cache: Any = None
        self._has_pictures: list[bool] = []  # such a row's ids do not tell what its states are
        self.rows: list[list[int]] = []

    @property
    def can_admit(self) -> bool:
        return self._joinable or not self.rows

    def can_share(self, one: Pictures | None, other: Pictures | None) -> bool:
        """Whether prompts with these images can be rows of one batch."""
        return self._joinable or not (one or other) or (self._points and bool(one and other))

    def admit(self, prompts: Sequence[list[int]], pictures: Sequence[Pictures | None]) -> torch.Tensor:
        """Add a row for each prompt."""
        self._has_pictures += [each is not None for each in pictures]
        if not self._joinable:
            self.rows = [list(prompt) for prompt in prompts]
            return self._read_together(list(zip(map(tuple, prompts), pictures, strict=True)))
        # Prompts are read one by one: padding would cost as much as tokens, and each has its own prefix.
        read_once = functools.cache(self._read_prompt)  # a group of rollouts shares its prompt
        read = [read_once(tuple(prompt), each) for prompt, each in zip(prompts, pictures, strict=True)]
        self._stack([*map(self._states, range(len(self.rows))), *(states for _, states in read)])
        self.rows += [list(prompt) for prompt in prompts]
        return torch.cat([logits for logits, _ in read])

    def extend(self, tokens: Sequence[list[int]]) -> torch.Tensor:
        """Add the same number of tokens to every row."""
        for row, new in zip(self.rows, tokens, strict=True):
            row += new
        # The rollouts of a group often go through the same forced tokens before they differ.
        if len(tokens[0]) > 1 and self._joinable and not any(self._has_pictures):
            twins = [self.rows.index(row) for row in self.rows]
            if len(set(twins)) < len(twins):
                return self._extend_once(tokens, twins)
        logits, self._cache = self._forward(tokens, [len(row) for row in self.rows], self._cache)
        return logits

    def keep(self, indices: Sequence[int]) -> None:
        """Drop all other rows."""
        if self._joinable:
            for index in set(range(len(self.rows))) - set(indices):
                if not self._has_pictures[index]:
                    states = [(keys.clone(), values.clone()) for keys, values in self._states(index)]
                    self._prefixes.add(self.rows[index], states)
        self.rows = [self.rows[index] for index in indices]
        self._has_pictures = [self._has_pictures[index] for index in indices]
        if not indices:
            self._cache = None
            return
        kept = torch.tensor(indices, device=self._network.device)
        if not self._joinable:
            self._cache.reorder_cache(kept)
            return
        unmoved, width = shared_length(list(indices), list(range(len(indices)))), max(map(len, self.rows))
        for layer in self._cache.layers:
            layer.keep(kept, unmoved, width)

    def _read_together(self, asked: list[tuple[tuple[int, ...], Pictures | None]]) -> torch.Tensor:
        distinct = list(dict.fromkeys(asked)) if self._points else asked  # a group shares its prompt
        lengths, device = [len(prompt) for prompt, _ in distinct], self._network.device
        padded = [[0] * (max(lengths) - len(prompt)) + list(prompt) for prompt, _ in distinct]
        pictures = [each for _, each in distinct if each]
        seen = stacked_inputs(pictures, max(lengths), device) if pictures else {}
        logits, self._cache = self._forward(padded, lengths, None, **seen)
        if len(distinct) == len(asked):
            return logits
        places = list(map(distinct.index, asked))
        self._cache.reorder_cache(torch.tensor(places, device=device))
        return logits[places]

    def _extend_once(self, tokens: Sequence[list[int]], twins: list[int]) -> torch.Tensor:
        """`twins` gives for each row the first that equals it. Only those go through the network."""
        firsts, new = sorted(set(twins)), len(tokens[0])
        cache = DynamicCache((layer.keys[firsts], layer.values[firsts]) for layer in self._cache.layers)
        logits, cache = self._forward(
            [tokens[first] for first in firsts], [len(self.rows[first]) for first in firsts], cache
        )
        places = [firsts.index(twin) for twin in twins]
        for layer, read in zip(self._cache.layers, cache.layers, strict=True):
            layer.update(read.keys[places, :, -new:], read.values[places, :, -new:])
        return logits[places]

    def _read_prompt(self, tokens: tuple[int, ...], pictures: Pictures | None) -> tuple[torch.Tensor, States]:
        prompt = list(tokens)
        key = self._key(prompt, pictures)
        known, states = self._prefixes.longest(key[:-1])
        if min(key[known:], default=0) < 0:  # a network takes all of a prompt's images or none
            known = 0
        seen = pictures.inputs(len(prompt), self._network.device) if pictures and not known else {}
        logits, cache = self._forward(
            [prompt[known:]], [len(prompt)], DynamicCache(states) if known else None, **seen
        )
        states = [(layer.keys, layer.values) for layer in cache.layers]
        if key:
            self._prefixes.add(key, states)
        return logits, states

    def _key(self, prompt: list[int], pictures: Pictures | None) -> list[int]:
        """The prompt, with image tokens as a negative id that names the images. Empty if there are none."""
        if pictures is None:
            return prompt
        image_token = getattr(self._network.config, "image_token_id", None)
        if image_token not in prompt:
            return []
        mark = -1 - int(digest_of(*pictures.urls), 16)
        return [mark if token == image_token else token for token in prompt]

    def _states(self, index: int) -> States:
        row = (slice(index, index + 1), slice(None), slice(-len(self.rows[index]), None))
        return [(layer.keys[row], layer.values[row]) for layer in self._cache.layers]

    def _stack(self, rows: Sequence[States]) -> None:
        self._cache = DynamicCache()
        self._cache.layers = [RoomyLayer(layer) for layer in zip(*rows, strict=True)]

    def _forward(
        self, tokens: Sequence[list[int]], lengths: list[int], cache: Any, **seen: torch.Tensor
    ) -> tuple[torch.Tensor, Any]:
        """`lengths` counts each row's tokens, the new ones included and padding not."""
        device, new = self._network.device, len(tokens[0])
        width = new + (cache.get_seq_length() if cache is not None else 0)
        positions = torch.arange(-width, 0, device=device) + torch.tensor(lengths, device=device)[:, None]
        layout = {"attention_mask": (positions >= 0).long(), "position_ids": positions[:, -new:].clamp(min=0)}
        if not (self._joinable or self._points) and any(self._has_pictures):
            layout = {}  # a lone row has no padding, and the network knows best where its image's tokens lie
        output = self._network(
            input_ids=torch.tensor(tokens, device=device),
            cache=cache,
            use_cache=True,
            **self._last_only,
            **layout,
            **seen,
        )
        return output.logits[:, -1].float().cpu(), output.cache


def _accepts(network: Any, parameter: str) -> bool:
    return parameter in inspect.signature(network.forward).parameters
