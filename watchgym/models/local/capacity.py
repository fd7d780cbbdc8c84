"""How much a device has room for beside a network's weights."""

from typing import Any

import torch

# A longer sequence takes up several of a batch's places, which bounds its memory.
TOKENS_PER_PLACE = 1024

_CPU_BYTES = 2 << 30
# A batch may grow to twice its size, is copied when rows join, and has the prefix cache beside it.
_GPU_SHARE = 1 / 6
_MOST_PLACES = {"cuda": 256}
_MOST_PLACES_ELSEWHERE = 64


def state_budget(network: Any) -> int:
    """Bytes for the attention states of a batch, and as many again for those kept between turns."""
    if network.device.type != "cuda":
        return _CPU_BYTES
    # From the total, since what is free varies between runs, and the last bits vary with the batch.
    total = torch.cuda.get_device_properties(network.device).total_memory
    # A trained weight also has a gradient and Adam's two moments.
    taken = sum(each.nbytes * (4 if each.requires_grad else 1) for each in network.parameters())
    return max(int((total - taken) * _GPU_SHARE), 0)


def fitting_batch_size(network: Any) -> int:
    config = network.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    head_width = getattr(config, "head_dim", None) or config.hidden_size // heads
    numbers = (
        2 * config.num_hidden_layers * (getattr(config, "num_key_value_heads", None) or heads) * head_width
    )
    # Norms are in the type that the network computes in, even where its matrices are narrower.
    number_bytes = min(network.parameters(), key=lambda each: each.ndim).element_size()
    sampling_bytes = 4 * 4 * config.vocab_size  # a few copies of the logits
    places = state_budget(network) // (numbers * number_bytes * TOKENS_PER_PLACE + sampling_bytes)
    return int(max(1, min(places, _MOST_PLACES.get(network.device.type, _MOST_PLACES_ELSEWHERE))))
