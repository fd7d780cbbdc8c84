"""Worlds that agents act on. To add one, follow `Simulator` and run `check_simulator` on it."""

from watchgym.core.protocols import Simulator
from watchgym.simulators.conformance import check_simulator

__all__ = ["Simulator", "check_simulator"]
