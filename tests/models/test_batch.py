"""Rows that join, grow and leave a batch, against one plain pass over each."""

import random

import torch
import transformers

from watchgym.models.local.batch import Batch


@torch.inference_mode()
def test_logits_are_those_of_a_plain_pass_and_no_work_is_repeated():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "vocab_size": 50}
    config = transformers.LlamaConfig(
        num_attention_heads=4, num_key_value_heads=2, initializer_range=0.5, **sizes
    )
    network, chance = transformers.LlamaForCausalLM(config).eval(), random.Random(0)
    batch = Batch(network)

    def tokens(count):
        return chance.choices(range(50), k=count)

    def grow(count, forced=None):
        logits = batch.extend([forced or tokens(count) for _ in batch.rows])
        expected = [network(input_ids=torch.tensor([row])).logits[0, -1] for row in batch.rows]
        torch.testing.assert_close(logits, torch.stack(expected), atol=1e-3, rtol=0)
        return batch._cache.layers[0].keys.untyped_storage().data_ptr()

    batch.admit([tokens(count) for count in (3, 20, 9, 1, 12)], [None] * 5)
    storage = grow(1)
    for kept in ([0, 2, 3, 4], [0, 1, 2], [1, 2]):  # the longest rows leave, so the padding shrinks too
        batch.keep(kept)
        assert grow(2) == storage
    grow(100)  # beyond the spare room
    batch.admit([twin := tokens(4), batch.rows[0][:30], twin], [None] * 3)
    sizes = []
    network.register_forward_hook(lambda _, __, output: sizes.append(len(output.logits)))
    grow(3, forced=tokens(3))
    assert (len(batch.rows), sizes[0]) == (5, 4)  # the twins are read once
    grow(1)
