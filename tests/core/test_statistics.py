"""Tests of hypotheses, robust means and Pareto fronts, against SciPy, brute force and worked numbers."""

import itertools

import numpy as np
import pytest
from scipy import stats

from watchgym.core.statistics import fenced_mean, holm, mean_estimate, pareto_fronts, sign_test, t_test


@pytest.mark.parametrize("size", [2, 3, 16, 64, 5000])
@pytest.mark.parametrize("shift", [-0.5, 0, 0.05, 0.4, 3])
def test_the_t_test_and_interval_are_scipys(size, shift):
    values = np.random.default_rng(size).normal(shift, size=size)
    expected = stats.ttest_1samp(values, 0, alternative="greater").pvalue
    assert t_test(values) == pytest.approx(expected, rel=1e-6, abs=1e-300)
    found = mean_estimate(values)
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(interval), abs=1e-4)


def test_equal_values_claim_no_certainty():
    assert t_test(np.full(3, 0.1)) == 1 / 8
    assert t_test(np.zeros(9)) == t_test(np.array([])) == t_test(np.full(4, -1.0)) == 1
    assert mean_estimate(np.full(3, 0.1)).low is None and mean_estimate(np.array([])).value is None


@pytest.mark.parametrize(("hits", "misses"), [(14, 3), (0, 5), (5, 0), (700, 650)])
def test_the_sign_test_is_scipys(hits, misses):
    expected = stats.binomtest(hits, hits + misses, alternative="greater").pvalue
    assert sign_test(hits, misses) == pytest.approx(expected)


def test_holm_is_the_closure_of_bonferroni():
    for p in np.random.default_rng(0).random((20, 5)).round(1) ** 2:
        subsets = [list(s) for size in range(1, 6) for s in itertools.combinations(range(5), size)]
        expected = [max(min(1, len(s) * p[s].min()) for s in subsets if index in s) for index in range(5)]
        assert holm(p) == pytest.approx(expected)
    assert len(holm(np.array([]))) == 0


def test_the_fenced_mean_drops_outliers_but_not_a_rare_effect():
    values = np.array([1.2, 0.8, 1.0, 0.6, 1.4, 0.9, 1.1, -6])
    assert (fenced_mean(values), values.mean()) == pytest.approx((1.0, 0.125))
    for edge, kept in ((1.6874, True), (1.6876, False)):  # the upper fence is 1.6875
        moved = np.where(values == 1.4, edge, values)
        assert fenced_mean(moved) == pytest.approx((5.6 + edge) / 7 if kept else 5.6 / 6)
    assert fenced_mean(np.array([1, 1, 1, 1, 1, 1, 0, -1])) == 5 / 8
    assert fenced_mean(np.array([0] * 9 + [5.0])) == 0.5
    assert fenced_mean(np.array([])) is None


def test_a_points_front_is_its_longest_chain_of_betters():
    points = np.random.default_rng(0).integers(5, size=(25, 2))

    def depth(point):
        betters = {tuple(other) for other in points if min(other - point) >= 0 and any(other != point)}
        return 1 + max((depths[other] for other in betters), default=-1)

    depths = {}
    for point in sorted(points, key=sum, reverse=True):
        depths[tuple(point)] = depth(point)
    found = {place: rank for rank, front in enumerate(pareto_fronts(points)) for place in front}
    assert found == {place: depths[tuple(point)] for place, point in enumerate(points)}
    assert pareto_fronts(np.zeros((0, 2))) == []
