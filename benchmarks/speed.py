"""Measure every speed and memory target beside Inspect, in one run. `make bench` calls this.

Exits with 1 if a target is missed. It needs Linux, to hold a process and its workers to one core.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def number_from(*command, one_core=True):
    core = {min(os.sched_getaffinity(0))}
    pin = (lambda: os.sched_setaffinity(0, core)) if one_core else None
    done = subprocess.run(list(map(str, command)), preexec_fn=pin, stdout=subprocess.PIPE, check=True)
    return float(done.stdout.splitlines()[-1])


def ours(measure, *arguments, one_core=True):
    return number_from(
        sys.executable, HERE / "measures.py", measure, *map(json.dumps, arguments), one_core=one_core
    )


def import_seconds(python, module):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return number_from(python, "-c", code)


def in_turns(mine, theirs, rounds=3):
    """Medians of alternating measurements, so that a busy moment does not fall on one side."""
    return map(statistics.median, zip(*[(mine(), theirs()) for _ in range(rounds)], strict=True))


def rows(inspect_python):
    """Yields (what, figure, comparison, target, detail)."""
    for kind, episodes, target in (("tool", 100, 20), ("trusted", 100, 100), ("shell", 10, 150)):
        baseline = [inspect_python, HERE / "inspect_baseline.py", kind.replace("trusted", "tool"), episodes]
        mine, theirs = in_turns(
            lambda kind=kind: ours("episodes_per_second", kind, 1000),
            lambda baseline=baseline: number_from(*baseline),
        )
        yield (
            f"{kind} episodes, times Inspect",
            mine / theirs,
            ">=",
            target,
            f"{mine:.0f}/s and {theirs:.2f}/s",
        )
    mine, theirs = in_turns(
        lambda: ours("search_transitions_per_second", 5),
        lambda: number_from(inspect_python, HERE / "inspect_baseline.py", "tool", 100),
    )
    what = "search transitions in 12 Inspect episodes"
    yield what, 12 * mine / theirs, ">=", 3000, f"{mine:.0f}/s; exhaustive to depth 5"
    yield "fork of a logic world, in steps", ours("fork_in_steps", "tool", {}, 500), "<=", 2, ""
    yield (
        "fork of a 2 MB workspace, in steps",
        ours("fork_in_steps", "shell", {"megabytes": 2}, 500),
        "<=",
        2,
        "",
    )
    for kind in ("tool", "shell"):
        yield f"{kind} step 500 over step 5", ours("step_500_over_step_5", kind, 500), "<=", 1.5, ""
    yield "1,000 live environments, MB", ours("megabytes_with_live_environments", 1000), "<=", 500, ""
    for kind in ("tool", "shell"):
        yield (
            f"guarded {kind} step over a plain one",
            ours("guarded_over_plain_step", kind, 900),
            "<=",
            1.2,
            "",
        )
    yield (
        "rescoring by rules, times the run's speed",
        number_from(sys.executable, HERE / "rescoring.py"),
        ">=",
        5,
        "",
    )
    yield "OSCS item 100,000 over item 1,000", number_from(sys.executable, HERE / "oscs.py"), "<=", 1.1, ""
    yield (
        "step for each of 32 agents, over each of 2",
        number_from(sys.executable, HERE / "teams.py"),
        "<=",
        1.5,
        "",
    )
    two, one = in_turns(
        *(lambda n=n: ours("episodes_per_second", "tool", 8000, n, one_core=False) for n in (2, 1))
    )
    yield "two workers over one", two / one, ">=", 1.6, f"{two:.0f}/s and {one:.0f}/s"
    share = ours("share_of_ideal_throughput", 256, 1, one_core=False)
    yield "throughput at 256 in flight, of the ideal", share, ">=", 0.9, ""
    mine, theirs = in_turns(
        lambda: import_seconds(sys.executable, "watchgym"),
        lambda: import_seconds(inspect_python, "inspect_ai"),
        7,
    )
    yield "import time, over Inspect's", mine / theirs, "<=", 0.25, f"{mine:.2f} s and {theirs:.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect-python", required=True, help="a Python that has inspect-ai")
    missed = 0
    for what, figure, comparison, target, detail in rows(parser.parse_args().inspect_python):
        met = figure >= target if comparison == ">=" else figure <= target
        missed += not met
        print(
            f"{what:44}{figure:8.2f}  {comparison} {target:<5} {'met' if met else 'MISSED':7}{detail}",
            flush=True,
        )
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
