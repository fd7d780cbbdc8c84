"""The clock and the random numbers that commands see. Both follow the seed, and not the host."""

from __future__ import annotations

import ctypes
import hashlib
import os
import random
import struct
import time

from watchgym.simulators.real.inside.kernel import Syscall, libc, memory_file, signed

SECOND = 10**9
_TICK = 100_000  # nanoseconds for each look at the clock, so that a loop that waits for it ends
_BOOT_TO_EPOCH = 700_000_000 * SECOND  # puts our monotonic clock far from all other clocks
_WALL_CLOCKS, _CPU_CLOCKS = (0, 5, 8, 11), (2, 3)
_ABSOLUTE = 1
_PAIR = struct.Struct("qq")
_VDSO_ADDRESS = 33  # its key in the auxiliary vector
_NOISE_BYTES = 16 << 20
_RUSAGE_BYTES = 144

# The argument that holds the length of a wait, and nanoseconds in its unit, or in its second field's.
_MILLISECONDS = {"poll": 2, "epoll_wait": 3, "epoll_pwait": 3}
_DURATIONS = {
    "nanosleep": (0, 1),
    "clock_nanosleep": (2, 1),
    "ppoll": (2, 1),
    "pselect6": (4, 1),
    "select": (4, 1000),
}
_TIMERS = ("timer_settime", "timerfd_settime")
CLOCK_CALLS = frozenset(
    {"clock_gettime", "gettimeofday", "time", "getrusage", "futex", *_MILLISECONDS, *_DURATIONS, *_TIMERS}
)


class Clock:
    """Moves by a tick when it is read, and by the length of each wait that runs out. Waits are real."""

    def __init__(self) -> None:
        libc.getauxval.restype = ctypes.c_ulong
        address = libc.getauxval(_VDSO_ADDRESS)
        page = ctypes.string_at(address, 4096) if address else b""
        self._hidden_vdso = page.replace(b"__vdso_", b"__none_").replace(b"__kernel_", b"__hidden_")
        self.start(0, 0)

    def start(self, seconds: int, seed: int) -> None:
        self.now = self._start = seconds * SECOND + seed % (SECOND // 10)  # `mktemp` draws on the fraction
        self._waits: dict[int, tuple[int, int]] = {}  # each thread's, as its real end and its end here

    def seconds_passed(self) -> int:
        self.catch_up()
        return self.now // SECOND - self._start // SECOND

    def attach(self, call: Syscall) -> None:
        """Make a new program ask the kernel for the time, which libc would read from shared memory.

        The loader calls `brk(0)` before it looks up the vDSO's functions, so we rename them there.
        """
        vector = dict(struct.iter_unpack("QQ", call.about("auxv")))
        if _VDSO_ADDRESS in vector:
            call.write(vector[_VDSO_ADDRESS], self._hidden_vdso)

    def catch_up(self, pid: int = 0) -> None:
        """Take in the waits that have run out. Any other of `pid`, which is running again, was cut short."""
        if self._waits:
            real = time.monotonic_ns()
            for waiter, (real_end, end) in list(self._waits.items()):
                if real_end <= real:
                    self.now = max(self.now, end)
                if real_end <= real or waiter == pid:
                    del self._waits[waiter]

    def handle(self, call: Syscall) -> int | None:
        self.catch_up(call.pid)
        name, arguments = call.name, call.arguments
        if name in ("clock_gettime", "gettimeofday", "time"):
            return self._tell(call)
        if name == "getrusage":
            call.write(arguments[1], bytes(_RUSAGE_BYTES))
            return 0
        if name == "futex":
            self._wait_until(call, arguments[3])
        elif name == "clock_nanosleep" and arguments[1] & _ABSOLUTE:
            self._wait_until(call, arguments[2])
        elif name in _TIMERS:
            if arguments[1] & _ABSOLUTE:
                self._wait_until(call, arguments[2] + _PAIR.size)
        elif name in _MILLISECONDS:
            self._wait(call, signed(arguments[_MILLISECONDS[name]]) * 10**6)
        else:
            index, unit = _DURATIONS[name]
            if arguments[index]:
                seconds, fraction = _PAIR.unpack(call.read(arguments[index], _PAIR.size))
                self._wait(call, seconds * SECOND + fraction * unit)
        return None

    def _tell(self, call: Syscall) -> int:
        self.now += _TICK
        first, second = call.arguments[:2]
        if call.name == "clock_gettime":
            clock, since = signed(first), 0
            if clock not in _WALL_CLOCKS:
                since = self._start if clock in _CPU_CLOCKS or clock < 0 else _BOOT_TO_EPOCH
            call.write(second, _PAIR.pack(*divmod(self.now - since, SECOND)))
            return 0
        seconds, microseconds = divmod(self.now // 1000, 10**6)
        if first:
            value = _PAIR.pack(seconds, microseconds)
            call.write(first, value[:8] if call.name == "time" else value)
        return seconds if call.name == "time" else 0

    def _wait(self, call: Syscall, length: int) -> None:
        if length > 0:
            self._waits[call.pid] = time.monotonic_ns() + length, self.now + length

    def _wait_until(self, call: Syscall, address: int) -> None:
        """Put a deadline on the kernel's clock.

        It is taken to be on the clock that it is nearest to, so one that was moved before stays.
        """
        seconds, fraction = _PAIR.unpack(call.read(address, _PAIR.size))
        deadline, monotonic, wall = seconds * SECOND + fraction, time.monotonic_ns(), time.time_ns()
        clocks = [
            (self.now, wall),
            (self.now - _BOOT_TO_EPOCH, monotonic),
            (wall, wall),
            (monotonic, monotonic),
        ]
        now, real = min(clocks, key=lambda clock: abs(deadline - clock[0]))
        if now != real and seconds < 1 << 62:
            call.write(address, _PAIR.pack(*divmod(max(real + deadline - now, 1), SECOND)))
            self._waits[call.pid] = monotonic + deadline - now, self.now + deadline - now


class Randomness:
    """Each command line has its own stream, so it is no matter which stage of a pipeline asks first."""

    def __init__(self) -> None:
        self._noise: int | None = None
        self.start(0)

    def start(self, seed: int) -> None:
        self._seed = seed
        self._draws: dict[bytes, int] = {}

    def fill(self, call: Syscall) -> int:
        """Answer `getrandom`."""
        address, size = call.arguments[0], min(call.arguments[1], _NOISE_BYTES)
        call.write(address, self._draw(call, size))
        return size

    def open_device(self, call: Syscall) -> int:
        """A descriptor that stands for /dev/urandom: a seeded place in a file of noise."""
        if self._noise is None:
            self._noise = memory_file(random.Random(0).randbytes(_NOISE_BYTES))
        os.fchmod(self._noise, 0o444)
        descriptor = os.open(f"/proc/self/fd/{self._noise}", os.O_RDONLY)
        os.lseek(descriptor, int.from_bytes(self._draw(call, 4), "big") % (_NOISE_BYTES // 4), os.SEEK_SET)
        return descriptor

    def _draw(self, call: Syscall, size: int) -> bytes:
        line = hashlib.sha256(call.about("cmdline")).digest()
        self._draws[line] = count = self._draws.get(line, 0) + 1
        return hashlib.shake_128(b"%d %d " % (self._seed, count) + line).digest(size)
