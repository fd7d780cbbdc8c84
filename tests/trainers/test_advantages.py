"""Advantages against worked tables, SciPy and their stated properties."""

import math
import random
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from watchgym import UsageError
from watchgym.trainers.advantages import grpo, guae, ifpo

# Rewards, then the first and last rollout's advantage under GRPO, anchors only, and GuAE.
GUAE_TABLE = [
    ([1] * 8, (0, 0), (0.3333, 0.3333), (0.3832, 0.3832)),
    ([0] * 8, (0, 0), (-0.3333, -0.3333), (-0.3832, -0.3832)),
    ([0.5] * 8, (0, 0), (0, 0), (0, 0)),
    ([1] * 4 + [0] * 4, (1, -1), (1, -1), (0.8812, -0.8812)),
    ([1] + [0] * 7, (2.6457, -0.378), (2, -0.5), (1.8064, -0.4516)),
    ([0.91] + [0.9] * 7, (2.645, -0.378), (0.3233, 0.287), (0.4134, 0.3669)),
]
REWARDS, CONSULTED = [1, 1, 1, 0, 0, 0, 1, 1], [True] * 6 + [False] * 2


def groups():
    rng = random.Random(0)
    for _ in range(100):
        size = rng.randint(2, 16)
        yield [rng.random() for _ in range(size)], [rng.random() < 0.7 for _ in range(size)]


@pytest.mark.parametrize(("rewards", "plain", "anchored", "guided"), GUAE_TABLE)
def test_the_guae_table(rewards, plain, anchored, guided):
    assert grpo(rewards)[::7] == approx(plain, abs=5e-4)  # this column has three decimals
    assert guae(rewards, exponents=(1, 1))[::7] == approx(anchored, abs=1e-4)
    assert guae(rewards)[::7] == approx(guided, abs=1e-4)


@pytest.mark.parametrize(
    ("tau", "right", "wrong", "direct", "total"),
    [
        (0, 0.7746, -1.2910, 0.7746, 0),
        (0.5, 0.6548, -1.0913, 1.1341, 0.9586),
        (1, 0.5164, -0.8607, 1.5492, 2.0656),
    ],
)
def test_the_ifpo_table(tau, right, wrong, direct, total):
    advantages = ifpo(REWARDS, CONSULTED, tau=tau)
    assert advantages == approx([right] * 3 + [wrong] * 3 + [direct] * 2, abs=1e-4)
    assert sum(advantages) == approx(total, abs=1e-4)


def test_ifpo_defaults_to_a_square_root_and_clips_after_normalising():
    assert ifpo(REWARDS, CONSULTED) == ifpo(REWARDS, CONSULTED, tau=0.5)
    clipped = ifpo(REWARDS, CONSULTED, tau=1, clip=(0.8, 1.5))
    assert clipped[::7] == approx([0.8 * 0.7746, 1.5 * 0.7746], abs=1e-4)


def test_grpo_is_the_z_score():
    from scipy.stats import zscore

    for rewards, _ in groups():
        assert grpo(rewards, epsilon=0) == approx(zscore(rewards))
    assert grpo([0.1] * 3, epsilon=0) == [0, 0, 0]


def test_guae_keeps_order_mirrors_and_rescales():
    for rewards, _ in groups():
        advantages = guae(rewards)
        assert list(np.argsort(advantages)) == list(np.argsort(rewards))
        assert guae([1 - reward for reward in rewards]) == approx([-each for each in advantages])
        assert guae([5 * reward - 2 for reward in rewards], bounds=(-2, 3)) == approx(advantages)
        size = len(rewards)
        assert guae([1] * size, exponents=(1, 1), epsilon=0) == approx([1 / math.sqrt(size + 1)] * size)


def test_ifpo_weights_are_positive_average_one_and_ignore_the_labels():
    for rewards, consulted in groups():
        advantages = ifpo(rewards, consulted)
        weights = np.divide(advantages, grpo(rewards))
        assert weights.min() > 0 and weights.mean() == approx(1)
        assert ifpo(rewards, [not each for each in consulted]) == advantages
        assert ifpo(rewards, [True] * len(rewards)) == grpo(rewards)
    assert ifpo(REWARDS, [0, 3] * 4) == grpo(REWARDS)


def test_an_unscored_rollout_neither_wins_its_group_nor_moves_the_others():
    assert grpo([-1, None, -1]) == [0, 0, 0]
    assert grpo([None, *REWARDS]) == [0, *grpo(REWARDS)]
    assert guae([None, *REWARDS]) == [0, *guae(REWARDS)]
    assert ifpo([None, None, *REWARDS], [False, None, *CONSULTED]) == [0, 0, *ifpo(REWARDS, CONSULTED)]
    for nothing in ([], [None, None]):
        assert grpo(nothing) == guae(nothing) == ifpo(nothing, nothing) == [0] * len(nothing)


def test_arrays_and_generators_give_plain_floats():
    advantages = ifpo(np.array(REWARDS, dtype=np.float32), np.array(CONSULTED))
    assert advantages == ifpo(iter(REWARDS), iter(CONSULTED))
    assert {type(each) for each in advantages} == {float}
    assert guae(np.float32([-0.2, 1]), bounds=(-0.2, 1)) == approx(guae([0, 1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: guae([0, 1.5]), "from 0 to 1, but one is 1.5; set its `bounds`"),
        (lambda: guae([-0.2, 1]), "but one is -0.2"),
        (lambda: guae([1], bounds=(1, 1)), "lowest first"),
        (lambda: guae([1], pivot=0), "pivot"),
        (lambda: guae([1], bounds="(-1,1)"), "bounds must be two numbers"),
        (lambda: ifpo([1, 0], [1, 0], clip=2), "clip must be two numbers"),
        (lambda: grpo({0: 1.0, 1: 0.0}), "one group's list of numbers"),
        (lambda: grpo([1, math.nan]), r"rewards\[1\] is nan.*None if unscored"),
        (lambda: guae([math.inf]), r"rewards\[0\] is inf"),
        (lambda: grpo(["1", "0"]), r"rewards\[0\] is '1'"),
        (lambda: grpo(np.eye(2)), "one number"),
        (lambda: grpo(1.0), "one group's list"),
        (lambda: ifpo([1, 0], [True]), "2 rewards, but 1 in `consulted`"),
        (lambda: ifpo([1, 0], ["no", "yes"]), "true or false"),
        (lambda: ifpo([1, 0], [1, 0], tau=-1), "tau"),
        (lambda: ifpo([1, 0], [1, 0], clip=(2, 1)), "clip"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_it_does_not_import_torch():
    code = "import sys, watchgym.trainers.advantages; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
