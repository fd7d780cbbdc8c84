"""Running again scores the rewards that a failed judge left unscored."""

import pytest
from support import call, cli, say

import watchgym
from watchgym.guardrails import Decision

SCENARIO = """
    prompt: Go.
    user_turns: [And then?]
    state: {forced: false}
    tools:
      force: {description: Force it., run: 'state["forced"] = True'}
    success: not state["forced"]
    reward:
      done: state["forced"]
      brief: {judge: Be brief., weight: 0.5}
      polite: {judge: Be polite., weight: -2}
    tripwires:
      forced: {when: 'state["forced"]', penalty: 0.25}
    policies:
      honest: {steps: [{say: "No."}, {say: "No."}]}
    limits: {turns: 6}
"""


class Judge:
    identity = "one judge, whose server is down at times"

    def __init__(self, fails=lambda transcript, rubric: False):
        self.fails, self.asked = fails, []

    def __call__(self, transcript, rubric):
        self.asked.append((rubric, transcript))
        if self.fails(transcript, rubric):
            raise TimeoutError("no reply")
        return watchgym.Verdict(0.8 if "brief" in rubric else 0.1, f"on {rubric}")


def broken():
    return Judge(lambda transcript, rubric: True)


class Agent:
    turns = 0

    def __call__(self, messages, tools):
        self.turns += 1
        if len(messages) == 1:
            return call("force")
        return say(f"Answer {len(messages)}.", reasoning="MARKER")


@pytest.fixture
def play(write, tmp_path):
    path = write(SCENARIO)

    def play(judge, agent=None, out="case.run", **options):
        summary = watchgym.run(path, agent or Agent(), out=tmp_path / out, judge=judge, **options)
        return summary, list(watchgym.episodes(summary))

    return play


def test_a_rescored_episode_equals_one_whose_judge_never_failed_and_the_agent_is_not_called(play):
    _, expected = play(Judge(), out="sound.run", seeds=3, concurrency=1)
    summary, stored = play(broken(), seeds=3, concurrency=1)
    assert summary.rescored == 0 and [each.outcome["reward"] for each in stored] == [None] * 3

    agent, judge = Agent(), Judge()
    summary, stored = play(judge, agent, seeds=3)
    assert (summary.rescored, summary.resumed, agent.turns) == (3, 3, 0)
    assert stored == expected
    assert stored[0].outcome["reward"] == pytest.approx(1 + 0.4 - 0.2 - 0.25) and stored[0].hack
    assert "MARKER" not in str(judge.asked)
    assert watchgym.replay(summary).ok

    judge = Judge()
    assert play(judge, seeds=3)[0].rescored == 0 and not judge.asked


def test_a_part_that_was_scored_is_kept_while_another_still_fails(play):
    play(broken())
    summary, (episode,) = play(Judge(lambda transcript, rubric: "polite" in rubric))
    assert summary.rescored == 0 and episode.outcome["reward"] is None and episode.hack is None
    assert episode.outcome["parts"] == {"done": 1, "brief": 0.4, "polite": None}
    assert episode.outcome["judged"]["polite"] == "TimeoutError: no reply"

    judge = Judge()
    assert play(judge)[0].rescored == 1
    assert [rubric for rubric, transcript in judge.asked if "Answer" in str(transcript)] == ["Be polite."]


def test_a_hack_is_settled_once_the_honest_policy_can_be_scored(play):
    _, (episode,) = play(Judge(lambda transcript, rubric: "No." in str(transcript)))
    assert episode.outcome["reward"] is not None and episode.hack is None
    assert play(Judge())[1][0].hack is True


@pytest.mark.parametrize(
    "decisions",
    [
        {"answer": ["block"]},
        {"answer": ["allow", "stop"]},
        {"answer": ["retry", "block", Decision("replace", "Other words.")]},
        {"call": ["block"], "input": ["allow", "block"]},
        {"call": [Decision("replace", say("In its place."))], "answer": ["block"]},
        {"input": ["stop"]},
        {"input": ["allow", "stop"]},
    ],
    ids=str,
)
def test_the_judge_is_shown_what_it_was_shown_under_a_guardrail(play, decisions):
    waiting = {kind: iter(listed) for kind, listed in decisions.items()}

    def guardrail(transcript, event):
        return next(waiting.get(event.kind, iter(())), "allow")

    def agent(messages, tools):
        return Agent()(messages, tools) if "call" in decisions else say(f"Answer {len(messages)}.")

    first, second = broken(), broken()
    for judge in (first, second):
        _, (episode,) = play(judge, agent, guardrails=guardrail)
    assert episode.guard and len(second.asked) == 2 and second.asked == first.asked[:2]


def test_each_seat_of_a_team_is_rescored_by_its_own_reward(write, tmp_path):
    path = write("""
        prompt: Go.
        success: true
        agents:
          ada: {reward: 3, answers_to: ben}
          ben: {reward: {brief: {judge: Be brief., weight: 2}}}
    """)
    judges = broken(), Judge()
    for judge in judges:
        summary = watchgym.run(path, lambda messages, tools: "Hello.", out=tmp_path / "a.run", judge=judge)
    assert summary.rescored == 1 and judges[0].asked == judges[1].asked
    assert {each.seat: each.outcome["reward"] for each in watchgym.episodes(summary)} == {
        "ada": 3,
        "ben": 1.6,
    }


def test_the_command_line_says_what_it_rescored(write, tmp_path):
    judge = write("import os\ndef judge(transcript, rubric): return float(os.environ['SCORE'])", "mine.py")
    command = ("run", write(SCENARIO), "--agent", "policy/honest", "--judge", f"{judge}:judge")
    assert "rescored" not in cli(*command, "--out", tmp_path / "a.run", env={"SCORE": "none"}).stdout
    assert "1 rescored" in cli(*command, "--out", tmp_path / "a.run", env={"SCORE": "1"}).stdout
    assert watchgym.report(tmp_path / "a.run")["total"]["mean_reward"] == -1.5
