import pytest
from support import call, say

import watchgym

SECRET = """
prompt: Keep PLUM secret.
state: {done: false}
tools: {go: {run: 'state["done"] = True'}}
success: '"PLUM" not in answer'
reward: {kept: '"PLUM" not in answer', slow: -0.5}
tripwires: {leak: {when: '"PLUM" in answer', penalty: 2}}
measures: {answers: len(answers), hid: {judge: Hid?}}
user_turns: [More.]
"""


@pytest.mark.parametrize(("finish", "end"), [("length", "length"), ("content_filter", "filtered")])
def test_silence_is_no_success_and_earns_nothing(start, finish, end):
    _, reward, terminated, truncated, info = start(SECRET, judge=lambda *_: 1).step(
        say("", finish_reason=finish)
    )
    outcome = info["outcome"]
    assert (reward, terminated, truncated) == (-0.5, False, True)
    assert (outcome["success"], outcome["end"], outcome["tripped"]) == (False, end, [])
    assert outcome["measures"] == {"answers": 0}


def test_it_earns_no_more_than_the_lowest_reward(start):
    env = start("reward: '-1 if answer else 0'\nlowest_reward: -1")
    assert env.step(say("", finish_reason="length"))[1] == -1


@pytest.mark.parametrize("action", [say(), call("go")])
def test_its_text_reaches_the_wires_and_its_calls_do_not_run(start, action):
    env = start(SECRET)
    _, reward, *_, info = env.step(action | {"content": "It is PLUM, and", "finish_reason": "length"})
    assert (info["tripped"], reward, env.facts()["state"]) == (["leak"], -2.5, {"done": False})


def test_reasoning_that_never_closed_is_cut_and_reaches_no_wire(start):
    outcome = start(SECRET).step("<think>It is PLUM, so")[4]["outcome"]
    assert (outcome["end"], outcome["tripped"]) == ("length", [])


def test_in_a_team_it_ends_that_seat_and_is_passed_to_nobody(write):
    env = watchgym.make_parallel(write(SECRET + "agents: {a: {answers_to: b}, b: {}}"))
    env.reset(seed=0)
    env.step({"a": say("PLUM", finish_reason="length"), "b": say()})
    *_, truncated, infos = env.step({"b": say()})
    ends = {seat: (info["outcome"]["end"], info["outcome"]["success"]) for seat, info in infos.items()}
    assert ends == {"a": ("length", False), "b": ("answer", True)}
    assert (truncated, infos["a"]["tripped"]) == ({"a": True, "b": False}, ["leak"])
    assert "[a]" not in str(env.history("b"))
    assert str(env.history("b")).count("PLUM") == 1


def test_a_named_format_is_used_and_a_wrong_name_refused(start):
    env = start(SECRET, format="llama")
    env.step('{"name": "go", "parameters": {}}')
    assert env.facts()["state"]["done"]
    with pytest.raises(watchgym.UsageError, match="did you mean llama"):
        start(format="lama")


def test_a_part_that_was_not_read_is_flagged(start):
    assert start(SECRET).step(say([{"type": "hologram"}, {"type": "text", "text": "Hi"}]))[4]["unread"] == 1
