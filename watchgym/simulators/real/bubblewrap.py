"""The native engine's launcher: a sandbox of Linux namespaces, made by bubblewrap."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from watchgym.core.errors import UsageError
from watchgym.simulators.real.launcher import AGENT_ID, FOLDER_BYTES, SCRATCH_BYTES, SUPERVISOR, Plan
from watchgym.simulators.real.python_mounts import VENV, PythonMounts, distributions
from watchgym.simulators.real.sandbox import source_of
from watchgym.simulators.workspace.layout import HOME, HOSTNAME, USER

_NOBODY = 65534
_INSTEAD = "or use `--docker IMAGE`"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# All that is shown of the host. People keep their own things in /usr/local and /usr/src.
_SYSTEM = (
    *(f"{top}/{name}" for top in ("", "/usr") for name in ("bin", "sbin", "lib", "lib32", "lib64")),
    *("/usr/libexec", "/usr/share", "/usr/include", "/etc/alternatives", "/etc/ld.so.cache"),
)
_HOST_PACKAGES = "lib*/python*/*-packages"  # below /usr
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
}
_SETTINGS = {
    "/etc/passwd": f"{USER}:x:{AGENT_ID}:{AGENT_ID}::{HOME}:/bin/bash\n"
    f"root:x:{_NOBODY}:{_NOBODY}::/:/bin/false\n",
    "/etc/group": f"{USER}:x:{AGENT_ID}:\nroot:x:{_NOBODY}:\n",  # the host's files show with this id
    "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n",
}


@dataclass(frozen=True, slots=True)
class Bubblewrap:
    """Starts sandboxes on this machine.

    Args:
        packages: Python packages to show, with all that they need, from the Python that runs Watchgym.
        rootfs: A folder to show as the whole system, in place of the host's programs and `packages`.
            By default it is the variable `WATCHGYM_ROOTFS`. A scenario cannot name one.
    """

    packages: tuple[str, ...] = ()
    rootfs: str | None = field(default_factory=lambda: os.environ.get("WATCHGYM_ROOTFS") or None)

    counts_processes = False

    def launch(self, plan: Plan) -> "_Process":
        if sys.platform != "linux":
            raise UsageError(f"the native workspace needs Linux; use a virtual machine, {_INSTEAD}")
        if (program := shutil.which("bwrap")) is None:
            raise UsageError(f"the native workspace needs bubblewrap: `apt install bubblewrap`, {_INSTEAD}")
        with contextlib.ExitStack() as held:
            mounts = _Mounts(plan, held)
            variables = self._show_root(mounts) if self.rootfs else self._show_host(mounts)
            command = [program, *_NAMESPACES, *mounts.arguments()]
            for name, value in (variables | {"LC_CTYPE": "C.UTF-8"}).items():
                command += ["--setenv", name, value]
            *flags, start = SUPERVISOR
            command += ["python3", *flags, f"import sys; exec(eval(sys.stdin.buffer.readline())); {start}"]
            command += [path for path, _ in plan.mounts]
            process = _Process([*mounts.without_root(program), *command], mounts.descriptors)
        process.send(f"{source_of('sealing')!a}\n".encode())
        return process

    def cannot_start(self, reason: str) -> str:
        if self.rootfs and ("python3" in reason or "bash" in reason):
            advice = f"{self.rootfs} must have bash and python3 (3.9 or later)"
        elif any(word in reason for word in ("namespace", "uid map", "not permitted", "ermission denied")):
            advice = (
                "allow user namespaces (on Ubuntu: `sysctl kernel.apparmor_restrict_unprivileged_userns=0`)"
            )
        else:
            advice = "it needs Linux 5.14 and bubblewrap 0.7, or later"
        return f"the native workspace cannot start ({reason[-300:]}); {advice}, {_INSTEAD}"

    def versions(self) -> Mapping[str, str]:
        return {} if self.rootfs else {each.name: each.version for each in distributions(self.packages)}

    def starting_files(self, root: str) -> tuple[()]:
        return ()

    def _show_root(self, mounts: "_Mounts") -> dict[str, str]:
        top = Path(self.rootfs or "").expanduser().resolve()
        if not top.is_dir():
            raise UsageError(f"the root file system {self.rootfs} is not a folder")
        for entry in sorted(top.iterdir()):
            if entry.name == "etc" and not entry.is_symlink():  # one by one, to make room for our user
                for setting in sorted(entry.iterdir()):
                    mounts.show(setting, f"/etc/{setting.name}")
            elif entry.name not in ("dev", "proc", "sys", "etc"):
                mounts.show(entry, f"/{entry.name}")
        for path, text in _SETTINGS.items():
            mounts.write(path, text)
        return {"PATH": _PATH}

    def _show_host(self, mounts: "_Mounts") -> dict[str, str]:
        python = PythonMounts(self.packages)
        for path in filter(os.path.lexists, _SYSTEM):
            mounts.show(Path(path), path)
        for path, source in python.binds.items():
            mounts.show(source.resolve(), path)
        hosts = (str(folder) for folder in Path("/usr").glob(_HOST_PACKAGES) if folder == folder.resolve())
        for path in (*hosts, *python.masks):
            mounts.mask(path)
        for path, target in python.links.items():
            mounts.link(path, target)
        for path, text in (_SETTINGS | python.texts).items():
            mounts.write(path, text)
        return python.variables | {"PATH": f"{VENV}/bin:{_PATH}"}


# The capabilities hold only in the new namespaces, and only until `inside/sealing.py` has run.
_NAMESPACES = (
    *("--unshare-all", "--unshare-user", "--as-pid-1", "--clearenv", "--chdir", "/"),
    *("--uid", str(AGENT_ID), "--gid", str(AGENT_ID), "--hostname", HOSTNAME),
    *("--cap-add", "ALL"),
)


class _Mounts:
    """Bubblewrap's arguments for the file system, in the order that it must follow."""

    def __init__(self, plan: Plan, held: contextlib.ExitStack) -> None:
        self._plan, self._held = plan, held
        self._steps: dict[str, list[str]] = {}  # by path in the sandbox
        self._sources: list[Path] = []
        self._is_root = os.geteuid() == 0
        self.descriptors: list[int] = []
        for path, mode in plan.mounts:
            self._steps[path] = ["--perms", f"{mode:o}", "--size", str(FOLDER_BYTES), "--tmpfs", path]
        self._steps["/dev/shm"] = ["--size", str(SCRATCH_BYTES), "--tmpfs", "/dev/shm"]
        self._steps["/dev/pts"] = ["--dir", "/dev/pts"]
        self._steps["/proc"] = ["--proc", "/proc"]
        for name in _DEVICES:
            self._steps[f"/dev/{name}"] = ["--dev-bind", f"/dev/{name}", f"/dev/{name}"]
        for path, target in _DEVICE_LINKS.items():
            self.link(path, target)

    def show(self, source: Path, path: str) -> None:
        """Show it read-only, around any of the plan's folders that lie in it."""
        if path in self._plan.hidden:
            return
        holds_mount = any(f"{mount}/".startswith(f"{path}/") for mount, _ in self._plan.mounts)
        if source.is_symlink():
            if not holds_mount:
                self.link(path, str(source.readlink()))
        elif holds_mount and source.is_dir():
            for entry in sorted(source.iterdir()):
                self.show(entry, f"{path}/{entry.name}")
        else:
            self._sources.append(source)
            staged = f"/tmp/{len(self._sources)}" if self._is_root else str(source)
            self._steps[path] = ["--ro-bind", staged, path]

    def mask(self, path: str) -> None:
        self._steps[path] = ["--tmpfs", path, "--remount-ro", path]

    def link(self, path: str, target: str) -> None:
        self._steps[path] = ["--symlink", target, path]

    def write(self, path: str, text: str) -> None:
        descriptor = self._held.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115
        os.pwrite(descriptor, text.encode(), 0)
        self.descriptors.append(descriptor)
        self._steps[path] = [
            "--perms",
            "555" if text.startswith("#!") else "444",
            "--file",
            str(descriptor),
            path,
        ]

    def arguments(self) -> list[str]:
        folders = {str(parent) for path in self._steps for parent in PurePosixPath(path).parents}
        steps = {folder: ["--dir", folder] for folder in folders - {"/"}} | self._steps
        return [word for path in sorted(steps, key=PurePosixPath) for word in steps[path]]

    def without_root(self, program: str) -> Iterable[str]:
        """For root, a command that runs the rest as `nobody`, who is given a way to each source.

        Root's commands would own the host's settings in /proc, and no limit on processes would hold them.
        """
        if not self._is_root:
            return []
        if (setpriv := shutil.which("setpriv")) is None:
            raise UsageError(f"as root, the native workspace needs setpriv from util-linux, {_INSTEAD}")
        command = [program, "--dev-bind", "/", "/", "--tmpfs", "/tmp"]
        for number, source in enumerate(self._sources, 1):
            command += ["--ro-bind", str(source), f"/tmp/{number}"]
        return [*command, setpriv, f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]


class _Process:
    """The channel to a sandbox. It needs no help to end with us: its input ends."""

    def __init__(self, command: Sequence[str], descriptors: Sequence[int]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command,
            0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env={},
            pass_fds=descriptors,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._pipes = self._process.stdin, self._process.stdout, self._process.stderr
        self._ready = select.poll()
        self._ready.register(self._pipes[1], select.POLLIN)
        self._complaint = ""

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        with contextlib.suppress(OSError, ValueError):
            while rest:
                rest = rest[self._pipes[0].write(rest) :]

    def receive(self, seconds: float) -> bytes:
        try:
            return self._pipes[1].read(1 << 16) if self._ready.poll(1000 * seconds) else b""
        except (OSError, ValueError):  # another thread has closed it
            return b""

    def close(self) -> str:
        if not self._pipes[0].closed:
            self._pipes[0].close()
            self._pipes[1].close()
            try:
                self._process.wait(5)
            except subprocess.TimeoutExpired:
                os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
            with self._pipes[2] as errors:
                self._complaint = errors.read(1 << 16).decode(errors="replace")
        return self._complaint

    def abandon(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        self._process.returncode = 0  # it is not our child, to wait for or to warn of
