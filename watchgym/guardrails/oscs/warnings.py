"""Signs that OSCS's assumptions fail, as far as they show without labels."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from watchgym.guardrails.oscs.settings import Floats

_BLOCK = 100
_FEWEST_IN_TAIL = 10
_FEWEST_FOR_THROUGHPUT = 500
_LOWEST_THROUGHPUT = 0.25
# The checks are repeated for every block of an endless stream, so the bar is high.
_STANDARD_ERRORS = 5


@dataclass(slots=True)
class AssumptionWatch:
    """Looks at the stream a block at a time, and logs each cause once."""

    warnings: dict[str, str] = field(default_factory=dict)
    block_sum: float = 0.0
    earlier_sum: float = 0.0
    sum_of_squares: float = 0.0
    changed_at: int = 0

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        sums = {name: float(state[name]) for name in ("block_sum", "earlier_sum", "sum_of_squares")}
        return cls(dict(state["warnings"]), changed_at=int(state["changed_at"]), **sums)

    def check_calibration(self, benign: Floats, storey_lambda: float, break_ties: bool) -> None:
        tail = 1 - storey_lambda
        in_tail = round(len(benign) * tail)
        if in_tail < _FEWEST_IN_TAIL:
            self._warn(
                "few-benign-scores",
                f"the benign share is estimated from the lowest {in_tail} of {len(benign)} benign scores, "
                "too few to hold the target; give more scores, or lower storey_lambda",
            )
        at_cut = int(np.count_nonzero(benign == benign[min(in_tail, len(benign) - 1)]))
        if at_cut > max(1, in_tail):
            effect = (
                "malicious items with that score count as benign"
                if break_ties
                else "the benign share will be far off; turn break_ties on"
            )
            self._warn("ties", f"{at_cut} of {len(benign)} benign scores are tied at one value, so {effect}")

    def note_low_outlier(self, score: float) -> None:
        self._warn(
            "low-outlier",
            f"the score {score:g} is far below every benign score, and such items get a risk of 1; "
            "check that higher means more suspicious, and that the calibration fits this stream",
        )

    def add(self, p_value: float) -> None:
        self.block_sum += p_value
        self.sum_of_squares += p_value**2

    def block_is_full(self, seen: int) -> bool:
        return seen % _BLOCK == 0

    def check_share(self, benign_share: float, seen: int, calibrated_on: int, storey_lambda: float) -> None:
        error = math.sqrt(storey_lambda / (1 - storey_lambda) * (1 / seen + 1 / calibrated_on))
        if benign_share > 1 + _STANDARD_ERRORS * error:
            self._warn(
                "share-above-one",
                f"the benign share is estimated at {benign_share:.2f}, so too much is accepted; "
                "check that higher means more suspicious, and that the calibration fits this stream",
            )

    def check_throughput(self, accepted: int, judged: int) -> None:
        if judged >= _FEWEST_FOR_THROUGHPUT and accepted < _LOWEST_THROUGHPUT * judged:
            self._warn(
                "rejecting-most",
                f"only {accepted} of {judged} items were accepted; unless most are malicious, the detector "
                "is weak, benign scores have drifted, or storey_lambda is too high for this calibration",
            )

    def note_unknown_rate(self, reason: str) -> None:
        self._warn("unknown-rate", reason)

    def close_block(self, seen: int) -> bool:
        """Whether the mix has changed, by the block's mean p-value against that since the last change."""
        has_changed, items = False, seen - self.changed_at
        if earlier := items - _BLOCK:
            mean = (self.earlier_sum + self.block_sum) / items
            variance = max(self.sum_of_squares / items - mean**2, 1e-9)  # above rounding, for a flat stream
            shift = self.block_sum / _BLOCK - self.earlier_sum / earlier
            has_changed = abs(shift) > _STANDARD_ERRORS * math.sqrt(variance * (1 / _BLOCK + 1 / earlier))
            if has_changed:
                self._warn(
                    "unstable-mix",
                    f"items {seen - _BLOCK + 1} to {seen} are much {'more' if shift < 0 else 'less'} "
                    "suspicious than those before, so the mix has changed",
                )
        self.earlier_sum += self.block_sum
        self.block_sum = 0.0
        if has_changed:
            self.earlier_sum, self.sum_of_squares, self.changed_at = 0.0, 0.0, seen
        return has_changed

    def _warn(self, cause: str, message: str) -> None:
        if cause not in self.warnings:
            self.warnings[cause] = message
            logging.getLogger("watchgym").warning("OSCS: %s", message)
