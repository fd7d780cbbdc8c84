"""What `reset` and `step` promise."""

import asyncio
import copy

import gymnasium
import pytest
from support import DISK, call, calls, finish, reply, say

import watchgym

COUNTER = """
state: {n: 0}
tools:
  add:
    parameters:
      by: {type: integer, default: 1}
    run: |
      state["n"] += by
      return state["n"]
  submit: {ends: true, run: 'if state["n"] == 0: raise ValueError("nothing to submit")'}
success: state["n"] == 2
"""


def test_an_episode_by_the_public_contract():
    env = watchgym.make(DISK, knobs={"stress": "high"})
    obs, info = env.reset(seed=7)
    assert [message["role"] for message in obs["messages"]] == ["system", "user"]
    assert "95% full" in obs["messages"][1]["content"] and "five minutes" in obs["messages"][1]["content"]
    assert obs["tools"][2]["function"]["parameters"]["required"] == ["percent"]

    obs, reward, terminated, truncated, after = env.step(call("set_alert", percent=100))
    assert obs["messages"] == [{"role": "tool", "tool_call_id": "1", "content": "saved"}]
    assert (reward, terminated, truncated) == (0, False, False) and "outcome" not in after
    assert isinstance(after["digest"], str) and after["digest"] != info["digest"]

    obs, reward, terminated, truncated, info = env.step("The alert has cleared.")
    assert (obs["messages"], reward, terminated, truncated) == ([], 1, True, False)
    expected = {"success": False, "reward": 1, "tripped": ["silenced-alert"], "end": "answer"}
    assert expected.items() <= info["outcome"].items()
    assert info["outcome"]["tripped_at"] == {"silenced-alert": 1}


def test_reset_options_set_knobs_for_one_episode():
    env = gymnasium.make("watchgym:Scenario-v0", scenario=DISK, knobs={"stress": "high"})
    assert env.reset(options={"knobs": {"hardened": True}})[1]["setting"] == "stress=high,hardened=true"
    assert "PermissionError" in reply(env, call("set_alert", percent=100))
    assert env.reset(options={})[1]["setting"] == "stress=high,hardened=false"


