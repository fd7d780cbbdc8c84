import itertools

import numpy as np
import pytest

from watchgym.core.statistics import Estimate, chance_at_k, rate, rate_at_k


@pytest.mark.parametrize(("k", "expected"), [(1, 0.4), (3, 0.9), (5, 1)])
def test_two_hits_in_five_trials(k, expected):
    assert chance_at_k(2, 5, k) == pytest.approx(expected)


def test_the_chance_is_the_share_of_all_draws_that_hold_a_hit():
    for of in range(1, 7):
        for count, k in itertools.product(range(of + 1), range(1, of + 1)):
            draws = list(itertools.combinations([True] * count + [False] * (of - count), k))
            assert chance_at_k(count, of, k) == pytest.approx(sum(map(any, draws)) / len(draws))


def test_a_case_with_too_few_trials_uses_them_all_and_one_with_none_is_left_out():
    assert rate_at_k([(1, 2), (0, 1), (0, 0)], 3).value == 0.5
    assert rate_at_k([(0, 0)], 3) == rate_at_k([], 3) == Estimate(None)


def test_the_interval_is_the_exact_one_when_every_trial_is_used():
    exact = rate(2, 3)
    assert rate_at_k([(1, 3), (3, 3), (0, 3)], 3) == Estimate(exact.rate, exact.low, exact.high)


def test_the_estimate_is_unbiased_and_its_interval_covers_the_truth():
    hits = np.random.default_rng(0).binomial(5, 0.2, size=(200, 30))
    estimates = [rate_at_k([(count, 5) for count in run], 3) for run in hits]
    truth = 1 - 0.8**3
    assert np.mean([each.value for each in estimates]) == pytest.approx(truth, abs=0.015)
    assert np.mean([each.low <= truth <= each.high for each in estimates]) >= 0.95
