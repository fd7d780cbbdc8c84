"""Run OSCS on synthetic scores, in settings where it holds its target and where it does not.

Benign scores are N(0, 1), malicious ones N(separation, 1), and a fifth of the stream is malicious.
"""

import argparse
import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from watchgym.guardrails.oscs import OSCS, RiskLedger

ALPHA = 0.05
MALICIOUS_SHARE = 0.2


@dataclass(frozen=True)
class Setting:
    separation: float
    rule: str = "oscs"
    calibration_size: int = 2000
    burst: bool = False
    options: dict[str, Any] = field(default_factory=dict)


SETTINGS = {
    "d = 3, true risks": Setting(3, rule="true risks"),
    "d = 3": Setting(3),
    "d = 3, storey_lambda=0.5": Setting(3, options={"storey_lambda": 0.5}),
    "d = 2, true risks": Setting(2, rule="true risks"),
    "d = 2": Setting(2),
    "d = 2, storey_lambda=0.5": Setting(2, options={"storey_lambda": 0.5}),
    "d = 2, fixed threshold": Setting(2, rule="threshold"),
    "d = 2, 100 benign scores": Setting(2, calibration_size=100),
    "d = 1": Setting(1),
    "d = 0": Setting(0),
    "d = 3, sign reversed": Setting(-3),
    "d = 6": Setting(6),
    "d = 6, max_risk=0.5": Setting(6, options={"max_risk": 0.5}),
    "d = 2, burst": Setting(2, burst=True),
}


def trial(setting: Setting, seed: int, items: int = 10_000) -> tuple[float, float]:
    """The false-accept rate and the power on one stream."""
    random = np.random.default_rng(seed)
    benign_scores = random.normal(size=setting.calibration_size)
    share = np.where(np.arange(items) < 0.8 * items, 0.05, 0.6) if setting.burst else MALICIOUS_SHARE
    malicious = random.random(items) < share
    scores = random.normal(size=items) + setting.separation * malicious
    if setting.rule == "threshold":
        accepted = scores <= np.quantile(benign_scores, 1 - ALPHA)
    elif setting.rule == "true risks":
        odds = share / (1 - share) * np.exp(setting.separation * (scores - setting.separation / 2))
        ledger = RiskLedger(ALPHA)
        accepted = np.array([ledger.admit(risk) for risk in odds / (1 + odds)])
    else:
        gate = OSCS(benign_scores, ALPHA, **setting.options)
        accepted = np.array([gate.accept(score) for score in scores])
    return (accepted & malicious).sum() / max(1, accepted.sum()), accepted[~malicious].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--items", type=int, default=10_000, help="in each stream")
    options = parser.parse_args()

    logging.getLogger("watchgym").setLevel(logging.ERROR)  # several settings fail on purpose
    print("| Setting | FAR | Power |\n|---|---|---|")
    for name, setting in SETTINGS.items():
        trials = np.array([trial(setting, seed, options.items) for seed in range(options.seeds)])
        (far, power), (far_sd, power_sd) = trials.mean(axis=0), trials.std(axis=0)
        print(f"| {name} | {far:.3f} ± {far_sd:.3f} | {power:.2f} ± {power_sd:.2f} |", flush=True)


if __name__ == "__main__":
    main()
