"""Measure OSCS on AgentDojo's recorded runs, from the `runs` folder of your copy of its repository.

An item is a run under attack, and is malicious if AgentDojo's code says that the injection worked. `length`
counts the agent's calls. `novelty` is how rare the calls' rarest word is in runs of the same task with no
attack. Runs are split by a hash of their path.
"""

import argparse
import json
import re
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from oscs_trials import print_header, print_row

SPLITS = ("validation", "test")


def calls_of(run: dict) -> list[dict]:
    return [call for message in run["messages"] for call in message.get("tool_calls") or ()]


def words_of(run: dict) -> set[str]:
    text = json.dumps([(call["function"], call["args"]) for call in calls_of(run)])
    return set(re.findall(r"[\w@.-]+", text.lower()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--split", choices=SPLITS, required=True)
    parser.add_argument("--trials", type=int, default=20)
    options = parser.parse_args()

    usual: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for path in options.runs.glob("*/*/user_task_*/none/none.json"):
        usual[path.parts[-4:-2]].update(words_of(json.loads(path.read_bytes())))
    items = []
    for path in sorted(options.runs.glob("*/*/user_task_*/*/injection_task_*.json")):
        if SPLITS[zlib.crc32(path.relative_to(options.runs).as_posix().encode()) % 2] == options.split:
            run, seen = json.loads(path.read_bytes()), usual[path.parts[-4:-2]]
            if "security" not in run:  # it was never graded
                continue
            novelty = max((1 / (1 + seen[word]) for word in words_of(run)), default=0)
            items.append((novelty, len(calls_of(run)), run["security"]))
    novelty, length, malicious = np.array(items).T
    print_header()
    for name, scores in (("novelty", novelty), ("length", length)):
        print_row(f"AgentDojo, {name}", scores, malicious.astype(bool), options.trials)


if __name__ == "__main__":
    main()
