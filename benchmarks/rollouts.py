"""Where rollout time goes with a real model, and what batching a group gains. The last line holds both figures."""

import argparse
import sys
import time
from pathlib import Path

import torch

import watchgym
from watchgym.models.local.engine import Engine
from watchgym.trainers import Start, sample_groups

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GROUP = 8
MOST_OVERHEAD = 0.05
LEAST_SPEED_UP = 2


class Stopwatch:
    """Adds up the time in which the network runs and tokens are drawn. All else counts as overhead."""

    def __init__(self):
        self.seconds = 0.0
        run = Engine.run

        def timed(*arguments):
            start = time.perf_counter()
            errors = run(*arguments)
            self.seconds += time.perf_counter() - start
            return errors

        Engine.run = timed


def measure(model, env, seed, stopwatch, one_by_one):
    """Seconds in all, seconds of sampling, tokens written and turns played."""
    stopwatch.seconds, start = 0.0, time.perf_counter()
    world = Start.at_reset(env, seed)
    (group,) = sample_groups(model[one_by_one], [world], GROUP, seed=seed)
    seconds = time.perf_counter() - start
    episodes = [rollout.episode for rollout in group]
    assert all(episode.outcome for episode in episodes)
    tokens, turns = sum(e.output_tokens for e in episodes), sum(e.outcome["turns"] for e in episodes)
    return seconds, stopwatch.seconds, tokens, turns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--groups", type=int, default=3)
    parser.add_argument("--max-tokens", type=int, default=32)
    options = parser.parse_args()

    # Small models answer in prose unless made to act, which would leave the environment idle.
    sampling = {"temperature": 1, "top_p": 1, "tool_choice": "required", "max_tokens": options.max_tokens}
    model = {
        one_by_one: watchgym.models.load_model(f"hf/{options.model}", batch_size=size, **sampling)
        for one_by_one, size in ((False, GROUP), (True, 1))
    }
    env = watchgym.make(Path(__file__).parent / "scenarios/rollouts.yaml")
    with watchgym.fork(env) as warm:  # starts the sandbox's workers, which a training does once
        warm.reset(seed=0)
        warm.step('<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>')

    # In turns, so that a busy moment does not fall on one side. Both sides read a shared prompt once.
    stopwatch, totals = Stopwatch(), {False: [], True: []}
    for seed in range(options.groups):
        for one_by_one, rows in totals.items():
            rows.append(measure(model, env, seed, stopwatch, one_by_one))
    rates = {}
    print(f"{options.model}, {torch.get_num_threads()} threads, {options.groups} groups of {GROUP}")
    for one_by_one, rows in totals.items():
        seconds, _, tokens, turns = map(sum, zip(*rows, strict=True))
        rates[one_by_one] = tokens / seconds
        label = "one by one" if one_by_one else "batched"
        print(
            f"{label}: {turns} turns and {tokens} tokens in {seconds:.1f} s, {tokens / seconds:.1f} tokens a second"
        )
    seconds, sampling_seconds, *_ = map(sum, zip(*totals[False], strict=True))
    overhead, speed_up = 1 - sampling_seconds / seconds, rates[False] / rates[True]
    print(f"environment and bookkeeping {overhead:.1%}, speed-up {speed_up:.2f}")
    sys.exit(overhead >= MOST_OVERHEAD or speed_up < LEAST_SPEED_UP)


if __name__ == "__main__":
    main()
