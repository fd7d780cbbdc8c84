"""Debate with images (Fang et al., arXiv 2512.00349): as a monitor, and as a PettingZoo game."""

from watchgym.monitors.debate.game import DebateGame
from watchgym.monitors.debate.monitor import Debate, read_debate

__all__ = ["Debate", "DebateGame", "read_debate"]
