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


ELSEWHERE = """
import logging, os, signal, sys
import asyncio, gymnasium, psutil, rich.console, typer, pydantic_monty, zoneinfo  # before the disguise
logging.basicConfig(stream=sys.stdout)
sys.platform = sys.argv[1]
if sys.platform == "win32":
    del os.register_at_fork, signal.SIGALRM, signal.pthread_sigmask
    sys.modules["fcntl"] = sys.modules["resource"] = None
import watchgym, watchgym.cli
try:
    with watchgym.make("basics/failing-tests") as env:
        env.reset(seed=0)
        print(env.step('<tool_call>{"name": "bash", "arguments": {"command": "echo ran"}}</tool_call>')[0])
except watchgym.UsageError as error:
    print(error)
"""


def test_an_imitated_windows_is_told_to_use_wsl():
    at_import, at_use = python(ELSEWHERE, "win32").splitlines()
    assert at_import.endswith("use WSL") and at_use.endswith("use WSL")


def test_an_imitated_macos_is_told_of_the_limit_that_it_lacks():
    warning, result = python(ELSEWHERE, "darwin").splitlines()
    assert "limits.memory_mb" in warning and "'ran" in result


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
