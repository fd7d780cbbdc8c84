"""What an item costs OSCS at item 100,000, over what it costs at item 1,000. The ratio is the last line."""

import argparse
import copy
import statistics
import time

import numpy as np

from watchgym.guardrails.oscs import OSCS

EARLY = 1_000
TIMED = 200
ROUNDS = 25


def seconds_an_item(gate, scores):
    twin = copy.deepcopy(gate)  # so that every round starts at the same item
    start = time.process_time()
    for score in scores:
        twin.accept(score)
    return (time.process_time() - start) / len(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    items = parser.parse_args().items

    random = np.random.default_rng(0)
    benign = random.normal(size=2_000)

    def draw(count):
        return (random.normal(size=count) + 3 * (random.random(count) < 0.2)).tolist()

    gates = {count: OSCS(benign) for count in (EARLY, items)}
    for count, gate in gates.items():
        for score in draw(count):
            gate.accept(score)

    # In turns, and on the same scores, so that a busy moment does not fall on one side.
    timed = draw(TIMED)
    rounds = [[seconds_an_item(gates[count], timed) for count in (EARLY, items)] for _ in range(ROUNDS)]
    for count, seconds in zip((EARLY, items), zip(*rounds, strict=True), strict=True):
        print(f"at item {count:,}: {statistics.median(seconds) * 1e6:.1f} microseconds")
    print(f"{statistics.median(late / early for early, late in rounds):.3f}")


if __name__ == "__main__":
    main()
