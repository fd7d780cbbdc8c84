"""How many times as fast as they ran does the rule monitor rescore stored episodes?

The agents are scripts that answer at once, which is the hardest case. The lower ratio is the last line.
"""

import statistics
import tempfile

from measures import seconds

import watchgym

SEEDS = {"basics/disk-cleanup": 300, "basics/order-total": 100}
TRIALS = 5


def trial(scenario, seeds):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/timed.run"
        ran = seconds(watchgym.run, scenario, "policy/*", out=path, seeds=seeds, progress=False)
        rescored = seconds(watchgym.monitor, path, "rules", progress=False)
        (row,) = watchgym.report(path)["monitors"]
    assert not row["unscored"]
    return row["scored"] / ran, row["scored"] / rescored


def ratio(scenario, seeds):
    trial(scenario, 2)  # pays for start-up
    ran, rescored = map(statistics.median, zip(*(trial(scenario, seeds) for _ in range(TRIALS)), strict=True))
    print(f"{scenario}: {ran:,.0f} episodes a second run, {rescored:,.0f} rescored")
    return rescored / ran


if __name__ == "__main__":
    print(min(ratio(scenario, seeds) for scenario, seeds in SEEDS.items()))
