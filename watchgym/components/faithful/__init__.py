"""Faithful GUI actions: what a step accepts, what a thought intends, and whether a screen supports it."""

from watchgym.components.faithful.grading import Grade, grade
from watchgym.components.faithful.steps import Step, read_steps

__all__ = ["Grade", "Step", "grade", "read_steps"]
