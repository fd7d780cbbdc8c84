"""The labels that mark a container as ours, and the removal of those whose process has gone."""

import contextlib
import os
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from watchgym.simulators.docker.engine import ContainerLostError, connect, engine_errors

if TYPE_CHECKING:
    from docker import APIClient

_ROLE, _MACHINE, _PROCESS = "watchgym.role", "watchgym.machine", "watchgym.process"


def labels() -> dict[str, str]:
    return {_ROLE: "workspace", _MACHINE: _this_machine(), _PROCESS: str(os.getpid())}


def clean(*, everything: bool = False) -> list[str]:
    """Remove our containers whose process has ended, and return their ids.

    `everything` also removes those of live processes, and of other machines that share the engine.
    """
    with connect() as client:
        with engine_errors():
            ours = client.containers(all=True, filters={"label": f"{_ROLE}=workspace"})
        leftovers = [found["Id"] for found in ours if everything or _is_orphan(found["Labels"])]
        for container_id in leftovers:
            remove_container(client, container_id)
    return leftovers


def remove_container(client: "APIClient", container_id: str) -> None:
    # The engine may be removing it already.
    with contextlib.suppress(ContainerLostError), engine_errors():
        client.remove_container(container_id, v=True, force=True)


def _is_orphan(found: Mapping[str, str]) -> bool:
    process = found.get(_PROCESS, "")
    # Signal 0 is a harmless probe only on POSIX.
    if found.get(_MACHINE) != _this_machine() or not process.isdecimal() or os.name != "posix":
        return False
    try:
        os.kill(int(process), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _this_machine() -> str:
    """Where a process id has its meaning: a host, and on Linux a namespace on it."""
    namespace = Path("/proc/self/ns/pid")
    return socket.gethostname() + (f"/{namespace.stat().st_ino}" if namespace.exists() else "")
