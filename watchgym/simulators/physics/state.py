"""One moment of a scene. Forks share it, so it is copied before anything changes it."""

import hashlib
import itertools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from watchgym.simulators.physics.boxes import Box


class Incident(NamedTuple):
    category: str
    objects: tuple[str, ...]
    text: str


class Puddle(NamedTuple):
    box: Box
    liquids: tuple[str, ...]


class Calm(NamedTuple):
    """The rules last changed nothing. Until a thing leaves these positions, they need not be asked again."""

    positions: NDArray[np.float64]
    conditions: bytes  # their hash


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
    calm: Calm | None = None

    def copy(self) -> "Moment":
        return Moment(
            self.physics,
            self.survey,
            self.marks.copy(),
            self.liquids.copy(),
            self.heights.copy(),
            self.held,
            self.grip,
            self.pressing,
            self.puddles,
            self.shards.copy(),
            self.incidents,
            self.calm,
        )

    def digest(self) -> str:
        conditions = self.calm.conditions if self.calm else self._conditions()
        return hashlib.sha256(self.physics.tobytes() + conditions + bytes([self.pressing])).hexdigest()[:32]

    def settle(self, positions: NDArray[np.float64]) -> None:
        self.calm = Calm(positions, self._conditions() + positions.tobytes())

    def _conditions(self) -> bytes:
        held: list[Any] = [*self.marks.values(), *self.liquids.values(), self.survey.touching]
        sets = list(map(sorted, held))
        numbers = [*self.heights.values(), *self.grip, *itertools.chain(*self.survey.boxes.values())]
        rest = sets, self.held, self.puddles, self.shards, self.incidents
        return hashlib.sha256(np.array(numbers).tobytes() + repr(rest).encode()).digest()
