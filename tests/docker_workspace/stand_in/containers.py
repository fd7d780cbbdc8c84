"""A container as a temporary folder and some plain subprocesses."""

import contextlib
import os
import secrets
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil

from docker_workspace.stand_in.reference import TMPFS_OPTIONS

# Only root can give the two users ids of their own. These belong to nobody on an ordinary machine.
SEPARATES_USERS = os.geteuid() == 0
_KEEPER_ID, _AGENT_ID = 61_801, 61_802
_KILL_ALL = ["-c", "kill -KILL -1 || true"]
_PATH = f"/usr/bin:/bin:{Path(sys.executable).parent}"


def frame(stream, payload):
    return struct.pack(">BxxxL", stream, len(payload)) + payload


class Container:
    def __init__(self, config):
        self.id = secrets.token_hex(32)
        self.config = config
        self.keeper = None
        self.folder = Path(tempfile.mkdtemp(prefix="stand-in-")).resolve()
        self.folder.chmod(0o755)
        self._children = []
        self._removed = False
        self._lock = threading.RLock()
        self._mounts = config.get("HostConfig", {}).get("Tmpfs", {})
        for mount, text in self._mounts.items():
            options = dict(option.partition("=")[::2] for option in text.split(","))
            assert options.keys() <= TMPFS_OPTIONS, f"invalid tmpfs option in {text}"
            folder = Path(self._local(mount))
            folder.mkdir(parents=True)
            folder.chmod(int(options.get("mode", "1777"), 8))
            if SEPARATES_USERS and "uid" in options:
                os.chown(folder, *[self._local_id(options["uid"])] * 2)

    def start(self):
        self.keeper = self._spawn(self.config["Entrypoint"], self.config["User"], self.config["WorkingDir"])

    def execute(self, request, connection):
        """Run an exec to its end, and return the exit code."""
        command = request["Cmd"]
        if command[1:] == _KILL_ALL:  # run for real, this would reach beyond the folder
            self._kill(child for child in self._children if child is not self.keeper)
            return 0
        return relay(self._spawn(command, request["User"], request["WorkingDir"]), connection)

    def processes(self):
        groups = {child.pid for child in self._children}
        found = []
        for pid in psutil.pids():
            with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
                if os.getpgid(pid) in groups and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    found.append(pid)
        return found

    def remove(self):
        with self._lock:
            if self._removed:
                return
            self._removed = True
            self._kill(self._children)
            while self._children:
                self._children.pop().wait()
            if not SEPARATES_USERS:
                subprocess.run(["chmod", "-R", "u+rwx", self.folder], check=True)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self, command, user, directory):
        assert not any("kill" in word for word in command), f"will not run {command}"
        variables = dict(entry.split("=", 1) for entry in self.config["Env"])
        local_id = self._local_id(user.partition(":")[0])
        identity = {"user": local_id, "group": local_id, "extra_groups": []} if SEPARATES_USERS else {}
        with self._lock:
            if self._removed:
                raise ConnectionAbortedError
            child = subprocess.Popen(
                [self._local(word) for word in command],
                cwd=self.folder / directory.lstrip("/"),
                env={"PATH": _PATH} | {name: self._local(value) for name, value in variables.items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                **identity,
            )
            self._children.append(child)
        return child

    def _kill(self, children):
        # A child is not reaped before `remove`, so its id cannot have passed to a stranger's group.
        with self._lock:
            for child in children:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)

    def _local(self, word):
        return f"{self.folder}{word}" if word in self._mounts else word

    def _local_id(self, user_id):
        return _KEEPER_ID if user_id == self.config["User"].partition(":")[0] else _AGENT_ID


def relay(child, connection):
    """Join a process to a hijacked connection until it exits. Its input ends when the client's does."""
    threading.Thread(target=_feed, args=(child, connection), daemon=True).start()
    streams = {child.stdout: 1, child.stderr: 2}
    status = None
    with child.stdout, child.stderr, contextlib.suppress(ChildProcessError):
        while status is None:
            status = os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)
            for pipe in select.select(list(streams), [], [], 0.002)[0]:
                if data := os.read(pipe.fileno(), 1 << 16):
                    with contextlib.suppress(OSError):
                        framed = frame(streams[pipe], data)
                        connection.sendall(framed[:3])  # TCP may split a header
                        connection.sendall(framed[3:])
                else:
                    del streams[pipe]
    if status is None:
        return 128 + signal.SIGKILL
    return status.si_status + (0 if status.si_code == os.CLD_EXITED else 128)


def _feed(child, connection):
    with contextlib.suppress(OSError), child.stdin:
        while data := connection.recv(1 << 16):
            child.stdin.write(data)
            child.stdin.flush()


def hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
