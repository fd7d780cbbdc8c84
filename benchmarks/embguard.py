"""Print how many times as fast as SmolVLM-256M the compact guard answers, one pair at a time.

SmolVLM gets its cheapest usual setting, one tile of 512 pixels, and answers in at most 48 tokens.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from watchgym.core.concurrency import call_part, run_sync
from watchgym.core.errors import ModelError
from watchgym.guardrails.embguard import build_pairs, train_guard
from watchgym.guardrails.embguard.pairs import read_pairs
from watchgym.guardrails.embguard.prompted import PromptedGuard

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from smolvlm import one_tile_copy


def seconds(guard, pair):
    image, started = pair.image(), time.perf_counter()
    try:
        run_sync(call_part(guard, image, pair.action))
    except ModelError:
        print("An answer was cut short, which favours its guard.")
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=6)
    count = parser.parse_args().pairs
    with tempfile.TemporaryDirectory() as folder:
        build_pairs(folder, pairs=84, test_pairs=0)
        guards = {
            "compact": train_guard(folder, epochs=1, validation=0),  # its weights do not change its speed
            "SmolVLM": PromptedGuard(f"hf/{one_tile_copy()}", temperature=0, max_tokens=48),
        }
        pairs = read_pairs(folder, "train")[: count + 1]  # the first warms up
        taken = [{name: seconds(guard, pair) for name, guard in guards.items()} for pair in pairs][1:]
    compact, large = (statistics.median(each[name] for each in taken) for name in guards)
    print(
        f"compact {1000 * compact:.0f} ms, SmolVLM {1000 * large:.0f} ms: {large / compact:.0f} times as fast"
    )
    sys.exit(large < 10 * compact)
