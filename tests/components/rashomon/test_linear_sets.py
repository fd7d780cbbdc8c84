import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from watchgym.components import rashomon

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4)) @ RNG.normal(size=(4, 4))
Y = X @ [1, -1, 0.2, 0] + RNG.normal(size=200)


def test_the_worked_example():
    members = rashomon.linear_set(np.diag([1, 2]), [1, 2], regularization=0.5, epsilon=0.1)
    assert members.best == pytest.approx([0.5, 0.8]) and members.optimum == pytest.approx(0.65)
    (ellipsoid,) = members.ellipsoids
    half_axes = np.sqrt(ellipsoid.slack / np.linalg.eigvalsh(ellipsoid.shape))
    assert half_axes == pytest.approx([0.316228, 0.2], abs=1e-6)


def test_ridge_samples_fill_the_set_and_their_outputs_the_range():
    members = rashomon.linear_set(X, Y, regularization=0.1, epsilon=0.3)
    assert members.best == pytest.approx(Ridge(alpha=20, fit_intercept=False).fit(X, Y).coef_)
    drawn = members.sample(4000)
    excess = (members.loss(drawn) - members.optimum) / 0.3
    assert excess.max() <= 1 and (excess <= 0.5).mean() == pytest.approx(
        0.25, abs=0.03
    )  # a ball in 4 dimensions
    reach = np.sqrt(0.3 * np.diag(X[:5] @ np.linalg.inv(X.T @ X / 200 + 0.1 * np.eye(4)) @ X[:5].T))
    low, high, outputs = X[:5] @ members.best - reach, X[:5] @ members.best + reach, drawn @ X[:5].T
    assert (low <= outputs).all() and (outputs <= high).all()
    assert (np.ptp(outputs, axis=0) > 0.9 * (high - low)).all()
    second, cross = members.leaked_moments()
    assert second == pytest.approx(X.T @ X / 200) and cross == pytest.approx(X.T @ Y / 200)


def test_the_logistic_best_is_scikit_learns_and_samples_are_members():
    members = rashomon.linear_set(X, Y > 0, loss="logistic", regularization=0.01, epsilon=0.05)
    oracle = LogisticRegression(C=1 / (2 * 0.01 * 200), fit_intercept=False, tol=1e-10).fit(X, Y > 0)
    assert members.best == pytest.approx(oracle.coef_[0], abs=1e-4)
    assert members.loss(members.sample(200)).max() <= members.bound


def test_sparse_supports_are_those_of_brute_force():
    members = rashomon.linear_set(X, Y, regularization=0.1, epsilon=1, max_features=2)
    losses = {}
    for support in itertools.combinations(range(4), 2):
        weights = Ridge(alpha=20, fit_intercept=False).fit(X[:, support], Y).coef_
        losses[support] = ((X[:, support] @ weights - Y) ** 2).mean() + 0.1 * weights @ weights
    expected = {support for support, loss in losses.items() if loss <= min(losses.values()) + 1}
    assert {each.support for each in members.ellipsoids} == expected and len(expected) < 6
    assert (np.count_nonzero(members.sample(50), axis=1) == 2).all()


def test_an_attack_costs_another_model_its_cosine():
    members = rashomon.linear_set(X, np.sign(Y), epsilon=0.2)
    best, other = members.sample(2)
    lost = np.sign(Y) * ((X - rashomon.attack(members, best, X, Y > 0, radius=0.3)) @ other)
    assert lost == pytest.approx(0.3 * other @ best / np.linalg.norm(best))
