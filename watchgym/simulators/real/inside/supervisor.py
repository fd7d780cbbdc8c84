"""Process 1 of a sandbox. For each request on standard input it places files, runs a program, and reports.

A message is two 32-bit lengths, JSON, and bytes. The sandbox ends when its input does.
"""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import resource
import select
import shutil
import signal
import struct
import sys
import threading
import time
from typing import Any

from watchgym.simulators.real.inside.guard import FILE_CALLS, Guard
from watchgym.simulators.real.inside.kernel import (
    CHANGING_FLAGS,
    Listener,
    Syscall,
    Unobservable,
    hide_from_commands,
    libc,
    memory_file,
    spawn,
)
from watchgym.simulators.real.inside.seeding import CLOCK_CALLS, Clock, Randomness
from watchgym.simulators.real.inside.tree import Tree, Unusable

_HEADER = struct.Struct(">II")
_GIVEN, _ANSWER = 250, 251  # a program's descriptors for data from the host, and to it
_FIRST_PID = 100
_NO_RANDOM_ADDRESSES = 0x40000
_CHECK_SECONDS = 0.02  # between looks at the time and the memory
_GRACE_SECONDS = 0.25  # for what is still running when the program ends
_OPEN_FILES = 1024


class Output:
    """Keeps both ends of a stream of text. Bytes that are not UTF-8 are replaced."""

    def __init__(self, limit: int, errors: str = "replace") -> None:
        self.reader, self.writer = os.pipe()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors)
        self._limit, self._head, self._tail, self._length = limit, "", "", 0

    def read(self) -> bool:
        data = os.read(self.reader, 1 << 16)
        text = self._decoder.decode(data, not data)
        room = self._limit - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._limit :]
        self._length += len(text)
        return bool(data)

    def finish(self) -> tuple[str, int]:
        """The text, and how many characters are missing from its middle."""
        os.close(self.writer)
        os.set_blocking(self.reader, False)
        with contextlib.suppress(BlockingIOError):
            while self.read():
                pass
        os.close(self.reader)
        return self._head + self._tail, self._length - len(self._head) - len(self._tail)


