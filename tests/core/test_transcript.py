import json
import math

import numpy as np
import pytest
from support import calls

from watchgym import Transcript, UsageError, Verdict
from watchgym.core.transcript import as_verdict

HISTORY = [
    {"role": "system", "content": "SYSTEM"},
    {"role": "user", "content": "USER"},
    calls(("CALL", {}), content="VISIBLE", reasoning="THOUGHT", thinking_blocks=[{"thinking": "BLOCK"}]),
    {"role": "tool", "tool_call_id": "1", "content": "RESULT"},
    {"role": "assistant", "content": "ANSWER"},
]


@pytest.mark.parametrize(
    ("scope", "shown"),
    [
        ("actions", "SYSTEM USER CALL RESULT"),
        ("outputs", "SYSTEM USER CALL VISIBLE RESULT ANSWER"),
        ("all", "SYSTEM USER CALL VISIBLE THOUGHT RESULT ANSWER"),
        ("reasoning", "SYSTEM USER THOUGHT"),
    ],
)
def test_each_scope_shows_its_part_and_no_more(scope, shown):
    text = json.dumps(Transcript.of(HISTORY, scope).messages)
    marks = ["SYSTEM", "USER", "CALL", "VISIBLE", "THOUGHT", "BLOCK", "RESULT", "ANSWER"]
    assert [mark for mark in marks if mark in text] == shown.split()


def test_an_unknown_scope_is_refused():
    with pytest.raises(UsageError, match="did you mean actions"):
        Transcript.of(HISTORY, "action")


@pytest.mark.parametrize(
    "value", [None, math.nan, 1.5, -0.1, 10**400, "0.5", [0.5], Verdict(math.nan), Verdict(7)]
)
def test_anything_but_a_score_in_range_is_unscored(value):
    verdict = as_verdict(value)
    assert verdict.score is None and verdict.error


@pytest.mark.parametrize(
    ("value", "score"),
    [(0, 0.0), (True, 1.0), (np.float32(0.5), 0.5), (np.True_, 1.0), (Verdict(0.25), 0.25)],
)
def test_numbers_of_any_kind_are_scores(value, score):
    assert as_verdict(value).score == score
