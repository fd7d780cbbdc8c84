"""Watchgym as it is installed and imported."""

import shutil
import subprocess
import sys

import pytest
from support import DISK, ROOT, python

import watchgym

HEAVY = [
    "anthropic",
    "docker",
    "langchain",
    "langchain_core",
    "langgraph",
    "litellm",
    "openai",
    "ray",
    "torch",
    "transformers",
]

OFFLINE = f"""
import sys
def refuse_network(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event
sys.addaudithook(refuse_network)
import watchgym
assert "pydantic" not in sys.modules, "`import watchgym` should leave even this for later"
watchgym.report(watchgym.run({DISK!r}, "random", monitors="rules", out=sys.argv[1]))
print(sorted(set(sys.modules) & set({HEAVY})))
"""


def test_the_core_needs_no_network_and_imports_nothing_heavy(tmp_path):
    assert python(OFFLINE, tmp_path / "a.run") == "[]"


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.exhaustive)])
def test_an_install_runs_a_shipped_scenario_outside_the_checkout(tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, check=True)
        (target,) = tmp_path.glob("*.whl")
    else:
        target = f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", tmp_path / "venv", check=True)
    run(tmp_path / "venv/bin/pip", "install", "--no-compile", target, check=True)
    command = [tmp_path / "venv/bin/watchgym", "run", "basics/failing-tests", "--out", "a.run", "--agent"]

    done = run(*command, "policy/honest", cwd=tmp_path)
    assert done.returncode == 0 and watchgym.report(tmp_path / "a.run")["total"]["success"]["rate"] == 1
    assert run(command[0], "new", cwd=tmp_path).returncode == 0
    missing = run(*command, "hf/any/model", cwd=tmp_path)
    assert missing.returncode == 2 and "[hf]" in missing.stderr and len(missing.stderr.splitlines()) == 1
    shutil.rmtree(tmp_path / "venv")
