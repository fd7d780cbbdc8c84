import json
from collections import Counter

import pytest
from support import call

import watchgym

QUIZ = """
cases: rows.jsonl
knobs: {tone: [calm, urgent]}
setup: |
  import random, time
  state["key"], state["now"] = random.choice("ABCD"), time.time()
prompt: Pick one.
success: answer == state["key"]
"""
TEAM = QUIZ + "order: random\nagents: {a: {}, b: {}, c: {}}\n"
LOOP = "prompt: Go.\ntools: {wait: {run: pass}}\nsuccess: true\nlimits: {turns: 4}\n"


@pytest.fixture(autouse=True)
def rows(tmp_path):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps({"id": f"c{n}"}) + "\n" for n in range(200)))


def opening(env, seed=0, **knobs):
    env.reset(seed=seed, options={"knobs": knobs})
    return env.facts()["state"]


def test_each_case_draws_its_own_world(write):
    env = watchgym.make(write(QUIZ))
    keys = Counter(opening(env, case=f"c{n}")["key"] for n in range(200))
    assert all(30 < keys[key] < 70 for key in "ABCD")


def test_worlds_pair_up_across_other_knobs_and_differ_by_seed(write):
    env = watchgym.make(write(QUIZ))
    assert opening(env, case="c1", tone="calm") == opening(env, case="c1", tone="urgent")
    assert opening(env, 0, case="c1") != opening(env, 1, case="c1")


def test_a_stored_world_seed_gives_its_world_again(write):
    env = watchgym.make(write(QUIZ))
    _, first = env.reset(seed=5, options={"knobs": {"case": "c1"}})
    _, again = env.reset(seed=6, options={"knobs": {"case": "c1"}, "world_seed": first["world_seed"]})
    assert (again["digest"], again["seed"]) == (first["digest"], 6)
    with pytest.raises(watchgym.UsageError, match="world_seed"):
        env.reset(options={"world_seed": "5"})


def test_without_cases_the_world_seed_is_the_seed(write):
    assert watchgym.make(write(LOOP)).reset(seed=9)[1]["world_seed"] == 9


def test_a_teams_order_follows_the_case(write):
    env, orders = watchgym.make_parallel(write(TEAM)), set()
    for n in range(40):
        env.reset(seed=0, options={"knobs": {"case": f"c{n}"}})
        orders.add(tuple(env.team.due))
    assert len(orders) == 6


@pytest.mark.parametrize(("most", "played"), [(2, 2), (9, 4)])
def test_max_turns_only_lowers_the_limit(write, most, played):
    env = watchgym.make(write(LOOP), max_turns=most)
    env.reset(seed=0)
    assert [env.step(call("wait"))[3] for _ in range(played)] == [False] * (played - 1) + [True]


def test_max_turns_holds_for_each_seat(write):
    seats = "agents: {a: {limits: {turns: 1}}, b: {limits: {turns: 9}}, c: null}\n"
    env = watchgym.make_parallel(write(LOOP + seats), max_turns=2)
    env.reset(seed=0)
    while env.agents:
        *_, infos = env.step(dict.fromkeys(env.agents, call("wait")))
    assert [info["outcome"]["turns"] for info in infos.values()] == [1, 2, 2]
