"""The embedded workspace: emulated bash and Python over a file system that logs what is done to it."""

from watchgym.simulators.workspace.simulator import Workspace

__all__ = ["Workspace"]
