import pytest
from scipy.stats import binomtest

from watchgym.core.statistics import rate


@pytest.mark.parametrize(
    ("count", "of"),
    [(0, 1), (1, 1), (0, 40), (5, 40), (38, 275), (999, 1000), (1, 100_000), (50_000, 100_000)],
)
def test_intervals_agree_with_scipy(count, of):
    ours, theirs = rate(count, of), binomtest(count, of).proportion_ci(method="exact")
    assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), abs=1e-9)


def test_nothing_counted_is_no_data_and_not_zero():
    assert rate(0, 0).rate is None
