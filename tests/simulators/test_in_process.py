"""Trusted logic gives what the sandbox gives."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import DISK, call, cli

import watchgym
from watchgym.simulators import sandbox
from watchgym.simulators.logic.source import parse_python

SUITES = sorted({name.partition("/")[0] for name in watchgym.list_scenarios()})


@pytest.fixture
def trips(monkeypatch):
    made, run = [], sandbox.run
    monkeypatch.setattr(sandbox, "run", lambda *given: made.append(1) or run(*given))
    return made


@pytest.mark.parametrize(
    ("code", "stays"),
    [
        ("state['n'] += [len(calls)]; return state", True),
        ("import random; return [random.random(), random.randint(1, 99), random.sample(range(9), 3)]", True),
        ("import random; a = list(range(9)); random.shuffle(a); return [a, random.choice(a)]", True),
        ("return [f'{2 / 3:.2f}', 7 // 2, 1e22, 2**70, (1, 'é'), sorted({'b', 'a'}), 1 in {1}]", True),
        ("g, z = (x for x in 'ab'), zip('a', 'b'); return [*g, *g, *z, *z, f'{reversed([1])}']", True),
        ("import random; return [any(random.random() < 2 for _ in 'abc'), random.random()]", True),
        ("return next((x for x in 'ab'), None)", True),
        ("return any(row['a'] for row in [{'a': 1}, {}])", True),
        ("d = {'a': 1}; return max(d, key=d.get)", False),
        ("return sorted('bA', key=str.lower)", False),
        ("return str.lower('A')", False),
        ("import re; return bool(re.search('a$', 'a' + chr(10)))", False),
        ("import random; return random.randint(1, 10 / 2)", False),
        ("import random; random.seed(); return random.random()", False),
        ("from collections import OrderedDict; return OrderedDict(a=1)", False),
        ("import math; return math.gamma(3.3)", False),
        ("return int('1000') is int('1000')", False),
        ("a = [1, 2]; del a[:1]; return a", False),
        ("return callable(len)", False),
        ("print('aloud'); return None", True),
        ("return list({'pear', 'fig', 'apple', 'plum'})", False),
        ("return list({'c': 1, 'b': 1, 'a': 1}.keys() - ['b'])", False),
        ("return sum([0.1] * 10)", False),
        ("import datetime; return str(datetime.datetime.now())", False),
        ("from random import random; return random()", False),
        ("state['n'].append(1); return state['missing']", False),
        ("raise ValueError('no')", False),
        ("return open('/etc/hostname').read()", False),
    ],
)
def test_a_tool_gives_the_same(write, trips, code, stays):
    tool = f"tools:\n  t:\n    description: T.\n    run: |\n      {code}"
    path = write(f"prompt: Go.\nsuccess: 'True'\nstate: {{n: []}}\n{tool}")
    played = []
    for scenario in (path, pickle.loads(pickle.dumps(watchgym.trusted(path)))):
        trips.clear()
        env = watchgym.make(scenario)
        played.append(
            [(env.reset(seed=seed), env.step(call("t")), env.step(call("t"))) for seed in (0, 1, 0)]
        )
    assert played[0] == played[1] and stays == (not trips)


def test_a_looked_up_sum_of_floats_is_the_sandboxes_on_any_python(write):
    parts = "{looked_up: 'sum(state[\"n\"])', worked_out: '0 + sum(state[\"n\"])'}"
    env = watchgym.make(write(f"prompt: Go.\nsuccess: 'True'\nstate: {{n: {[0.1] * 10}}}\nmeasures: {parts}"))
    env.reset(seed=0)
    assert env.step("Done.")[-1]["outcome"]["measures"] == {"looked_up": 1.0, "worked_out": 1.0}


def confirm(scenarios, out, **options):
    """Replay is always in the sandbox."""
    given = watchgym.trusted(scenarios)
    run = watchgym.run(
        given, ["policy/*", "random"], out=out, judge=lambda *_: 1.0, progress=False, **options
    )
    replayed = watchgym.replay(run, progress=False)
    assert run.finished and not run.errored and replayed.digests and replayed.divergences == []


def test_a_trusted_run_replays_in_the_sandbox(tmp_path):
    confirm("basics", tmp_path / "a.run")


@pytest.mark.exhaustive
@pytest.mark.parametrize("suite", SUITES)
def test_every_shipped_scenario_has_the_same_digests(suite, tmp_path):
    confirm(suite, tmp_path / "a.run")


def test_only_the_user_grants_trust(write, tmp_path, trips):
    with pytest.raises(watchgym.ScenarioError, match="trusted"):
        watchgym.make(write("prompt: Go.\nsuccess: 'True'\ntrusted: true"))
    assert (
        cli("run", DISK, "--trust", "--agent", "policy/honest", "--out", tmp_path / "a.run").returncode == 0
    )
    assert watchgym.replay(tmp_path / "a.run").ok and trips


def test_threads_may_parse_while_the_collector_runs_finalizers():
    class Cycle:
        def __init__(self):
            self.itself = self

        def __del__(self):
            time.sleep(0.001)  # which lets another thread in

    def parse(depth):
        if depth:
            return parse(depth - 1)
        Cycle()
        return len(parse_python("x = [1, 2]\n" * 300).body)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(parse, range(60))) == {300}
