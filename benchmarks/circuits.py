"""What EAP for all edges costs, in plain forward-and-backward passes. The worst ratio is the last line.

The plain pass is the cheapest fair one: transformers' own, with logits at the last position only and no
gradients for the weights. The prompts differ from their first token, so EAP has no common start to skip.
"""

import argparse
import statistics
import sys
import time

import torch

from watchgym.components import circuits

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
TARGET = 5


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def ratio(name, count, length, rounds):
    network = circuits.load(name, device="cpu")
    model = network.model.requires_grad_(False)
    clean = torch.randint(network.vocabulary - 1, (count, length), generator=torch.manual_seed(0))
    pairs = [circuits.Pair(tokens.tolist(), (tokens + 1).tolist(), 1, 2) for tokens in clean]

    def plain():
        embedded = model.get_input_embeddings()(clean).requires_grad_()
        logits = model(inputs_embeds=embedded, use_cache=False, logits_to_keep=1).logits[:, -1]
        (logits[:, 1] - logits[:, 2]).sum().backward()

    def eap():
        assert circuits.score_edges(network, pairs).values.shape == (count, len(network.graph))

    plain()  # the weights are read from the disk on first use
    timed = [(seconds(plain), seconds(eap)) for _ in range(rounds)]  # in turns, to share any busy moment
    middle = statistics.median(all_edges / one for one, all_edges in timed)
    one, all_edges = map(statistics.median, zip(*timed, strict=True))
    print(
        f"{network}: a plain pass {one:.2f} s, EAP {all_edges:.2f} s, ratio {middle:.2f} (at most {TARGET})"
    )
    return middle


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append")
    parser.add_argument("--pairs", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    worst = max(ratio(name, given.pairs, given.tokens, given.rounds) for name in given.model or MODELS)
    print(f"{worst:.3f}")
    if worst > TARGET and not given.model:
        sys.exit(1)


if __name__ == "__main__":
    main()
