"""The worker's line to its parent, which owns the files and runs the commands that Watchgym replaces."""

import os
import pickle
import sys
from typing import Any

TEMPORARY_PREFIX = "/.bashkit-"
_FILE = 0


def send(message: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(message))
    sys.stdout.buffer.flush()


def receive() -> Any:
    try:
        return pickle.load(sys.stdin.buffer)
    except EOFError:
        os._exit(0)


def ask(name: str, *arguments: object) -> Any:
    send((name, arguments))
    error_number, value = receive()
    if error_number:
        raise OSError(error_number, os.strerror(error_number))
    return value


class RemoteFiles:
    """The parent's file system, less the randomly named files through which `sed -i` and others write.

    Those stay here, and the parent sees one write to the real name.
    """

    def __init__(self) -> None:
        self.temporary: dict[str, bytes] = {}

    def perform(self, name: str, path: str, *arguments: Any) -> Any:
        if name == "write" and path.startswith(TEMPORARY_PREFIX, path.rfind("/")):
            self.temporary[path] = arguments[0]
        elif path not in self.temporary:
            return ask(name, path, *arguments)
        elif name == "lstat":
            return _FILE, len(self.temporary[path]), 0o644, 0
        elif name == "read":
            return self.temporary[path]
        elif name == "exists":
            return True
        elif name == "rename":
            ask("write", arguments[0], self.temporary[path])
            del self.temporary[path]
        elif name == "remove":
            del self.temporary[path]
        elif name != "chmod":
            return ask(name, path, *arguments)
        return None
