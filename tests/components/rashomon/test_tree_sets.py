import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from watchgym import UsageError
from watchgym.components import rashomon
from watchgym.components.rashomon import Tree, tree_set

BITS = np.array(list(itertools.product((0, 1), repeat=3)))
MAJORITY = BITS.sum(axis=1) >= 2


def majority_set(epsilon):
    return tree_set(BITS, MAJORITY, regularization=0.05, epsilon=epsilon, max_splits=3, additive=True)


def every_tree(X, y, splits):
    """With its errors and leaves."""
    label = int(2 * y.sum() > len(y))
    yield Tree(label), int((y != label).sum()), 1
    for j in range(X.shape[1] * (splits > 0)):
        if 0 < X[:, j].sum() < len(X):
            sides = [list(every_tree(X[side], y[side], splits - 1)) for side in (~X[:, j], X[:, j])]
            for (a, *one), (b, *other) in itertools.product(*sides):
                if a.label is None or a != b:
                    yield Tree(None, j, a, b), one[0] + other[0], one[1] + other[1]


@pytest.mark.parametrize("seed", range(40))
def test_the_set_is_that_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((n := rng.integers(3, 30), 4)) < 0.5, rng.random(n) < 0.5
    penalty, epsilon = rng.choice(["0", "0.01", "0.05", "0.1"]), rng.choice(["0", "0.1", "0.25", "1"])
    splits, additive = int(rng.integers(1, 4)), bool(seed % 2)
    costs = {
        tree: Fraction(errors, int(n)) + Fraction(penalty) * leaves
        for tree, errors, leaves in every_tree(X, y, splits)
    }
    best = min(costs.values())
    expected = {
        tree for tree, cost in costs.items() if cost <= best + Fraction(epsilon) * (1 if additive else best)
    }
    found = tree_set(
        X, y, regularization=float(penalty), epsilon=float(epsilon), max_splits=splits, additive=additive
    )
    listed = list(found)
    assert len(found) == len(listed) == len(expected) and set(listed) == expected
    assert [costs[tree] for tree in listed] == sorted(costs[tree] for tree in expected)
    assert found.optimum == pytest.approx(found.objective(found[0])) == pytest.approx(float(best))


def test_the_worked_example():
    sets = [majority_set(epsilon) for epsilon in (0, 0.05, 0.1)]
    assert list(map(len, sets)) == [12, 27, 45] and len(majority_set(1)) == 46
    assert [rashomon.diversity([tree.predict(BITS) for tree in each])["distinct"] for each in sets] == [
        1,
        10,
        13,
    ]
    objectives = Counter(round(sets[2].objective(tree), 9) for tree in sets[2])
    assert objectives == {0.3: 12, 0.325: 12, 0.35: 3, 0.375: 12, 0.4: 6}


def test_samples_are_uniform_and_hold_the_best():
    members = majority_set(0.1)
    drawn = Counter(tree for seed in range(400) for tree in members.sample(5, seed=seed))
    assert drawn.pop(members[0]) == 400 and len(drawn) == 44
    assert min(drawn.values()) > 15 and max(drawn.values()) < 65
    assert members.sample(100) == list(members) and members[-1] == members[44]


