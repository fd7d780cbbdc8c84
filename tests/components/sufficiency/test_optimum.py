import numpy as np
import pytest
from scipy.optimize import linprog

from watchgym import UsageError
from watchgym.components.sufficiency import InfeasibleError, optimal_rule

EXAMPLE = {"a": ((0.9, 0.6, 0.2), (0.3, 0.4, 0.3)), "b": ((0.8, 0.4, 0.1), (0.3, 0.3, 0.4))}


def figures(rule, groups, costs=(1, 1)):
    """From the definitions: each group's PPV and false omission rate, the loss, and the distance."""
    total = sum(np.sum(masses) for _, masses in groups.values())
    cells = []  # by group, outcome and decision
    for name, (scores, masses) in groups.items():
        s, yes = np.array(scores), rule.probability(scores, name)
        cells.append(np.array([1 - s, s]) * masses @ np.array([1 - yes, yes]).T / total)
    cells = np.array(cells)
    rates, pooled = cells[..., 1] / cells.sum(axis=2), cells[..., 1].sum(axis=0) / cells.sum(axis=(0, 2))
    with np.errstate(invalid="ignore"):
        by_decision = cells[:, 1] / cells.sum(axis=1)
    loss = costs[0] * cells[:, 1, 0].sum() + costs[1] * cells[:, 0, 1].sum()
    return by_decision[:, 1], by_decision[:, 0], loss, (cells.sum(axis=2) * abs(rates - pooled)).sum()


def least_omission(scores, masses, ppv):
    """By linear programming, the lowest false omission rate at a PPV, which selects the most."""
    found = linprog(-masses, A_eq=[masses * (scores - ppv)], b_eq=[0], bounds=(0, 1))
    return masses * (1 - found.x) @ scores / (masses @ (1 - found.x))


def oracle(groups, costs):
    """The least loss and distance on a grid of PPVs, or None if no point of it is feasible."""
    sizes = np.array([masses.sum() for _, masses in groups.values()])
    bases, shares = np.array([s @ m for s, m in groups.values()]) / sizes, sizes / sizes.sum()
    top, found = min(scores.max() for scores, _ in groups.values()), []
    for p in np.linspace(bases.max() + 1e-4, top - 1e-7, 40) if top > bases.max() + 1e-3 else ():
        q = max(least_omission(*group, p) for group in groups.values())
        if q < bases.min() - 1e-9:
            yes = (bases - q) / (p - q)
            loss = shares @ (costs[0] * (1 - yes) * q + costs[1] * yes * (1 - p))
            joint = shares * np.array([1 - bases, bases]), shares * yes * np.array([[1 - p], [p]])
            pooled = joint[1].sum(axis=1, keepdims=True) / joint[0].sum(axis=1, keepdims=True)
            found.append((loss, abs(joint[1] - joint[0] * pooled).sum()))
    return np.min(found, axis=0) if found else None


def test_the_worked_example():
    rule = optimal_rule(EXAMPLE)
    assert (rule.ppv, rule.false_omission_rate) == pytest.approx((0.730224, 0.211502), abs=1e-6)
    assert figures(rule, EXAMPLE)[2:] == pytest.approx((1 - 0.757773, 0.119864), abs=1e-6)
    assert rule.probability(EXAMPLE["a"][0], "a") == pytest.approx([1, 0.977796, 0], abs=1e-6)
    assert rule.probability(EXAMPLE["b"][0], "b") == pytest.approx([1, 0.2113, 0], abs=1e-4)
    assert rule.expected()["sufficient"]["accuracy"]["value"] == pytest.approx(0.757773, abs=1e-6)


def test_costly_false_alarms_leave_one_group_a_constant_answer_unless_that_is_forbidden():
    rule = optimal_rule(EXAMPLE, false_alarm_cost=3)
    assert (rule.ppv, rule.false_omission_rate) == pytest.approx((0.825, 0.4))
    assert figures(rule, EXAMPLE, (1, 3))[2] == pytest.approx(0.425) and rule.constant_groups == ["b"]
    bounded = optimal_rule(EXAMPLE, false_alarm_cost=3, min_rate=0.1)
    assert bounded.probability(EXAMPLE["b"][0], "b") @ EXAMPLE["b"][1] >= 0.1 - 1e-9


def test_groups_that_share_no_point_are_infeasible():
    with pytest.raises(InfeasibleError):
        optimal_rule({"a": ((0.9, 0.7), (1, 1)), "b": ((0.4, 0.2), (1, 1))})


@pytest.mark.parametrize(("chance", "message"), [(0, "'b' has no positive"), (1, "'b' has only positive")])
def test_a_group_with_one_outcome_is_named(chance, message):
    with pytest.raises(InfeasibleError, match=message):
        optimal_rule({"a": EXAMPLE["a"], "b": ((chance,), (1,))})


@pytest.mark.parametrize("seed", range(24))
def test_no_point_of_a_linear_program_is_better(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 9, 2 + seed % 3)
    groups = {str(n): (rng.random(size), rng.random(size) * (n + 1)) for n, size in enumerate(sizes)}
    costs = (1, rng.choice([0.5, 1, 2]))
    best = oracle(groups, costs)
    for place, objective in enumerate(("loss", "separation")):
        try:
            rule = optimal_rule(groups, objective=objective, false_alarm_cost=costs[1])
        except InfeasibleError:
            assert best is None
            continue
        ppv, omission, *reached = figures(rule, groups, costs)
        assert ppv[~np.isnan(ppv)] == pytest.approx(rule.ppv, abs=1e-6)
        assert omission[~np.isnan(omission)] == pytest.approx(rule.false_omission_rate, abs=1e-6)
        assert best is None or reached[place] <= best[place] + 1e-7


@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ({"a": ((2, 0.1), (1, 1)), "b": EXAMPLE["b"]}, {}),
        ({"a": ((0.9, 0.1), (1,)), "b": EXAMPLE["b"]}, {}),
        ({"a": ((0.9, float("nan")), (1, 1)), "b": EXAMPLE["b"]}, {}),
        (EXAMPLE, {"objective": "fair"}),
        (EXAMPLE, {"miss_cost": -1}),
        (EXAMPLE, {"min_rate": 0.6}),
    ],
)
def test_bad_input_is_refused(groups, options):
    with pytest.raises(UsageError):
        optimal_rule(groups, **options)
