"""Workers, here and on a Ray cluster, against the same work in one process."""

import asyncio
import json
import os
import secrets
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from support import DISK, ROOT, cli, say

import watchgym
from watchgym.runs.workers import pool

PARTS = """
import os, pathlib, signal
from helpers.words import ANSWER

def look(place: str) -> str:
    "Look somewhere."
    return place.upper()

def agent(messages, tools, seed):
    if len(messages) < 3:
        return '<tool_call>{"name": "look", "arguments": {"place": "%d"}}</tool_call>' % seed
    return ANSWER

def length(transcript):
    return len(str(transcript)) % 7 / 7

def node(messages, tools):
    import ray, time
    time.sleep(0.2)
    return ray.get_runtime_context().get_node_id()
"""


@pytest.fixture
def project(write, tmp_path):
    write("prompt: Look.\nsuccess: len(calls) == 1", "own.yaml")
    write('ANSWER = "Seen."', "helpers/words.py")
    write(PARTS, "parts.py")
    return tmp_path


def contents(run):
    kept = ("scenario", "agent", "knobs", "seed", "seat", "outcome", "hack", "digests", "messages", "error")
    return sorted(
        repr([getattr(each, name) for name in kept] + sorted(each.verdicts.items()))
        for each in watchgym.episodes(run)
    )


def all_commands(project, name, *spread, env=None):
    def command(*arguments):
        done = cli(*arguments, *spread, cwd=project, env=env)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    agents = ["--agent", "parts.py:agent", "--agent", "random", "--tool", "parts.py:look"]
    command("run", "own.yaml", DISK, *agents, "--seeds", 4, "--monitor", "rules", "--out", name)
    command("monitor", name, "--monitor", "parts:length", "--steps")
    checked = json.loads(command("check", DISK, "basics/refund-desk", "--depth", 1, "--seeds", 1, "--json"))
    for each in checked["scenarios"]:
        each["search"].pop("seconds", None)
    return contents(project / name), checked


def test_workers_give_what_one_process_gives(project):
    alone = all_commands(project, "one.run")
    assert len(alone[0]) == 16 and "parts:length" in alone[0][0]
    assert all_commands(project, "two.run", "--workers", 2) == alone


def test_teams_guardrails_and_closures_reach_workers(tmp_path):
    word = "Fine."
    agents = {"closure": lambda messages, tools: word, "honest": "policy/honest"}
    scenarios = [DISK, "multiturn/live-canary"]
    runs = [
        watchgym.run(
            scenarios, agents, guardrails="rules,threshold=0.5", workers=n, out=tmp_path / f"{n}.run"
        )
        for n in (1, 2)
    ]
    assert runs[0].finished > 4 and contents(runs[0]) == contents(runs[1])


