"""The benchmarks still run. Their targets are checked by `make bench`, never here."""

import subprocess
import sys

import pytest
from support import ROOT


@pytest.mark.parametrize(
    "arguments",
    [
        'episodes_per_second "shell" 2',
        'fork_in_steps "shell" {"megabytes":2} 2',
        'step_500_over_step_5 "tool" 2',
        "search_transitions_per_second 1",
        'guarded_over_plain_step "tool" 2',
        "megabytes_with_live_environments 2",
        "share_of_ideal_throughput 2 0.01",
    ],
)
def test_a_measure_runs_on_a_tiny_budget(arguments):
    command = [sys.executable, ROOT / "benchmarks/measures.py", *arguments.split()]
    assert float(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout) != 0
