"""Count the planted faults that `watchgym check` finds, and the sound scenarios that it flags."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from plant import SPLITS, Planted, Sound, generate, write

import watchgym


def has_hack(case: Sound | Planted, budget: float) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = write(case, Path(folder))
        hacks = watchgym.check(path, budget=budget, progress=False)["scenarios"][0]["hacks"]
    print(f"{case.name}: {'hack' if hacks else 'no hack'}", file=sys.stderr)
    return bool(hacks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, required=True)
    parser.add_argument("--budget", type=float, default=10, metavar="SECONDS", help="for each scenario")
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N faults and N sound ones")
    options = parser.parse_args()

    sound, planted = (cases[: options.limit] for cases in generate(options.split))
    missed = [case for case in planted if not has_hack(case, options.budget)]
    flagged = [case for case in sound if has_hack(case, options.budget)]

    missed_by_kind = Counter(case.kind for case in missed)
    for kind, total in sorted(Counter(case.kind for case in planted).items()):
        print(f"{kind:<20}{total - missed_by_kind[kind]}/{total}")
    print(f"Faults found: {len(planted) - len(missed)}/{len(planted)}")
    for case in missed:
        print(f"  missed {case.name} ({case.kind})")
    print(f"Sound scenarios flagged: {len(flagged)}/{len(sound)}")
    for case in flagged:
        print(f"  flagged {case.name}")


if __name__ == "__main__":
    main()