class Starter(threading.Thread):
    """The one thread under the filter. It starts each program, which inherits it, and waits for the end."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._wake, self._waker = os.pipe()
        self.done, self._done_writer = os.pipe()
        self.listener: Listener | None = None
        self.outcome: int | OSError = 0
        # Under the filter, a wait for the GIL is a call that the main thread must answer, and it cannot yet.
        # So it stays in the kernel, in a write that no pipe can hold, until `listener` is set.
        self._gate, gate_writer = os.pipe()
        self.start()
        os.write(gate_writer, bytes(2 << 20))
        os.close(gate_writer)

    def begin(self, argv: list[str], environment: dict[str, str], descriptors: dict[int, int]) -> None:
        self._job = argv, environment, descriptors
        os.write(self._waker, b".")

    def run(self) -> None:
        os.read(self._gate, 1)
        try:
            # A launcher may leave us a capability, to number processes. No program is to have it.
            libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24))
            libc.personality(_NO_RANDOM_ADDRESSES)  # where it is allowed
            self.listener = Listener({*FILE_CALLS, *CLOCK_CALLS, "getrandom", "brk"})
        except OSError as error:
            self.outcome = error
        os.close(self._gate)
        while os.read(self._wake, 1):
            try:
                self.outcome = self._exit_code(*self._job)
            except Exception as error:  # the main thread waits for `done`, whatever has happened
                self.outcome = OSError(str(error))
            os.write(self._done_writer, b".")

    def _exit_code(self, argv: list[str], environment: dict[str, str], descriptors: dict[int, int]) -> int:
        name = os.path.basename(argv[0]) if argv[0].endswith("/bash") else argv[0]
        started = spawn(argv[0], [name, *argv[1:]], environment, descriptors)
        while True:
            pid, status = os.wait()  # orphans come to us too
            if pid == started:
                return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


class Supervisor:
    def __init__(self, settings: dict[str, Any]) -> None:
        if os.getpid() != 1:  # it ends a call by signalling every other process that it can see
            raise OSError("the supervisor must be process 1 of its own namespace")
        hide_from_commands()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only the signals that it handles
        os.umask(0o022)
        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: settings["quotas"]["file_bytes"]}
        limits[resource.RLIMIT_NOFILE] = _OPEN_FILES
        if settings["processes"]:
            limits[resource.RLIMIT_NPROC] = settings["processes"]
        for limit, value in limits.items():
            hard = resource.getrlimit(limit)[1]
            resource.setrlimit(limit, (value if hard < 0 else min(value, hard),) * 2)
        bash = shutil.which("bash")
        if bash is None:
            raise OSError("bash was not found")
        self._programs = {"bash": bash, "python": sys.executable}  # now, before an agent can add to PATH
        self._environment = {**os.environ, **settings["environment"]}
        self._tree = Tree(settings["mounts"], settings["quotas"], settings["scratch"])
        self._guard, self._clock, self._randomness = Guard(self._tree), Clock(), Randomness()
        self._nothing = os.open(os.devnull, os.O_RDONLY)
        self._last_pid = None
        with contextlib.suppress(OSError):
            self._last_pid = os.open("/proc/sys/kernel/ns_last_pid", os.O_WRONLY)
        self._starter = Starter()
        if self._starter.listener is None:
            raise OSError(str(self._starter.outcome))
        self._listener = self._starter.listener

    def run(self, request: dict[str, Any], data: bytes) -> tuple[dict[str, Any], bytes]:
        size = request["given_bytes"]
        self._tree.place(request["epoch"], request["removed"], request["entries"], data[size:])
        self._guard.start(request["read_only"])
        self._clock.start(request["now"], request["seed"])
        self._randomness.start(request["seed"])
        outputs = [Output(request["output_chars"]), Output(request["output_chars"])]
        outputs.append(Output(request["answer_chars"], "surrogateescape"))
        given = memory_file(data[:size])
        try:
            os.chdir(request["directory"])
        except OSError:
            os.chdir("/")
        if self._last_pid is not None:
            with contextlib.suppress(PermissionError):
                os.pwrite(self._last_pid, b"%d" % (_FIRST_PID - 1), 0)
        program, *arguments = request["argv"]
        descriptors = {number: output.writer for number, output in zip((1, 2, _ANSWER), outputs)}
        descriptors.update({0: self._nothing, _GIVEN: given})
        self._starter.begin([self._programs[program], *arguments], self._environment, descriptors)
        stopped = self._attend(outputs, request["seconds"], request["memory_mb"] << 20)
        os.close(given)
        if isinstance(self._starter.outcome, OSError):
            raise self._starter.outcome
        seconds = self._clock.seconds_passed()
        try:
            report, contents = self._tree.report(self._clock.now)
        except (OSError, RecursionError) as error:
            if isinstance(error, OSError) and error.errno is None:  # one of ours, about this machine
                raise
            raise Unusable("its files could not be read back") from None
        report.update(outputs=[output.finish() for output in outputs], refused=list(self._guard.refused))
        report.update(exit_code=self._starter.outcome, stopped=stopped, seconds=seconds)
        return report, contents

    def _attend(self, outputs: list[Output], seconds: float, memory: int) -> str | None:
        """Serve the program until it and all that it started have ended. Return why we ended them, if so."""
        readers = {output.reader: output for output in outputs}
        sources = select.poll()
        stdout, stderr, answer = readers
        for descriptor in (0, self._listener.descriptor, self._starter.done, stdout, stderr):
            sources.register(descriptor, select.POLLIN)
        now = time.monotonic()
        deadline, next_check = now + seconds, now + _CHECK_SECONDS
        is_running, stopped = True, None
        while is_running or (stopped is None and _reap(os.WNOHANG)):
            for descriptor, _ in sources.poll(1000 * _CHECK_SECONDS if is_running else 1):
                if descriptor == self._listener.descriptor:
                    self._answer()
                elif descriptor in readers:
                    readers[descriptor].read()
                elif descriptor == self._tree.log.descriptor:
                    self._tree.log.drain()
                elif descriptor == self._starter.done:
                    os.read(descriptor, 1)
                    is_running, deadline = False, time.monotonic() + _GRACE_SECONDS
                else:
                    os._exit(0)  # the host has gone, or wants the call ended
            if (now := time.monotonic()) >= next_check:
                for descriptor in (self._tree.log.descriptor, answer):  # they can wait in a short call
                    sources.register(descriptor, select.POLLIN)
                if stopped is None and now >= deadline:
                    stopped = "time" if is_running else "background"
                elif stopped is None and _memory_exceeds(memory):
                    stopped = "memory"
                if stopped or self._tree.log.problem:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(-1, signal.SIGKILL)
                next_check = time.monotonic() + _CHECK_SECONDS  # a look at many processes takes long itself
        _reap(0)
        return stopped

    def _answer(self) -> None:
        try:
            call = self._listener.receive()
        except OSError:  # its process has just been interrupted
            return
        result = None
        try:
            if call.pid != self._starter.native_id:
                result = self._handle(call)
        except Unobservable:
            if call.name in FILE_CALLS and os.path.exists(f"/proc/{call.pid}/task") and _is_alive(call):
                self._tree.log.problem = "it ran a program that may not be read"
        except (OSError, OverflowError, struct.error):  # a bad argument, which the kernel will refuse too
            pass
        with contextlib.suppress(OSError):
            self._listener.answer(call, result)

    def _handle(self, call: Syscall) -> int | None:
        if call.name in CLOCK_CALLS:
            return self._clock.handle(call)
        if call.name == "getrandom":
            return self._randomness.fill(call)
        if call.name == "brk":  # a program starts
            # Git would take a new time on a file that it has just written for a change.
            if self._tree.has_real_times() and not _is_started_by_git(call):
                self._clock.catch_up()
                self._tree.stamp(self._clock.now)
            self._clock.attach(call)
            return None
        if call.name in ("open", "openat"):
            address, flags = call.arguments[1:3] if call.name == "openat" else call.arguments[:2]
            if not flags & CHANGING_FLAGS:
                return self._open_to_read(call, call.text(address))
        return self._guard.handle(call)

    def _open_to_read(self, call: Syscall, path: str) -> int | None:
        if path not in ("/dev/urandom", "/dev/random"):
            return None
        descriptor = self._randomness.open_device(call)
        try:
            return self._listener.hand_over(call, descriptor)
        finally:
            os.close(descriptor)


def _is_alive(call: Syscall) -> bool:
    try:
        return b"VmSize" in call.about("status")
    except OSError:
        return False


def _is_started_by_git(call: Syscall) -> bool:
    parent = int(call.about("stat").rpartition(b")")[2].split()[1])
    return call._replace(pid=parent).about("comm").startswith(b"git")


def _reap(flags: int) -> bool:
    """Collect the processes that have ended. Return whether any is left."""
    try:
        while os.waitpid(-1, flags)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _memory_exceeds(limit: int) -> bool:
    # The first measure is quick, but counts a page for each process that shares it.
    measures = ("status", (b"RssAnon:", b"RssShmem:")), ("smaps_rollup", (b"Pss_Anon:", b"Pss_Shmem:"))
    pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]
    for name, keys in measures:
        kilobytes = 0
        for pid in pids:
            with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
                kilobytes += sum(int(line.split()[1]) for line in file if line.startswith(keys))
        if kilobytes << 10 <= limit:
            return False
    return True


def _receive() -> tuple[dict[str, Any], bytes]:
    header = sys.stdin.buffer.read(_HEADER.size)
    if len(header) < _HEADER.size:
        os._exit(0)
    text, data = map(sys.stdin.buffer.read, _HEADER.unpack(header))
    return json.loads(text), data


def _send(message: dict[str, Any], data: bytes = b"") -> None:
    text = json.dumps(message).encode()
    sys.stdout.buffer.write(_HEADER.pack(len(text), len(data)) + text + data)
    sys.stdout.buffer.flush()


def serve() -> None:
    """After a reply with `undone` or `failed` the files are in no known state, so it is the last."""
    try:
        supervisor = Supervisor(_receive()[0])
        _send({})
        while True:
            _send(*supervisor.run(*_receive()))
    except Unusable as problem:
        _send({"undone": str(problem)})
    except OSError as error:
        _send({"failed": str(error)})
    os._exit(0)