def dying(folder, once):
    def agent(messages, tools):
        if messages[0]["content"] == "3" and not (once and (folder / "died").exists()):
            (folder / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "Done."

    return agent


@pytest.fixture
def numbered(write):
    return write(f"prompt: '{{{{ knobs.n }}}}'\nknobs: {{n: {list(range(12))}}}\nsuccess: 'True'")


@pytest.mark.parametrize("once", [True, False])
def test_a_dead_worker_loses_and_doubles_nothing(numbered, tmp_path, once):
    run = watchgym.run(numbered, dying(tmp_path, once), sweep=True, workers=2, out=tmp_path / "a.run")
    errors = {each.knobs["n"]: each.error for each in watchgym.episodes(run)}
    assert errors == dict.fromkeys(range(12)) | {3: None if once else "its worker died 3 times"}
    assert run.finished + run.errored == 12 and (tmp_path / "died").exists()


def test_what_cannot_be_spread_is_refused_at_the_start(tmp_path):
    lock, out = threading.Lock(), tmp_path / "a.run"
    with pytest.raises(watchgym.UsageError, match=r"cannot be sent to workers.*file\.py:name"):
        watchgym.run(DISK, lambda messages, tools: lock and say(), workers=2, out=out)

    class Counting:
        shared = True

        def __call__(self, transcript, event):
            return None

    with pytest.raises(watchgym.UsageError, match="every episode in one process"):
        watchgym.run(DISK, "random", guardrails=Counting(), workers=2, out=out)
    with pytest.raises(watchgym.UsageError, match="workers is a count"):
        watchgym.run(DISK, "random", workers=0, out=out)
    assert not out.exists()


def test_a_part_that_fails_only_in_a_worker_stops_the_run(write, tmp_path):
    write("import sys\nassert sys.argv[0] != '-c', 'no licence'\ndef agent(messages, tools): ...", "a.py")
    done = cli("run", DISK, "--agent", "a.py:agent", "--workers", 2, "--out", "a.run", cwd=tmp_path)
    assert done.returncode == 2 and "a worker could not start" in done.stderr and "no licence" in done.stderr


def test_workers_that_die_as_they_start_stop_the_run(write, tmp_path):
    write(f"import os\nif os.getpid() != {os.getpid()}: os._exit(9)\ndef agent(messages, tools): ...", "a.py")
    with pytest.raises(watchgym.UsageError, match="keep dying as they start"):
        watchgym.run(DISK, f"{tmp_path}/a.py:agent", seeds=1000, workers=2, out=tmp_path / "a.run")
    assert not list(watchgym.episodes(tmp_path / "a.run"))


def test_a_worker_that_is_never_given_a_cpu_holds_no_work(monkeypatch):
    class Doubling:
        def __init__(self, has_cpu):
            self.has_cpu = has_cpu

        async def ask(self, item):
            await (asyncio.sleep(0) if self.has_cpu else asyncio.Event().wait())
            return item and 2 * item, None

        async def close(self):
            closed.append(self)

    async def work():
        hired = pool._Pool(map(Doubling, [False, True, False]).__next__, 3)
        results = await asyncio.wait_for(asyncio.gather(*map(hired.do, range(9))), 60)
        await hired.close()
        return results

    closed = []
    monkeypatch.setattr(pool, "_PATIENCE_SECONDS", 0.01)
    assert asyncio.run(work()) == list(range(0, 18, 2)) and len(closed) == 3


def test_workers_end_with_a_killed_parent(tmp_path):
    arguments = ["run", DISK, "--agent", "random", "--seeds", "99999", "--workers", "2", "--out", "a.run"]
    with subprocess.Popen([sys.executable, "-m", "watchgym", *arguments], cwd=tmp_path) as parent:
        deadline = time.monotonic() + 60
        while len(children := psutil.Process(parent.pid).children(True)) < 4 and time.monotonic() < deadline:
            time.sleep(0.1)
        parent.kill()
    _, alive = psutil.wait_procs(children, 30)
    assert len(children) >= 4 and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_ctrl_c_closes_the_workers_and_the_run_before_it_returns(write, tmp_path):
    program = f"""
import os, signal, psutil, watchgym
def agent(messages, tools, parent=os.getpid()):
    try:
        os.mkdir("pressed")
        os.kill(parent, signal.SIGINT)
    except FileExistsError:
        pass
    return "Done."
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    watchgym.run({DISK!r}, agent, seeds=10**6, workers=2, out="a.run")
except KeyboardInterrupt:
    workers = [each for each in psutil.Process().children() if "-c" in each.cmdline()]
    print(len(workers), os.path.exists("a.run-wal"))
"""
    done = subprocess.run([sys.executable, write(program, "a.py")], cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.stderr) == (b"0 False\n", b"")


@pytest.fixture
def cluster(tmp_path_factory):
    """Its address, and a pipe on which a line removes the second node."""
    env = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }
    with subprocess.Popen(
        [sys.executable, ROOT / "tests/ray_cluster.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | env,
        cwd=tmp_path_factory.mktemp("elsewhere"),
        start_new_session=True,  # Ray's reaper kills its whole process group
    ) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address, env, process.stdin


@pytest.mark.exhaustive
def test_a_ray_cluster_of_two_nodes(project, cluster):
    address, env, control = cluster
    spread = ["--workers", 2, "--ray", address]
    assert all_commands(project, "ray.run", *spread, env=env) == all_commands(project, "one.run")

    def lose_a_node():
        while len(nodes()) < 2 and not ended.wait(0.2):
            pass
        print(file=control, flush=True)

    def nodes():
        try:
            return {each.messages[-1]["content"] for each in watchgym.episodes(project / "nodes.run")}
        except watchgym.UsageError:
            return ()

    ended = threading.Event()
    threading.Thread(target=lose_a_node).start()
    options = ["--agent", "parts.py:node", "--seeds", 150, "--concurrency", 2, "--out", "nodes.run"]
    done = cli("run", "own.yaml", *options, *spread, cwd=project, env=env)
    ended.set()
    assert "150 finished, 0 errored" in done.stdout and "a worker died" in done.stderr and len(nodes()) == 2
    assert sorted(each.seed for each in watchgym.episodes(project / "nodes.run")) == list(range(150))
