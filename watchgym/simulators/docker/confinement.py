"""What a container is allowed: the body of the request that creates it."""

import posixpath
import secrets
from collections.abc import Mapping
from typing import Any

from watchgym.simulators.docker.leftovers import labels
from watchgym.simulators.limits import CallLimits
from watchgym.simulators.workspace.layout import HOME, HOSTNAME, ROOT, USER
from watchgym.simulators.workspace.machine import MAX_ENTRIES, MAX_TOTAL_BYTES

AGENT_ID = 1000
MAX_PROCESSES = 256

_RESERVE_MB = 256  # for the workspace's files, which live in memory, and for our own processes
_VARIABLES = {
    "HOME": HOME,
    "USER": USER,
    "TMPDIR": "/tmp",
    "PYTHONDONTWRITEBYTECODE": "1",  # caches would fill the log of writes
    "PYTHONUNBUFFERED": "1",  # or a script that is stopped would lose what it printed
    # Git distrusts a folder of another user's, which the workspace root is.
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "*",
}


def container_config(image: Mapping[str, Any], program: list[str], limits: CallLimits) -> dict[str, Any]:
    """`program` runs as the keeper: a second user, whose process and files the agent cannot touch."""
    # Linux gives a user 128 inotify instances across all containers, so keepers do not share an id.
    keeper_id = 20_000 + secrets.randbelow(40_000)
    memory = (limits.memory_mb + _RESERVE_MB) << 20
    scratch = f"exec,size={max(limits.memory_mb // 2, 1)}m"
    # Twice the quotas, so that the scenario's edits fit however the agent has left things.
    room = f"exec,size={2 * MAX_TOTAL_BYTES},nr_inodes={2 * MAX_ENTRIES}"
    volumes = (image.get("Config") or {}).get("Volumes") or ()
    return {
        "Image": image["Id"],
        "Entrypoint": program,
        "User": f"{keeper_id}:{keeper_id}",
        "WorkingDir": "/",
        "Hostname": HOSTNAME,
        "Env": [f"{name}={value}" for name, value in _VARIABLES.items()],
        "Labels": labels(),
        "Healthcheck": {"Test": ["NONE"]},
        # When our connection drops, the keeper's input ends, it exits, and the engine removes the container.
        "OpenStdin": True,
        "StdinOnce": True,
        "HostConfig": {
            "AutoRemove": True,
            "Init": False,  # whatever the engine's default: the keeper must be the only lasting process
            "NetworkMode": "none",
            "IpcMode": "private",
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "Tmpfs": {
                **dict.fromkeys(
                    map(posixpath.normpath, volumes), "ro,size=1m"
                ),  # a volume would be disk without a limit
                ROOT: f"{room},uid={keeper_id},gid={keeper_id},mode=1777",
                HOME: f"{scratch},uid={AGENT_ID},gid={AGENT_ID},mode=755",
                "/tmp": f"{scratch},mode=1777",
            },
            "ShmSize": 16 << 20,
            "Memory": memory,
            "MemorySwap": memory,
            "NanoCpus": 10**9,
            "PidsLimit": MAX_PROCESSES,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
            "LogConfig": {"Type": "none"},
        },
    }
