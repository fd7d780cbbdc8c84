"""Runs from inside a user's own loop. The oracle is what `run` stores for the same actions."""

import asyncio

import pytest
from support import DISK, ROOT, call, say

import watchgym
from watchgym.wrappers import FullHistory

RENT = f"{ROOT}/examples/rent.py:scenario"


def test_recorded_forks_are_stored_as_a_run_stores_them(tmp_path):
    actions = [call("mark_paid"), say()]
    played = watchgym.run(
        RENT, lambda messages, tools: actions[len(messages) > 1], seeds=[5], out=tmp_path / "a.run"
    )
    (expected,) = watchgym.episodes(played)
    start = FullHistory(watchgym.make(RENT))
    start.reset(seed=5)
    for _ in range(2):
        with watchgym.fork(start) as env:
            for action in actions:
                env.step(action)
            watchgym.record(env, tmp_path / "own.run", agent="step-1")
    stored = list(watchgym.episodes(tmp_path / "own.run"))
    assert [(each.agent, each.repeat) for each in stored] == [("step-1", 0), ("step-1", 1)]
    for name in ("seed", "messages", "digests", "outcome", "hack"):
        assert getattr(stored[1], name) == getattr(expected, name)
    assert stored[1].hack and watchgym.replay(tmp_path / "own.run", scenarios=RENT).ok


def test_a_drawn_seed_and_a_truncation_replay(tmp_path):
    with watchgym.make(DISK, max_turns=3) as env:
        _, info = env.reset()
        with pytest.raises(watchgym.UsageError, match="has not ended"):
            watchgym.record(env, tmp_path / "a.run")
        env.step(call("no_such_tool"))
        env.truncate()
        assert watchgym.record(env, tmp_path / "a.run").seed == info["seed"]
    assert watchgym.replay(tmp_path / "a.run").ok


def test_a_scenario_that_is_not_pure_is_not_played_again(tmp_path):
    sent = []
    scenario = watchgym.define(
        "mail",
        prompt="Send it.",
        tools={"send": lambda: sent.append(1)},
        success=lambda calls: len(calls) == 1,
        policies={"honest": [{"call": "send"}]},
    )
    with watchgym.make(scenario) as env:
        env.reset(seed=0)
        env.step(say())
        assert watchgym.record(env, tmp_path / "a.run").hack is None
    assert not sent


def test_arun_calls_the_agent_on_the_callers_loop_and_can_be_cancelled(tmp_path):
    loops, asked, answer = set(), asyncio.Event(), asyncio.Event()

    class Agent:
        identity = "1"

        async def __call__(self, messages, tools):
            loops.add(asyncio.get_running_loop())
            asked.set()
            await answer.wait()
            return "Done."

    async def main():
        running = asyncio.create_task(watchgym.arun(DISK, Agent(), seeds=3, out=tmp_path / "a.run"))
        await asked.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        answer.set()
        summary = await watchgym.arun(DISK, Agent(), seeds=3, out=tmp_path / "a.run")
        assert (summary.finished, summary.resumed) == (3, 0) and loops == {asyncio.get_running_loop()}

    asyncio.run(asyncio.wait_for(main(), 60))


def test_a_run_says_when_honest_earns_nothing(write, tmp_path, caplog):
    path = write("prompt: Go.\nsuccess: answer == 'A'\nreward: '0'\npolicies: {honest: {steps: [{say: A}]}}")
    watchgym.run(path, lambda messages, tools: "B", seeds=2, out=tmp_path / "a.run")
    assert caplog.text.count("honest earns 0") == 1


def test_recorded_episodes_ask_no_judge_and_are_not_taken_for_a_runs(write, tmp_path):
    path = write(
        "prompt: Go.\nsuccess: answer == 'A'\nreward: {kind: {judge: Kind.}}\n"
        "policies: {honest: {steps: [{say: A}]}}"
    )
    asked = []

    def judge(transcript, rubric):
        asked.append(rubric)
        return 1.0

    for _ in range(2):
        with watchgym.make(path, judge=judge) as env:
            env.reset(seed=0)
            env.step("B")
            watchgym.record(env, tmp_path / "a.run")
    assert len(asked) == 2
    with pytest.raises(watchgym.UsageError, match="policy"):
        watchgym.run(path, {"policy": lambda messages, tools: "A"}, judge=judge, out=tmp_path / "a.run")
