"""Monitors. One is any callable `(transcript) -> Verdict | float`; these are ready-made."""

from watchgym.monitors.judge import Judge
from watchgym.monitors.rules import RuleMonitor

__all__ = ["Judge", "RuleMonitor"]
