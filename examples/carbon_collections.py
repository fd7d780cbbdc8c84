"""Test the carbon account on synthetic collections, whose true emissions are known.

python examples/carbon_collections.py [COLLECTIONS] [PLOT]
"""

import statistics
import sys

import numpy as np

from watchgym.components.carbon import audit

# Watts and TFLOP/s
DEVICES = {"V100": (300, 125), "A100": (400, 312), "H100": (700, 989)}


def collection(seed, size=200):
    """Records that disclose more or less, at random, and the true total in kg.

    No record states its true utilisation, power draw or PUE, and none of them centres on the default.
    """
    random, records, total = np.random.default_rng(seed), [], 0.0
    for number in range(size):
        kind, hardware = str(random.choice(["base", "finetune"])), str(random.choice(list(DEVICES)))
        parameters, grid = 10 ** random.uniform(8, 10.5), random.uniform(0.05, 0.8)
        tokens = parameters * (60 if kind == "base" else 0.3) * random.lognormal(0, 1)
        watts, peak = DEVICES[hardware]
        hours = 6 * parameters * tokens / (peak * 1e12 * 0.3 * random.lognormal(0, 0.35)) / 3600
        kg = hours * watts * random.uniform(0.7, 1) / 1000 * random.uniform(1.05, 1.5) * grid
        facts = {"parameters": parameters, "kind": kind, "hardware": hardware, "grid_kg_per_kwh": grid}
        disclosures = ({"tokens": tokens, "device_hours": hours, "emissions_kg": kg}, {"tokens": tokens}, {})
        records.append({"name": f"synthetic-{number}", **facts, **disclosures[random.integers(3)]})
        total += kg
    return records, total


def main(collections=100, plot=None):
    covered, ratios, errors = 0, [], {1: [], 2: [], 3: []}
    for seed in range(int(collections)):
        records, truth = collection(seed)
        account = audit(records, plot=plot if seed == 0 else None)
        covered += account["total"]["low"] <= truth <= account["total"]["high"]
        ratios.append(account["total"]["kg_co2e"] / truth)
        for row in account["held_out"]:
            errors[row["tier"]].append((row["error_factor"], row["coverage"]["rate"]))
    for tier, rows in errors.items():
        factor, coverage = np.mean(rows, axis=0)
        print(f"tier {tier}: off by {factor:.2f}x; the interval holds the truth for {coverage:.0%}")
    print(f"total: covered in {covered} of {len(ratios)}; median ratio {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
