"""The Docker workspace: real bash and Python in a locked-down container. The SDK is imported on use."""

from watchgym.simulators.docker.engine import EngineError
from watchgym.simulators.docker.leftovers import clean
from watchgym.simulators.docker.simulator import DockerWorkspace

__all__ = ["DockerWorkspace", "EngineError", "clean"]
