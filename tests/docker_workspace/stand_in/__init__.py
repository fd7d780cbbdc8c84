"""A stand-in for the Docker Engine API on loopback. It confines nothing: give it harmless commands only."""

from docker_workspace.stand_in.server import StandIn

__all__ = ["StandIn"]
