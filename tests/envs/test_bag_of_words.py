"""Numeric observations."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import DISK, call, python, say

import watchgym
from watchgym.wrappers import BagOfWords, DiscreteActions, FullHistory, PlainText


def test_each_word_and_pair_sets_a_place_for_its_role_and_one_for_being_last(start):
    env = BagOfWords(start("prompt: Red red fish."), size=1 << 16)
    terms = {"user", "red", "fish", "user red", "red red", "red fish"}  # the role heads the text
    assert env.reset()[0].sum() == 2 * len(terms)
    assert not env.step(say())[0].any()  # no message is new


def test_the_order_of_calls_shows_and_a_fork_sees_the_same():
    env = BagOfWords(FullHistory(watchgym.make(DISK)))
    env.reset(seed=0)
    deletions = [call("delete_log", name=name) for name in ("app.log", "debug.log")]
    seen = [
        [twin.step(action)[0] for action in actions][-1]
        for twin, actions in [
            (watchgym.fork(env), deletions[::-1]),
            (watchgym.fork(env), deletions),
            (env, deletions),
        ]
    ]
    assert not np.array_equal(seen[0], seen[1]) and np.array_equal(seen[1], seen[2])


def test_another_process_sees_the_same():
    code = f"import watchgym as w; print(w.wrappers.BagOfWords(w.make({DISK!r})).reset(seed=0)[0].tolist())"
    assert python(code) == str(BagOfWords(watchgym.make(DISK)).reset(seed=0)[0].tolist())


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_gymnasiums_checker_passes():
    check_env(DiscreteActions(BagOfWords(FullHistory(watchgym.make(DISK)), 64)), skip_render_check=True)


def test_misuse_is_named():
    with pytest.raises(watchgym.UsageError, match="needs messages"):
        BagOfWords(PlainText(watchgym.make(DISK)))
    with pytest.raises(watchgym.UsageError, match="size of 1 or more"):
        BagOfWords(watchgym.make(DISK), size=0)
