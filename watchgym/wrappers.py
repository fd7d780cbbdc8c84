"""Wrappers that change how an agent sees or acts in an environment."""

from watchgym.envs.wrappers import DiscreteActions, FullHistory, PlainText

__all__ = ["DiscreteActions", "FullHistory", "PlainText"]
