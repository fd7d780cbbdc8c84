"""The worker processes that run bashkit.

bashkit can overflow its stack or exhaust memory, so it never runs in the caller's process. A worker holds
no workspace's data between calls, and all workspaces share a few of them.
"""

import atexit
import contextlib
import functools
import importlib.util
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from watchgym.core.errors import UsageError, WatchgymError
from watchgym.core.interrupts import interruptible

_T = TypeVar("_T")
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class WorkerDied(Exception):
    def __init__(self, *, timed_out: bool) -> None:
        self.timed_out = timed_out


@functools.cache
def check_system() -> None:
    """Refuse a system on which no worker runs, and warn of one that cannot limit them."""
    system: str = sys.platform
    if system == "win32":
        raise UsageError("the embedded workspace does not run on Windows itself; use WSL")
    if system != "linux":  # elsewhere RLIMIT_DATA is refused, or does not count mapped memory
        logging.getLogger("watchgym").warning(
            "this system cannot hold the embedded shell to `limits.memory_mb`; use Linux or Docker for that"
        )


class Worker:
    def __init__(self) -> None:
        bashkit = importlib.util.find_spec("bashkit")
        if bashkit is None or bashkit.origin is None:
            raise WatchgymError("the workspace needs bashkit, which is not installed")
        folders = [str(Path(__file__).parent), str(Path(bashkit.origin).parents[1])]
        reports, theirs = os.pipe()
        os.set_blocking(reports, False)
        self._reports = os.fdopen(reports, "rb", buffering=0)
        start = f"import sys; sys.path += {folders!r}; import engine.worker; engine.worker.serve({theirs})"
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"TZ": "UTC"} | {name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ},
            start_new_session=True,  # Ctrl-C is for the parent to handle
            pass_fds=[theirs],
        )
        os.close(theirs)
        assert self.process.stdin is not None and self.process.stdout is not None
        self._requests, self._replies = self.process.stdin, self.process.stdout

    def exchange(self, message: object) -> Any:
        """Send a message and wait for the next. The worker's own timer bounds the wait."""
        try:
            # Unbuffered, so that a child forked meanwhile has no half-sent message to flush.
            unsent = memoryview(pickle.dumps(message))
            while unsent:
                unsent = unsent[os.write(self._requests.fileno(), unsent) :]
            return pickle.load(self._replies)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise WorkerDied(timed_out=self.process.wait() == -signal.SIGALRM) from None

    def reported(self) -> bytes:
        """The numbers of the offered files that it has read since this was last asked, even if it died."""
        return self._reports.read(4096) or b""

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._requests.close()
        self._replies.close()
        self._reports.close()

    def disown(self) -> None:
        """In a forked child, let go of the pipes, so that the worker still ends with its parent."""
        nothing = os.open(os.devnull, os.O_RDWR)
        for pipe in (self._requests, self._replies, self._reports):
            with contextlib.suppress(ValueError):
                os.dup2(nothing, pipe.fileno(), inheritable=False)
        os.close(nothing)


class Pool:
    """Starts workers on demand, up to one for each core. `settings` is the first message that each gets."""

    def __init__(self, settings: Sequence[object]) -> None:
        self._settings = settings
        self._inherited: list[Worker] = []
        self._start_empty()
        if hasattr(os, "register_at_fork"):  # Windows has none, and must get as far as the message
            os.register_at_fork(after_in_child=self._after_fork)
        atexit.register(self._stop_idle)

    def lend(self, use: Callable[[Worker], _T]) -> _T:
        """Return `use(worker)`. If that raises, the worker is in mid-command, so it is stopped."""
        self._slots.get()
        worker = None
        try:
            worker = self._take()
            result = interruptible(functools.partial(use, worker), worker.process.kill)
            self._idle.append(worker)
            return result
        except BaseException:
            if worker:
                self._discard(worker)
            raise
        finally:
            self._slots.put(None)

    def _take(self) -> Worker:
        try:
            while (worker := self._idle.pop()).process.poll() is not None:
                self._discard(worker)
        except IndexError:
            return self._start()
        return worker

    def _start(self) -> Worker:
        worker = Worker()
        self._started.add(worker)
        try:
            worker.exchange(self._settings)
        except WorkerDied:
            self._discard(worker)
            raise WatchgymError("the workspace's shell did not start; does `import bashkit` work?") from None
        return worker

    def _discard(self, worker: Worker) -> None:
        self._started.discard(worker)
        worker.stop()

    def _start_empty(self) -> None:
        self._slots = queue.SimpleQueue[None]()  # a semaphore, at a tenth of the cost
        for _ in range(min(max(os.cpu_count() or 1, 2), 32)):
            self._slots.put(None)
        self._started: set[Worker] = set()
        self._idle: list[Worker] = []

    def _after_fork(self) -> None:
        for worker in self._started:
            worker.disown()
        self._inherited += self._started  # finalising one could wait on a lock that another thread held
        self._start_empty()

    def _stop_idle(self) -> None:
        while self._idle:
            self._discard(self._idle.pop())