def test_a_huge_set_is_counted_but_not_listed():
    rng = np.random.default_rng(0)
    members = tree_set(rng.random((60, 6)) < 0.5, rng.random(60) < 0.5, epsilon=5, max_splits=4)
    assert len(members) > 10**6 and members.objective(members[-1]) <= members.bound
    with pytest.raises(UsageError, match="too many to list"):
        list(members)
    with pytest.raises(UsageError, match="too large to count"):
        tree_set(rng.random((400, 60)) < 0.5, rng.random(400) < 0.5, max_splits=8, effort=0.01)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X": BITS * 2}, "only 0 and 1"),
        ({"X": [["a"]] * 8}, "only 0 and 1"),
        ({"y": MAJORITY[1:]}, "y has 7"),
        ({"epsilon": -1}, "epsilon"),
        ({"regularization": float("nan")}, "regularization"),
        ({"max_splits": 99}, "max_splits"),
        ({"groups": [[0, 1], [1]]}, "at most once"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(UsageError, match=message):
        tree_set(**{"X": BITS, "y": MAJORITY} | given)


STUMPS = [Tree(None, j, Tree(0), Tree(1)) for j in range(3)]


def test_an_attack_on_one_stump_spares_the_others():
    attacked = rashomon.attack(majority_set(0.1), STUMPS[0], BITS, MAJORITY)
    assert [(tree.predict(attacked) == MAJORITY).mean() for tree in STUMPS] == [0, 0.75, 0.75]
    found = rashomon.switching(majority_set(0.1), STUMPS, BITS.repeat(50, axis=0), MAJORITY.repeat(50))
    assert found["attacked"]["rate"] == found["retargeted"]["rate"] == 0 and found["switched"]["rate"] > 0.65


@pytest.mark.parametrize("radius", [1, 2, 5])
def test_attacks_are_the_nearest_valid_rows(radius):
    rng = np.random.default_rng(1)
    X = np.column_stack(
        [np.eye(3)[rng.integers(3, size=80)], rng.integers(3, size=(80, 1)) <= [0, 1], rng.random(80) < 0.5]
    ).astype(bool)
    y, valid = rng.random(80) < 0.2 + 0.3 * X[:, 0] + 0.4 * X[:, 3], np.unique(X, axis=0)
    members = tree_set(X, y, epsilon=0.2, groups=[[0, 1, 2], [3, 4]])
    assert len(valid) == 18
    for tree in members.sample(15):
        attacked = rashomon.attack(members, tree, X, y, radius=radius)
        flips = np.where(tree.predict(valid) != y[:, None], (X[:, None] != valid).sum(axis=2), 99).min(axis=1)
        assert ((attacked != X).sum(axis=1) == np.where(flips <= radius, flips, 0)).all()
        assert ((tree.predict(attacked) != y) == (flips <= radius)).all()
        assert (attacked[:, None] == valid).all(axis=2).any(axis=1).all()


def test_diversity_and_choice():
    predictions = [[0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 0], [0, 0, 0, 0]]
    expected = {"members": 4, "distinct": 3, "mean_distance": 12 / 24, "ambiguity": 1, "discrepancy": 0.75}
    assert rashomon.diversity(predictions) == expected
    assert rashomon.choose(predictions, 9) == [0, 2, 1, 3]
    assert rashomon.choose(predictions, 2, "closest") == [0, 3]


def test_each_release_leaves_fewer_data_sets():
    counts = [rashomon.possible_data_sets(majority_set(0.1), STUMPS[:k], BITS, MAJORITY) for k in range(4)]
    assert counts == [108900, 6400, 400, 25]


def test_a_reconstruction_fits_the_release_and_improves_with_it():
    rng = np.random.default_rng(0)
    X = rng.random((100, 6)) < [0.1, 0.2, 0.8, 0.9, 0.15, 0.5]
    y = rng.random(100) < 0.2 + 0.6 * X[:, 5]
    members = tree_set(X, y, regularization=0.001, epsilon=0.5)
    trees = members.sample(12)
    blind, informed = (rashomon.reconstruct(members, each, X, y) for each in ([], trees))
    for tree in trees:
        assert Counter(zip(tree.apply(informed["rows"]), y, strict=True)) == Counter(
            zip(tree.apply(X), y, strict=True)
        )
    assert informed["error"] == (informed["rows"] != X).mean() < blind["error"] / 2


@pytest.mark.parametrize("seed", range(5))
def test_the_stability_bound_holds(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((200, 4)) < 0.5, rng.random(200) < 0.3
    y ^= X[:, 0]
    other = y ^ (np.arange(200) < 10)
    members = tree_set(X, y, epsilon=0.11, additive=True)
    found = rashomon.stability(members, X, other, sample=len(members))
    assert found["largest_move"] <= found["total_variation"] + 1e-12 <= 0.05 + 1e-9
    assert found["least_regret"] <= found["regret_of_best"] <= 2 * found["total_variation"] + 1e-12
    assert rashomon.stability(members, X, y)["kept"] == 1
