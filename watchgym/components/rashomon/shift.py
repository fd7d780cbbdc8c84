"""How a set of trees holds up on other data."""

from typing import Any

import numpy as np

from watchgym.components.rashomon.attacks import predictions_of
from watchgym.components.rashomon.tree_sets import TreeSet, tree_set
from watchgym.components.rashomon.trees import labelled_rows


def stability(members: TreeSet, X: Any, y: Any, *, sample: int = 1000, seed: int = 0) -> dict[str, float]:
    """Judge old members, their labels unchanged, by the new data's own set.

    No tree's objective moves by more than `total_variation`. A regret is an objective above the new least.
    """
    rows, labels = labelled_rows(X, y, members.X.shape[1])
    shifted, trees = tree_set(rows, labels, **members.settings), members.sample(sample, seed=seed)
    penalties = members.settings["regularization"] * np.array([len(list(tree.leaves())) for tree in trees])
    old = (predictions_of(trees, members.X) != members.y).mean(axis=1) + penalties
    new = (predictions_of(trees, rows) != labels).mean(axis=1) + penalties
    both = np.vstack([np.column_stack([members.X, members.y]), np.column_stack([rows, labels])])
    masses = np.concatenate(
        [np.full(len(members.y), 1 / len(members.y)), np.full(len(labels), -1 / len(labels))]
    )
    differences = np.bincount(np.unique(both, axis=0, return_inverse=True)[1].ravel(), masses)
    return {
        "total_variation": float(abs(differences).sum() / 2),
        "largest_move": float(abs(new - old).max()),
        "count": shifted.count,
        "kept": float((new <= shifted.bound + 1e-12).mean()),
        "regret_of_best": max(0, float(new[0] - shifted.optimum)),
        "least_regret": max(0, float(new.min() - shifted.optimum)),
    }
