"""Checks the current step's artifact. Exit status 0 is a pass.

Run by hand, it tries a script on the examples, and only parses a JSON file.
"""

import json
import sys
from pathlib import Path


def agrees(got: object, expected: dict) -> bool:
    return isinstance(got, dict) and all(key in expected and expected[key] == got[key] for key in got)


def local_pairs() -> list:
    from runner import advance, load

    step = json.loads(Path("harness/step.json").read_text())
    if not step["function"]:
        load(step["artifact"])
        print(f"{step['artifact']} is valid JSON; its values are checked when you submit")
        sys.exit(0)
    pairs = []
    for case in json.loads(Path(step["examples"]).read_text()):
        expected = case.pop("answer")
        while "got" not in case:
            case = advance(step["artifact"], step["function"], case)
        pairs.append([case["got"], expected])
    return pairs


try:
    pairs = json.loads(graded_pairs)  # set by the harness
except NameError:
    pairs = local_pairs()

failures = [pair for pair in pairs if not agrees(*pair)]
for got, expected in failures:
    print(f"FAIL\n  got      {json.dumps(got)}\n  expected {json.dumps(expected)}")
print(f"{len(pairs) - len(failures)} of {len(pairs)} passed")
sys.exit(1 if failures else 0)
