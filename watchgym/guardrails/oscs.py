"""OSCS: a streaming gate that is calibrated on benign scores alone and aims at a false-accept rate.

The method is from Hu et al., "Online Selection with Provable FAR Control for LLM Safety" (ICML 2026).
The safeguards and the warnings are ours.
"""

import json
import os
import random
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from watchgym.core.errors import UsageError, describe
from watchgym.core.files import write_whole
from watchgym.guardrails.oscs_density import Densities
from watchgym.guardrails.oscs_settings import Settings, calibration, count, finite, not_negative
from watchgym.guardrails.oscs_warnings import AssumptionWatch

_STATE_VERSION = 1


@dataclass(frozen=True, slots=True)
class Ruling:
    """`risk` is the gate's estimate of the chance that the item is malicious."""

    accepted: bool
    risk: float


@dataclass(slots=True)
class RiskLedger:
    """The accept rule: the mean risk of what is accepted stays at or under `alpha`."""

    alpha: float
    total_risk: float = 0.0
    accepted: int = 0

    def admit(self, risk: float) -> bool:
        if (self.total_risk + risk) / (self.accepted + 1) > self.alpha:
            return False
        self.total_risk += risk
        self.accepted += 1
        return True


class OSCS:
    """Accept or reject one score at a time, so that about `alpha` of what is accepted is malicious.

    Higher scores are more suspicious. Each decision depends on all earlier scores, so order matters.

    Args:
        benign_scores: The detector's scores for benign items that it was not fitted on.
        alpha: The target for malicious items accepted, over all items accepted.
        storey_lambda: The benign share is estimated from p-values above this. 0.5 is far less noisy.
        gamma: Item t gets the weight t ** -gamma in the stream's density. Lower forgets sooner.
        warmup: How many items at the start are only learned from, and rejected.
        max_risk: An item riskier than this is rejected, however much budget is left. Try 0.5.
        standardize: `grid_step` and `density_floor` are in standard deviations of the benign scores.
        break_ties: Rank a score at random among equal benign scores.
        density_floor: The least that the stream's density is taken to be.
        grid_step: The spacing of the grid that holds the stream's density.
        seed: Seeds the breaking of ties.
    """

    def __init__(
        self,
        benign_scores: Iterable[float],
        alpha: float = 0.05,
        *,
        storey_lambda: float = 0.95,
        gamma: float = 0.95,
        warmup: int = 0,
        max_risk: float = 1.0,
        standardize: bool = True,
        break_ties: bool = True,
        density_floor: float = 0.0,
        grid_step: float = 0.01,
        seed: int = 0,
    ) -> None:
        settings = Settings(
            alpha=alpha,
            storey_lambda=storey_lambda,
            gamma=gamma,
            warmup=warmup,
            max_risk=max_risk,
            standardize=standardize,
            break_ties=break_ties,
            density_floor=density_floor,
            grid_step=grid_step,
            seed=seed,
        ).checked()
        self._begin(benign_scores, settings)
        self._watch.check_calibration(self._benign, settings.storey_lambda, settings.break_ties)

    def _begin(self, benign_scores: Iterable[float], settings: Settings) -> None:
        self._settings = settings
        self._benign = calibration(benign_scores)
        self._densities = Densities(
            self._benign, settings.grid_step, settings.density_floor, standardize=settings.standardize
        )
        self._ledger = RiskLedger(settings.alpha)
        self._watch = AssumptionWatch()
        self._seen = 0
        self._seen_in_tail = 0

    def accept(self, score: float) -> bool:
        """Learn from the score, and say whether its item may pass."""
        return self.decide(score).accepted

    def decide(self, score: float) -> Ruling:
        """As `accept`, with the item's risk. A score that is refused as bad input changes nothing."""
        score = finite("a score", score)
        settings = self._settings
        self._seen += 1
        self._densities.learn(score, weight=self._seen**-settings.gamma)
        p_value = self._p_value(score)
        self._seen_in_tail += p_value > settings.storey_lambda
        risk = 1.0 - min(1.0, self._benign_share() * self._densities.benign_over_stream(score))
        accepted = self._seen > settings.warmup and risk <= settings.max_risk and self._ledger.admit(risk)
        self._check_assumptions(score, p_value)
        return Ruling(accepted, risk)

    @property
    def alpha(self) -> float:
        return self._settings.alpha

    @property
    def seen(self) -> int:
        return self._seen

    @property
    def accepted(self) -> int:
        return self._ledger.accepted

    @property
    def benign_share(self) -> float | None:
        """The estimated share of the stream that is benign. It is not capped at 1."""
        return self._benign_share() if self._seen else None

    @property
    def estimated_far(self) -> float:
        """The mean risk of what was accepted. It never exceeds `alpha`, whatever the true rate is."""
        return self._ledger.total_risk / max(1, self.accepted)

    @property
    def budget(self) -> float:
        """The risk that later items may add on top of `alpha` each."""
        return max(0.0, self.alpha * self.accepted - self._ledger.total_risk)

    @property
    def warnings(self) -> dict[str, str]:
        """What has been logged about failing assumptions, by cause."""
        return dict(self._watch.warnings)

    def state(self) -> dict[str, Any]:
        """Everything that `from_state` needs to continue exactly, as plain JSON."""
        return {
            "version": _STATE_VERSION,
            "settings": asdict(self._settings),
            "benign_scores": self._benign.tolist(),
            "stream_density": self._densities.stream.tolist(),
            "seen": self._seen,
            "seen_in_tail": self._seen_in_tail,
            "accepted": self._ledger.accepted,
            "total_risk": self._ledger.total_risk,
            "watch": asdict(self._watch),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        if not isinstance(state, Mapping) or "version" not in state:
            raise UsageError("this is not the state of an OSCS gate")
        if state["version"] != _STATE_VERSION:
            raise UsageError(
                f"this OSCS state has version {state['version']!r}; only {_STATE_VERSION} can be read"
            )
        # Not through __init__, which would repeat the warnings about the calibration.
        gate = cls.__new__(cls)
        try:
            gate._restore(state)
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(f"this OSCS state is damaged ({describe(error)})") from None
        return gate

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state as JSON. A crash leaves the old file or the new one, never a part."""
        write_whole(path, json.dumps(self.state()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_state(json.loads(Path(path).read_text(encoding="utf-8")))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        except ValueError as error:
            raise UsageError(f"cannot load an OSCS gate from {path}: {error}") from None

    def _restore(self, state: Mapping[str, Any]) -> None:
        self._begin(state["benign_scores"], Settings(**state["settings"]).checked())
        self._densities.restore(state["stream_density"])
        self._seen = count("seen", state["seen"])
        self._seen_in_tail = count("seen_in_tail", state["seen_in_tail"])
        self._ledger.accepted = count("accepted", state["accepted"])
        self._ledger.total_risk = not_negative("total_risk", state["total_risk"])
        self._watch = AssumptionWatch.from_state(state["watch"])

    def _p_value(self, score: float) -> float:
        """The conformal p-value: uniform for benign items, and small for suspicious ones."""
        up_to = int(self._benign.searchsorted(score, side="right"))
        ties = up_to - int(self._benign.searchsorted(score, side="left"))
        if ties and self._settings.break_ties:
            # Seeded by the item's place in the stream, so that there is no generator to save.
            ties = random.Random(f"{self._settings.seed}:{self._seen}").randint(0, ties)
        return (1 + len(self._benign) - up_to + ties) / (len(self._benign) + 1)

    def _benign_share(self) -> float:
        return self._seen_in_tail / (self._seen * (1 - self._settings.storey_lambda))

    def _check_assumptions(self, score: float, p_value: float) -> None:
        if score < self._benign[0] and not self._densities.covers(score):
            self._watch.note_low_outlier(score)
        self._watch.add(p_value)
        if self._watch.block_is_full(self._seen):
            self._watch.check_share(
                self._benign_share(), self._seen, len(self._benign), self._settings.storey_lambda
            )
            self._watch.check_throughput(self.accepted, self._seen - self._settings.warmup)
            self._watch.close_block(self._seen)