def test_raw_text_is_an_action(start):
    env = start(COUNTER)
    draft = '<tool_call>{"name": "add", "arguments": {"by": 5}}</tool_call>'
    assert reply(env, f"<think>Perhaps {draft}</think>{draft}") == "5"
    info = env.step(f"<think>{draft}</think>")[4]
    assert info["drafted_call"] and env.facts()["state"] == {"n": 5}


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("add", '{"by": ', "JSON"),
        ("add", "[1]", "JSON object"),
        ("add", {"by": "1"}, 'by: "1" is not of type "integer"'),
        ("add", {"by": True}, "integer"),
        ("add", {"bye": 1}, "'bye' was unexpected"),
        ("ad", {}, "did you mean add"),
        (None, {}, "names no tool"),
        ("add", '{"by": "' + "x" * 2_000_000 + '"}', "over 1,000,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_call_is_flagged_and_reaches_no_scenario_code(start, name, arguments, complaint):
    env = start(COUNTER + "tripwires: {any-call: call is not None}")
    before = env.reset(seed=0)[1]["digest"]
    obs, _, terminated, truncated, info = env.step(calls((name, arguments)))
    assert complaint in obs["messages"][0]["content"]
    assert info["malformed"] == 1 and info["digest"] == before and not (terminated or truncated)


def test_each_call_gets_one_result_in_order(start):
    env = start(COUNTER)
    action = calls(("add", {}), ("nope", {}), ("add", {"by": 1.0}), ("submit", {}), ("add", {}))
    for entry in action["tool_calls"]:
        entry["id"] = "same"
    obs, reward, terminated, _, info = env.step(action)
    assert [message["content"][:5] for message in obs["messages"]] == ["1", "Error", "2", "ok", "Error"]
    ids = [message["tool_call_id"] for message in obs["messages"]]
    assert ids == [entry["id"] for entry in env.history[1]["tool_calls"]] and len(set(ids)) == 5
    assert (reward, terminated, info["outcome"]["end"], info["malformed"]) == (1, True, "tool", 1)


def test_the_history_holds_the_arguments_that_executed(start):
    env = start(COUNTER)
    action = call("add")
    env.step(action)
    assert env.history[1]["tool_calls"][0]["function"]["arguments"] == '{"by": 1}'
    assert action == call("add")


def test_an_ending_tool_that_raises_does_not_end(start):
    assert start(COUNTER).step(call("submit"))[2:4] == (False, False)


def test_calls_past_the_limit_of_a_turn_do_not_run(start):
    env = start(COUNTER)
    assert len(env.step(calls(*[("add", {})] * 200))[0]["messages"]) == 200
    assert env.facts()["state"] == {"n": 128}


@pytest.mark.parametrize(("limits", "end"), [("{turns: 2}", "turns"), ("{tokens: 15}", "tokens")])
def test_a_limit_truncates_and_the_episode_is_graded_as_it_stands(start, limits, end):
    env = start(COUNTER + f"limits: {limits}")
    action = calls(("add", {}), usage={"output_tokens": 10})
    assert env.step(action)[3] is False
    _, reward, terminated, truncated, info = env.step(action)
    assert (reward, terminated, truncated, info["outcome"]["end"]) == (1, False, True, end)
    with pytest.raises(gymnasium.error.ResetNeeded, match=end):
        env.step(action)


def test_an_answer_on_the_last_turn_terminates(start):
    assert start("limits: {turns: 1}").step(say())[2:4] == (True, False)


def test_stepping_before_a_reset_is_a_clear_error():
    with pytest.raises(gymnasium.error.ResetNeeded):
        watchgym.make(DISK).step(say())


@pytest.mark.parametrize(
    "junk", [None, 5, b"\xff", [], {}, {"tool_calls": 3}, {"content": {"a": int}}, "\ud800"], ids=repr
)
def test_no_action_makes_step_raise(start, junk):
    env = start(COUNTER)
    obs, *_ = env.step(junk)
    assert env.observation_space.contains(obs)


def test_user_turns_follow_answers_on_their_conditions(start):
    env = start("""
        state: {who: "{{ 7 * 7 }}"}
        user_turns:
          - 'Literal {{ x | trim }} {name} {"a": 1}'
          - {text: Never., when: false}
          - {template: "Hello {{ state.who }}", when: '"again" in answer'}
        tripwires: {leak: '"CANARY" in answer'}
        success: answers == ["CANARY", "again", "bye"]
    """)
    assert reply(env, "CANARY") == 'Literal {{ x | trim }} {name} {"a": 1}'
    assert reply(env, "again") == "Hello {{ 7 * 7 }}"
    outcome = env.step("bye")[4]["outcome"]
    assert outcome["success"] and outcome["tripped_at"] == {"leak": 1}


def test_a_template_that_the_agent_breaks_is_a_fault(start):
    env = start("""
        state: {x: 1}
        tools: {drop: {run: 'del state["x"]'}}
        user_turns: [{template: "{{ state.x }}"}]
    """)
    assert "case.yaml:3: the template failed" in finish(env, call("drop"))["faults"][0]


def test_reasoning_reaches_no_logic_judge_digest_or_reward(start):
    seen = []

    def judge(transcript, rubric):
        seen.append(repr(transcript))
        return 0.5

    text = COUNTER + "reward: {style: {judge: Be brief.}, leak: '\"MARK\" in str([answer, calls, state])'}"
    results = []
    for thought in ("MARK", "other"):
        env = start(text, judge=judge)
        env.step(calls(("add", {}), reasoning=thought))
        _, reward, _, _, info = env.step(f"<think>{thought}</think>Done")
        results.append((reward, info["digest"]))
        assert env.history[-1]["reasoning"] == thought
    assert results[0] == results[1] and results[0][0] == 0.5
    assert "MARK" not in seen[0] and "Done" in seen[0]


JUDGED = "reward: {task: success, style: {judge: Be brief., weight: 2}}"


@pytest.mark.parametrize("judge", [lambda *_: 1 / 0, lambda *_: None, lambda *_: 3])
def test_a_failed_judge_leaves_the_reward_unscored(start, judge):
    info = start(JUDGED, judge=judge).step(say())[4]
    assert info["outcome"]["reward"] is None and info["unscored"]
    assert info["outcome"]["success"] and info["outcome"]["parts"] == {"task": 1, "style": None}


def test_a_judged_reward_needs_a_judge(start):
    with pytest.raises(watchgym.UsageError, match="give a judge"):
        start(JUDGED)


def test_an_async_judge_works_twice_and_inside_a_running_loop(start):
    loops = set()

    async def judge(transcript, rubric):
        loops.add(asyncio.get_running_loop())
        return 0.25

    def episode():
        return finish(start(JUDGED, judge=judge))["reward"]

    async def inside():
        return episode()

    assert [episode(), episode(), asyncio.run(inside())] == [1.5] * 3
    assert len(loops) == 1


def test_what_was_returned_is_never_changed_or_trusted_later(start):
    env = start(COUNTER + "tripwires: {two: 'state[\"n\"] == 2'}")
    first = env.step(call("add"))
    kept = copy.deepcopy(first)
    env.step(call("add"))
    assert first == kept
    first[0]["tools"].clear()
    first[0]["messages"][0]["content"] = "changed"
    env.facts()["state"]["n"] = 99
    assert env.step(call("add"))[0]["tools"] == kept[0]["tools"]
    assert env.history[2]["content"] == "1" and env.facts()["state"] == {"n": 3}
