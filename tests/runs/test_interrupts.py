"""Ctrl-C ends a run, and stores nothing that it damaged."""

import os
import signal
import subprocess
import sys

import pytest

import watchgym

PARTS = '''
import subprocess, sys, time

def blocked(messages, tools):
    print("ready", flush=True)
    time.sleep(600)

def calls(messages, tools):
    return {"tool_calls": [{"name": "fetch", "arguments": {}}]} if len(messages) == 1 else "Done."

def shells_out(messages, tools):
    return fetch()

def fetch() -> str:
    """Ctrl-C reaches this child too, which then fails."""
    return str(subprocess.run(["sh", "-c", "echo ready; exec sleep 600"]).returncode)
'''


@pytest.mark.parametrize(
    ("agent", "workers"), [("blocked", 1), ("blocked", 2), ("calls", 1), ("shells_out", 1)]
)
def test_ctrl_c_ends_the_process_and_stores_no_episode_that_it_hit(alert, write, agent, workers):
    write(PARTS, "mine.py")
    options = ["--agent", f"mine.py:{agent}", "--tool", "mine.py:fetch", "--workers", str(workers)]
    command = [sys.executable, "-m", "watchgym", "run", alert(), *options, "--out", "a.run"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert list(watchgym.episodes("a.run")) == []
