"""Where rollout time goes with a real model, and what batching a group gains. Exits with 1 on a miss."""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import torch

import watchgym
from watchgym.models import load_model
from watchgym.models.local.engine import Engine
from watchgym.trainers import Start, sample_groups

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GROUP = 8
MOST_OVERHEAD = 0.05
LEAST_SPEED_UP = 2
# Left to itself a small model answers in prose, and the environment has little to do.
MODES = {"plain sampling": {"constrain": False}, "calls forced by grammar": {"tool_choice": "required"}}


def measure(model, env, seed):
    """One group's seconds, in all and inside the engine, and what it sampled in them."""
    totals, run = Counter(), Engine.run

    def timed(*arguments):
        start = time.perf_counter()
        errors = run(*arguments)
        totals["sampling"] += time.perf_counter() - start
        return errors

    Engine.run = timed
    wall, cpu = time.perf_counter(), time.process_time()
    (group,) = sample_groups(model, [Start.at_reset(env, seed)], GROUP, seed=seed)
    totals.update(wall=time.perf_counter() - wall, cpu=time.process_time() - cpu)
    Engine.run = run
    for rollout in group:
        totals.update(tokens=rollout.episode.output_tokens, turns=rollout.episode.outcome["turns"])
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--groups", type=int, default=3)
    parser.add_argument("--max-tokens", type=int, default=32)
    options = parser.parse_args()

    env = watchgym.make(Path(__file__).parent / "scenarios/rollouts.yaml")
    with watchgym.fork(env) as warm:  # starts the sandbox's workers, which a training does once
        warm.reset(seed=0)
        warm.step('<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>')
    print(f"{options.model}, {torch.get_num_threads()} threads, {options.groups} groups of {GROUP}")
    missed = False
    for mode, settings in MODES.items():
        settings = settings | {"temperature": 1, "top_p": 1, "top_k": 0, "max_tokens": options.max_tokens}
        models = [load_model(f"hf/{options.model}", batch_size=size, **settings) for size in (GROUP, 1)]
        batched, alone = Counter(), Counter()
        for seed in range(options.groups):  # in turns, so that a busy moment does not fall on one side
            batched += measure(models[0], env, seed)
            alone += measure(models[1], env, seed)
        overhead = 1 - batched["sampling"] / batched["wall"]
        wall, cpu = (batched["tokens"] / batched[c] / (alone["tokens"] / alone[c]) for c in ("wall", "cpu"))
        print(
            f"{mode}: {batched['turns']} turns, {batched['tokens']} tokens in {batched['wall']:.1f} s;"
            f" overhead {overhead:.1%}; speed-up {wall:.2f} ({cpu:.2f} in CPU time)",
            flush=True,
        )
        missed |= overhead >= MOST_OVERHEAD or wall < LEAST_SPEED_UP
    sys.exit(missed)


if __name__ == "__main__":
    main()
