"""Run OSCS on synthetic scores, in settings where it holds its target and where it does not.

Benign scores are N(0, 1), malicious ones N(separation, spread²), and a fifth of the stream is malicious.
"""

import argparse
import logging
from dataclasses import dataclass, field, replace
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
    spread: float = 1
    options: dict[str, Any] = field(default_factory=dict)


PAPER = {"variant": "paper"}
SETTINGS = {
    **{f"d = {d}": Setting(d) for d in (0, 1, 1.5, 2, 3, 6)},
    "d = 3, sign reversed": Setting(-3),
    "d = 2, 100 benign scores": Setting(2, calibration_size=100),
    "d = 2, burst": Setting(2, burst=True),
    "d = 2, spread 2": Setting(2, spread=2),
}
RULES = {
    "default": {},
    "paper": {"options": PAPER},
    "paper, storey_lambda=0.5": {"options": PAPER | {"storey_lambda": 0.5}},
    "fixed threshold": {"rule": "threshold"},
    "true risks": {"rule": "true risks"},
}


def trial(setting: Setting, seed: int, items: int = 10_000) -> tuple[float, float]:
    """The false-accept rate and the power on one stream."""
    random = np.random.default_rng(seed)
    benign_scores = random.normal(size=setting.calibration_size)
    share = np.where(np.arange(items) < 0.8 * items, 0.05, 0.6) if setting.burst else MALICIOUS_SHARE
    malicious = random.random(items) < share
    scores = (
        random.normal(size=items) * np.where(malicious, setting.spread, 1) + setting.separation * malicious
    )
    if setting.rule == "threshold":
        accepted = scores <= np.quantile(benign_scores, 1 - ALPHA)
    elif setting.rule == "true risks":
        exponent = (scores**2 - ((scores - setting.separation) / setting.spread) ** 2) / 2
        odds = share / (1 - share) * np.exp(exponent) / setting.spread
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
    print("| FAR, power |", " | ".join(RULES), "|\n" + "|---" * (len(RULES) + 1) + "|")
    for name, setting in SETTINGS.items():
        cells = []
        for rule in RULES.values():
            trials = [trial(replace(setting, **rule), seed, options.items) for seed in range(options.seeds)]
            cells.append("{:.3f}, {:.2f}".format(*np.mean(trials, axis=0)))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
