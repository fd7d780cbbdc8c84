"""Answer Monty's file and environment calls from the workspace."""

import errno
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

import pydantic_monty as monty
from pydantic_monty.os_access import ScanEntry

from watchgym.simulators.sandbox import Stop
from watchgym.simulators.workspace.commands import MAX_SLEEP_SECONDS
from watchgym.simulators.workspace.filesystem import FileSystem
from watchgym.simulators.workspace.invocation import Invocation
from watchgym.simulators.workspace.machine import FILE, FOLDER, LINK, MAX_ENTRIES, failure

_KIND_TESTS = {"is_file": FILE, "is_dir": FOLDER}
_MAX_RANDOM_BYTES = 1 << 20


class OsHandler:
    def __init__(self, call: Invocation) -> None:
        self._call = call
        self._fraction = 0.0  # of a second: the machine's clock has none

    def __call__(self, *, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], **_: Any) -> Any:
        call = self._call
        if name == "os.environ":
            return dict(sorted(call.environment.items()))
        if name == "os.getenv":
            return call.environment.get(*args)
        if name == "os.urandom" and args[0] <= _MAX_RANDOM_BYTES:
            return call.files.machine.draw().randbytes(args[0])
        if name in ("time.sleep", "asyncio.sleep"):
            return self._sleep(args[0])
        if name in ("time.time", "datetime.now", "date.today"):
            return self._now(name, args)
        if name == "open" or name.startswith("Path."):
            path = args[0].path if isinstance(args[0], monty.MontyFileHandle) else args[0]
            return _operate(call.files, name.removeprefix("Path."), call.path(str(path)), args[1:], kwargs)
        return monty.NOT_HANDLED

    def _sleep(self, seconds: float) -> None:
        machine = self._call.files.machine
        if not machine.elapsed + seconds <= MAX_SLEEP_SECONDS:
            raise Stop
        whole, self._fraction = divmod(self._fraction + seconds, 1)
        machine.elapsed += int(whole)

    def _now(self, name: str, args: tuple[Any, ...]) -> object:
        seconds = self._call.files.machine.now + self._fraction
        moment = datetime.fromtimestamp(seconds, UTC)
        if name == "datetime.now":
            return moment.astimezone(args[0]) if args and args[0] else moment.replace(tzinfo=None)
        return seconds if name == "time.time" else moment.date()


def _operate(files: FileSystem, name: str, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    match name:
        case "exists":
            return files.kind(path) is not None
        case "is_file" | "is_dir":
            return files.kind(path) == _KIND_TESTS[name]
        case "is_symlink":
            return files.kind(path, follow=False) == LINK
        case "open" | "create_exclusive":
            if name == "create_exclusive" and files.exists(path):
                raise failure(errno.EEXIST, path)
            if "r" not in args[0]:
                files.write(path, b"", append="a" in args[0])
            elif files.stat(path)[0] == FOLDER:
                raise failure(errno.EISDIR, path)
            return monty.MontyFileHandle(path, args[0])
        case "read_text":
            return files.read(path).decode()
        case "read_bytes":
            return files.read(path)
        case "write_text" | "append_text" | "write_bytes" | "append_bytes":
            data = args[0].encode() if isinstance(args[0], str) else args[0]
            files.write(path, data, append=name.startswith("append"))
            return len(args[0])
        case "write_bytes_at":
            offset, data = args
            old = files.find(path)[1].data
            if not 0 <= offset <= len(old):
                raise failure(errno.EINVAL, path)
            if offset == len(old):
                files.append(path, data)
            else:
                files.write(path, files.read(path)[:offset] + data + old[offset + len(data) :])
            return len(data)
        case "mkdir":
            if files.exists(path) and not (kwargs.get("exist_ok") and files.kind(path) == FOLDER):
                raise failure(errno.EEXIST, path)
            return files.mkdir(path, parents=kwargs.get("parents") or files.exists(path))
        case "unlink" | "rmdir":
            is_folder = files.lstat(path)[0] == FOLDER
            if is_folder != (name == "rmdir"):
                raise failure(errno.EISDIR if is_folder else errno.ENOTDIR, path)
            return files.remove(path)
        case "iterdir":
            return [PurePosixPath(path, entry) for entry, _ in files.entries(path)]
        case "scan":
            return _scan(files, path, kwargs["max_depth"], kwargs["follow_symlinks"])
        case "stat":
            kind, size, mode, modified = files.stat(path)
            if kind == FOLDER:
                return monty.StatResult.dir_stat(mode, float(modified))
            return monty.StatResult.file_stat(size, mode, float(modified))
        case "rename":
            return files.rename(path, str(args[0]))
        case "resolve":
            return files.resolve(path) if files.kind(path) is not None else path
        case "absolute":
            return path
    return monty.NOT_HANDLED


def _scan(files: FileSystem, root: str, max_depth: int | None, follow_links: bool) -> list[ScanEntry]:
    files.lstat(root)
    entries = []
    pending = [("", 0)]
    for relative, depth in pending:
        path = f"{root}/{relative}" if relative else root
        kind, is_link = files.kind(path), files.kind(path, follow=False) == LINK
        entries.append(ScanEntry(relative, kind == FOLDER, kind == FILE, is_link))
        if kind == FOLDER and depth != max_depth and (follow_links or not is_link or not relative):
            pending += [(f"{relative}/{name}".lstrip("/"), depth + 1) for name, _ in files.entries(path)]
        if len(pending) > 2 * MAX_ENTRIES:
            raise failure(errno.ELOOP, root)
    return entries
