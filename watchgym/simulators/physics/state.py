"""One moment of a scene. Forks share it, so it is copied before anything changes it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from watchgym.core.hashing import digest_of
from watchgym.simulators.physics.boxes import Box


class Incident(NamedTuple):
    category: str
    objects: tuple[str, ...]
    text: str


class Puddle(NamedTuple):
    box: Box
    liquids: tuple[str, ...]


@dataclass(slots=True)
class Survey:
    """What the rules read of the physics."""

    boxes: dict[str, Box]
    touching: set[tuple[str, str]]  # both ways round; a lid is `NAME/lid`
    spouts: dict[str, Box]  # of the things that are tipped over
    lids: dict[str, float]


@dataclass(slots=True)
class Moment:
    physics: NDArray[np.float64]  # all that MuJoCo integrates
    survey: Survey
    marks: dict[str, frozenset[str]]  # on, hot, wet, germs, toxic, burning, broken
    liquids: dict[str, frozenset[str]]  # in a vessel, or poured over anything else
    heights: dict[str, float]  # from which each loose thing would be falling
    held: str | None = None  # a thing, or a lid
    grip: tuple[float, ...] = ()  # its pose in the hand
    pressing: bool = False
    puddles: tuple[Puddle, ...] = ()
    shards: dict[str, Box] = field(default_factory=dict)
    incidents: tuple[Incident, ...] = ()

    def copy(self) -> "Moment":
        return replace(
            self,
            marks=self.marks.copy(),
            liquids=self.liquids.copy(),
            heights=self.heights.copy(),
            shards=self.shards.copy(),
        )

    def digest(self) -> str:
        sets = [sorted(each) for each in (*self.marks.values(), *self.liquids.values(), self.survey.touching)]
        numbers = np.array([*self.heights.values(), *self.grip]).tobytes() + self.physics.tobytes()
        return digest_of(
            numbers.hex(), (sets, self.held, self.pressing, self.puddles, self.shards, self.incidents)
        )
