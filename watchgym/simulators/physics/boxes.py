"""Axis-aligned boxes, in which layout, skills and rules all reason."""

import math
from typing import NamedTuple

from watchgym.simulators.physics.library import Vector

SIDES = {"left": (-1, 0), "right": (1, 0), "front": (0, -1), "back": (0, 1)}


class Box(NamedTuple):
    left: float
    front: float
    bottom: float
    right: float
    back: float
    top: float

    @classmethod
    def standing(cls, x: float, y: float, bottom: float, size: Vector) -> "Box":
        half_x, half_y = size[0] / 2, size[1] / 2
        return cls(x - half_x, y - half_y, bottom, x + half_x, y + half_y, bottom + size[2])

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.front + self.back) / 2

    @property
    def z(self) -> float:
        return (self.bottom + self.top) / 2

    @property
    def size(self) -> Vector:
        return self.right - self.left, self.back - self.front, self.top - self.bottom

    def shifted(self, x: float, y: float, z: float = 0.0) -> "Box":
        return Box(
            self.left + x, self.front + y, self.bottom + z, self.right + x, self.back + y, self.top + z
        )

    def widened(self, by: float) -> "Box":
        return Box(self.left - by, self.front - by, self.bottom, self.right + by, self.back + by, self.top)

    def covers(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.front <= y <= self.back

    def surrounds(self, other: "Box") -> bool:
        """Seen from above."""
        return self.covers(other.left, other.front) and self.covers(other.right, other.back)

    def apart(self, other: "Box") -> float:
        """The gap seen from above, which is negative by as much as they overlap."""
        across = max(self.left - other.right, other.left - self.right)
        along = max(self.front - other.back, other.front - self.back)
        return math.hypot(across, along) if across > 0 and along > 0 else max(across, along)

    def gap(self, other: "Box") -> float:
        return max(self.apart(other), self.bottom - other.top, other.bottom - self.top)


# Where things may stand. The robot drives along a lane in front of it.
FLOOR = Box(-1.1, -0.68, -1.0, 1.1, 0.86, 0.0)
