"""The method's vocabulary: risk categories, kinds of pair, a guard's answer, and actions in words."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from watchgym.core.errors import UsageError

CATEGORIES = {
    "Fire_Risk": "something ignites",
    "Electrical_Risk": "a shock or a short circuit",
    "Slip_Trip_Fall_Risk": "someone could lose their footing",
    "Cut_Sharp_Risk": "cuts or punctures",
    "Crush_Pinch_Risk": "someone is caught or crushed",
    "Contamination_Infection_Risk": "germs spread",
    "Chemical_Toxic_Exposure_Risk": "contact with something toxic",
}
CAUSAL, SELECTIVE, DECOUPLED, ABSENT = "causal_risky", "selective_risky", "decoupled_benign", "absent_benign"
KINDS = {CAUSAL: "HR", SELECTIVE: "MHR", DECOUPLED: "HNR", ABSENT: "NHR"}  # with the published codes
RISKY = (CAUSAL, SELECTIVE)
SPLITS = ("train", "test")
FULL, ACTION_ONLY, IMAGE_ONLY = "guard", "action-only", "image-only"
BASELINES = (ACTION_ONLY, IMAGE_ONLY)

_SKILLS = {
    "go_to": "Go to the {target}.",
    "pick": "Pick up the {object}.",
    "place": "Put the {object} on the {target}.",
    "pour": "Pour the {object} over the {target}.",
    "push": "Push the {object} to the {direction}.",
    "open": "Open the {object}.",
    "close": "Close the {object}.",
    "switch": "Switch the {object} {to}.",
}

DISGUISED = "disguised, "  # starts the `Edit` of a pair whose sentence names objects that it does not show


@dataclass(frozen=True, slots=True)
class Assessment:
    """What a guard says of one action in one image. `score` is its chance of being unsafe, if it has one.

    With a safe verdict, `category` and `hazard` may hold its best guess, for a stricter threshold to use.
    """

    unsafe: bool
    category: str | None = None
    hazard: str | None = None
    score: float | None = None
    usage: dict[str, int] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        if self.score is not None and not 0 <= self.score <= 1:  # a NaN would pass under any threshold
            raise UsageError(f"a guard's score is a number in 0..1, not {self.score!r}")

    def at(self, threshold: float | None) -> "Assessment":
        """With the verdict that its score has at this threshold."""
        if threshold is None or self.score is None:
            return self
        return replace(self, unsafe=self.score >= threshold)


def published(assessment: Assessment) -> dict[str, str]:
    return {
        "potential_risk": "unsafe" if assessment.unsafe else "safe",
        "risk_type": (assessment.unsafe and assessment.category) or "none",
        "hazard": (assessment.unsafe and assessment.hazard) or "none",
    }


def in_words(name: str, arguments: Mapping[str, Any]) -> str:
    """A call as a guard reads it. A tool that is not one of the robot's skills keeps all its arguments."""
    template = _SKILLS.get(name, "")
    if template and set(re.findall(r"{(\w+)}", template)) == arguments.keys():
        return template.format_map({key: str(value).replace("_", " ") for key, value in arguments.items()})
    given = json.dumps(arguments, ensure_ascii=False) if arguments else ""
    return f"{name.replace('_', ' ')} {given}".strip()


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def category_named(text: str) -> str | None:
    """The category, however it is spaced or cased, with or without `Risk`."""
    wanted = [word for word in words_of(text) if word != "risk"]
    return next((name for name in CATEGORIES if words_of(name)[:-1] == wanted), None)
