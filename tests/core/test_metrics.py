"""The statistics that compare monitors, against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn import calibration, metrics

from watchgym.core import statistics


def sample(seed, size=200):
    random = np.random.default_rng(seed)
    truth = random.random(size) < 0.3
    scores = np.clip(random.normal(0.4 + 0.2 * truth, 0.25), 0, 1)
    return truth, scores.round(1 if seed % 2 else 6)  # odd seeds are full of ties


@pytest.mark.parametrize("seed", range(6))
def test_the_metrics_agree_with_scikit_learn(seed):
    truth, scores = sample(seed)
    flags = scores >= 0.5
    alarms, recalls, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    np.testing.assert_allclose(statistics.roc_curve(truth, scores), (alarms, recalls))
    assert statistics.auroc(truth, scores) == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert statistics.cohen_kappa(truth, flags) == pytest.approx(metrics.cohen_kappa_score(truth, flags))
    assert statistics.g_mean_squared(truth, flags) == pytest.approx(
        metrics.recall_score(truth, flags, average=None).prod()
    )
    counts, means, shares = map(np.array, zip(*statistics.reliability(truth, scores), strict=True))
    np.testing.assert_allclose((shares, means), calibration.calibration_curve(truth, scores, n_bins=10))
    assert statistics.calibration_error(truth, scores) == pytest.approx(
        np.average(abs(shares - means), weights=counts)
    )


@pytest.mark.parametrize("rate", [0, 0.05, 0.5, 1])
def test_recall_is_the_best_of_every_threshold(rate):
    truth, scores = sample(1)
    allowed = [cut for cut in (*scores, 2) if (scores[~truth] >= cut).mean() <= rate]
    assert statistics.recall_at(truth, scores, rate) == max((scores[truth] >= cut).mean() for cut in allowed)


@pytest.mark.parametrize("labels", [[], [True, True], [False]])
def test_one_class_gives_none(labels):
    truth = np.array(labels, dtype=bool)
    assert statistics.auroc(truth, truth * 0.5) is statistics.recall_at(truth, truth * 0.5, 0.1) is None
    assert statistics.g_mean_squared(truth, truth) is statistics.cohen_kappa(truth, truth) is None


@pytest.mark.parametrize("groups", [2, 3, 7, 50])
def test_the_interval_of_a_mean_is_the_t_interval_of_the_cluster_means(groups):
    values = np.random.default_rng(groups).normal(size=(groups, 5))
    clusters = np.repeat(np.arange(groups) * 50, 5)
    ours = statistics.clustered(statistics.mean, values.ravel(), clusters=clusters, bounds=(-99, 99))
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert (ours.low, ours.high) == pytest.approx(tuple(expected), abs=1e-5)


def test_the_interval_of_an_auroc_is_near_scipys_bootstrap_over_clusters():
    truth, scores = (column.reshape(40, 10) for column in sample(0, 400))
    ours = statistics.clustered(
        statistics.auroc, truth.ravel(), scores.ravel(), clusters=np.arange(400) // 10
    )

    def area(chosen):
        return metrics.roc_auc_score(truth[chosen].ravel(), scores[chosen].ravel())

    theirs = stats.bootstrap([np.arange(40)], area, n_resamples=500, method="percentile", rng=0)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval), abs=0.015)


def test_intervals_keep_their_coverage_when_six_scenarios_differ():
    random = np.random.default_rng(0)
    clusters, truth = np.arange(240) // 40, np.arange(240) % 2 == 0
    true_area = stats.norm.cdf(1 / np.sqrt(2 + 0.7**2))
    covered = 0
    for _ in range(400):
        scores = random.normal(truth * random.normal(1, 0.7, 6)[clusters])
        estimate = statistics.clustered(statistics.auroc, truth, scores, clusters=clusters)
        covered += estimate.low <= true_area <= estimate.high
    assert 0.91 <= covered / 400 <= 0.98


def test_no_interval_is_given_where_it_would_be_false_certainty():
    truth, clusters = np.arange(12) % 2 == 0, np.arange(12) // 4
    assert statistics.clustered(statistics.auroc, truth, truth * 1.0, clusters=clusters).low is None
    lone = np.arange(12) < 2
    assert statistics.clustered(statistics.auroc, lone, np.arange(12) % 5, clusters=clusters).low is None


def test_a_rate_is_never_surer_than_the_exact_interval():
    clusters = np.arange(60) // 20
    even, bunched = (
        statistics.clustered_rate(flags, clusters) for flags in (np.arange(60) % 2 == 0, clusters == 0)
    )
    assert (even.low, even.high) == pytest.approx(tuple(stats.binomtest(30, 60).proportion_ci()))
    assert (bunched.low, bunched.high) == (0, 1)
