"""The seccomp filter that every command runs under, and the system calls that it hands to the supervisor."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import signal
import struct
from collections.abc import Iterable
from typing import NamedTuple

libc = ctypes.CDLL(None, use_errno=True)

# Each call's number on x86-64 and on ARM64, which lacks the older ones.
_TABLE = """
    open:2:- openat:257:56 creat:85:- truncate:76:45 unlink:87:- unlinkat:263:35 rmdir:84:- mkdir:83:-
    mkdirat:258:34 mknod:133:- mknodat:259:33 rename:82:- renameat:264:38 renameat2:316:276 link:86:-
    linkat:265:37 symlink:88:- symlinkat:266:36 chmod:90:- fchmod:91:52 fchmodat:268:53 chown:92:-
    lchown:94:- fchown:93:55 fchownat:260:54 utime:132:- utimes:235:- futimesat:261:- utimensat:280:88
    brk:12:214 clock_gettime:228:113 gettimeofday:96:169 time:201:- getrusage:98:165 getrandom:318:278
    nanosleep:35:101 clock_nanosleep:230:115 futex:202:98 poll:7:- ppoll:271:73 select:23:- pselect6:270:72
    epoll_wait:232:- epoll_pwait:281:22 timerfd_settime:286:86 timer_settime:223:110 epoll_pwait2:441:441
    io_uring_setup:425:425 openat2:437:437 clone3:435:435 userfaultfd:323:282 memfd_create:319:279
    memfd_secret:447:447 shmget:29:194 semget:64:190 msgget:68:186 mq_open:240:180 add_key:248:217
    request_key:249:218 keyctl:250:219 bpf:321:280 perf_event_open:298:241 fanotify_init:300:262
    setxattr:188:5 lsetxattr:189:6 fsetxattr:190:7 unshare:272:97 clone:56:220 prlimit64:302:261
    setpriority:141:140 ioprio_set:251:30 sched_setaffinity:203:122 sched_setscheduler:144:119
    sched_setparam:142:118 sched_setattr:314:274 prctl:157:167 socket:41:198 seccomp:317:277
"""
_ARCHITECTURES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}
_FIRST_UNKNOWN = 452  # later calls may change files in ways that we do not follow; libc does without them

# These would get round the filter, outlast a call, or hold memory that no process accounts for.
_ABSENT = """
    io_uring_setup openat2 clone3 userfaultfd memfd_create memfd_secret shmget semget msgget mq_open add_key
    request_key keyctl bpf perf_event_open fanotify_init epoll_pwait2
"""
# These could slow the supervisor, which is the same user. They succeed, and do nothing.
_IGNORED = "setpriority ioprio_set sched_setaffinity sched_setscheduler sched_setparam sched_setattr"

_LOAD, _AND, _EQUAL, _AT_LEAST, _ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_NOTICE, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_NEW_USER_NAMESPACE, _SET_DUMPABLE, _SET_NO_NEW_PRIVILEGES = 0x10000000, 4, 38
_CLOSE_ON_EXEC, _ALLOW_SEALING, _ADD_SEALS, _NO_CHANGE = 1, 2, 1033, 2 | 4 | 8  # shrink, grow, write
_SET_DEFAULT_SIGNALS, _SET_SIGNAL_MASK, _SET_SESSION = 0x04, 0x08, 0x80
_STRUCT_BYTES = 1024  # more than any of those that `posix_spawn` takes
_FUTEX_WAIT_BITSET = 9
_SOCKET_FAMILIES = (1, 2, 10, 16)  # Unix, IPv4, IPv6, netlink; some others reach past a network namespace
_PAGE_BYTES = 4096

CHANGING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_Instruction = tuple[int, int, int, int]  # operation, steps to skip if true and if false, operand


class Unobservable(Exception):
    """A live process's memory is closed to us, as it is when its program may be run but not read."""


class Syscall(NamedTuple):
    """A system call that waits for our word."""

    id: int
    pid: int
    name: str
    arguments: tuple[int, ...]

    def read(self, address: int, size: int) -> bytes:
        memory = self._memory()
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def write(self, address: int, data: bytes) -> None:
        memory = self._memory()
        try:
            os.pwrite(memory, data, address)
        finally:
            os.close(memory)

    def text(self, address: int) -> str:
        return os.fsdecode(self.read(address, _PAGE_BYTES).partition(b"\0")[0])

    def about(self, name: str) -> bytes:
        """A file of the process's in /proc."""
        file = os.open(f"/proc/{self.pid}/{name}", os.O_RDONLY)
        try:
            return os.read(file, _PAGE_BYTES)
        finally:
            os.close(file)

    def _memory(self) -> int:
        try:
            return os.open(f"/proc/{self.pid}/mem", os.O_RDWR)
        except PermissionError:
            raise Unobservable from None


class Listener:
    """Puts the calling thread, and all that it starts, under the filter. Another thread must answer."""

    def __init__(self, handled: Iterable[str]) -> None:
        machine = os.uname().machine
        if machine not in _ARCHITECTURES:
            raise OSError(f"it needs x86-64 or ARM64, not {machine}")
        column, architecture = _ARCHITECTURES[machine]
        rows = [row.split(":") for row in _TABLE.split()]
        numbers = {row[0]: int(row[column]) for row in rows if row[column] != "-"}
        self._names = {number: name for name, number in numbers.items()}
        program = _filter(architecture, numbers, handled)
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
        header = struct.pack("HP", len(program), ctypes.addressof(code))
        prctl(_SET_NO_NEW_PRIVILEGES, 1)
        for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):  # the first needs Linux 5.19
            self.descriptor: int = libc.syscall(numbers["seccomp"], 1, flags, header)
            if self.descriptor >= 0:
                break
        else:
            raise OSError(f"seccomp cannot report system calls here: {os.strerror(ctypes.get_errno())}")
        with contextlib.suppress(OSError):  # since Linux 6.6 the two sides can share a core, which is quicker
            fcntl.ioctl(self.descriptor, _SET_FLAGS, 1)

    def receive(self) -> Syscall:
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(self.descriptor, _RECEIVE, notice)
        fields = _NOTICE.unpack(notice)
        return Syscall(fields[0], fields[1], self._names[fields[3]], fields[6:])

    def answer(self, call: Syscall, result: int | None) -> None:
        """`result` is what the call returns, or minus an error's number, or None to let the kernel run it."""
        if result is None:
            response = _RESPONSE.pack(call.id, 0, 0, 1)
        else:
            response = _RESPONSE.pack(call.id, max(result, 0), min(result, 0), 0)
        fcntl.ioctl(self.descriptor, _SEND, response)

    def hand_over(self, call: Syscall, descriptor: int) -> int:
        """Give the caller a copy of our descriptor, and return its number there."""
        request = bytearray(struct.pack("QIIII", call.id, 0, descriptor, 0, 0))
        return int(fcntl.ioctl(self.descriptor, _ADD_DESCRIPTOR, request))


def prctl(option: int, value: int) -> None:
    if libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), "prctl failed")


def memory_file(data: bytes) -> int:
    """A descriptor of a sealed file. Conda's builds of Python lack `os.memfd_create` and the seals' names."""
    descriptor: int = libc.memfd_create(b"data", _CLOSE_ON_EXEC | _ALLOW_SEALING)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    os.pwrite(descriptor, data, 0)
    fcntl.fcntl(descriptor, _ADD_SEALS, _NO_CHANGE)
    return descriptor


def spawn(path: str, argv: list[str], environment: dict[str, str], descriptors: dict[int, int]) -> int:
    """Start a program in a new session, which `os.posix_spawn` cannot in conda's builds of Python."""
    actions, attributes, signals = (ctypes.create_string_buffer(_STRUCT_BYTES) for _ in range(3))
    words = _strings(argv), _strings([f"{name}={value}" for name, value in environment.items()])
    libc.posix_spawnattr_init(attributes)
    libc.posix_spawnattr_setflags(attributes, _SET_SESSION | _SET_SIGNAL_MASK | _SET_DEFAULT_SIGNALS)
    libc.sigaddset(signals, signal.SIGPIPE)
    libc.posix_spawnattr_setsigdefault(attributes, signals)
    libc.posix_spawn_file_actions_init(actions)
    for new, old in descriptors.items():
        libc.posix_spawn_file_actions_adddup2(actions, old, new)
    pid = ctypes.c_int()
    error = libc.posix_spawn(ctypes.byref(pid), os.fsencode(path), actions, attributes, *words)
    libc.posix_spawn_file_actions_destroy(actions)
    if error:
        raise OSError(error, os.strerror(error), path)
    return pid.value


def _strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    if any("\0" in text for text in texts):
        raise OSError("an argument or a variable holds a null character")
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))


def hide_from_commands() -> None:
    """Keep processes of our own user from tracing us, and from our memory and descriptors."""
    prctl(_SET_DUMPABLE, 0)


def signed(argument: int) -> int:
    return ctypes.c_int(argument).value


def _filter(architecture: int, numbers: dict[str, int], handled: Iterable[str]) -> list[_Instruction]:
    rules = {name: [_give(_NOTIFY)] for name in handled}
    rules.update({name: [_give(_FAIL | errno.ENOSYS)] for name in _ABSENT.split()})
    rules.update({name: [_give(_FAIL)] for name in _IGNORED.split()})
    for name in ("setxattr", "lsetxattr", "fsetxattr"):  # a snapshot does not hold them
        rules[name] = [_give(_FAIL | errno.EOPNOTSUPP)]
    for name in ("clone", "unshare"):
        rules[name] = _choose(0, _ANY_BIT, _NEW_USER_NAMESPACE, _FAIL | errno.EPERM, _ALLOW)
    for name, flags in (("open", 1), ("openat", 2)):
        # Of reads we need only those of /dev/urandom. Loaders, which make the most, set O_CLOEXEC.
        changes = [_argument(flags), (_ANY_BIT, 0, 1, CHANGING_FLAGS), _give(_NOTIFY)]
        rules[name] = changes + _choose(flags, _ANY_BIT, os.O_CLOEXEC | os.O_DIRECTORY, _ALLOW, _NOTIFY)
    rules["prlimit64"] = _choose(0, _EQUAL, 0, _ALLOW, _FAIL | errno.EPERM)
    rules["prctl"] = _choose(0, _EQUAL, _SET_DUMPABLE, _FAIL, _ALLOW)
    rules["brk"] = _choose(0, _EQUAL, 0, _NOTIFY, _ALLOW)
    is_timed = [_argument(1), (_AND, 0, 0, 0x7F), (_EQUAL, 1, 0, _FUTEX_WAIT_BITSET), _give(_ALLOW)]
    rules["futex"] = is_timed + _choose(3, _EQUAL, 0, _ALLOW, _NOTIFY)
    rules["socket"] = [_argument(0)]
    for family in _SOCKET_FAMILIES:
        rules["socket"] += [(_EQUAL, 0, 1, family), _give(_ALLOW)]
    rules["socket"].append(_give(_FAIL | errno.EAFNOSUPPORT))

    program = [(_LOAD, 0, 0, 4), (_EQUAL, 1, 0, architecture), _give(_FAIL | errno.ENOSYS)]
    program += [(_LOAD, 0, 0, 0), (_AT_LEAST, 0, 1, _FIRST_UNKNOWN), _give(_FAIL | errno.ENOSYS)]
    for name, rule in rules.items():
        if name in numbers:
            program += [(_EQUAL, 0, len(rule), numbers[name]), *rule]
    return [*program, _give(_ALLOW)]


def _choose(argument: int, test: int, operand: int, if_true: int, if_false: int) -> list[_Instruction]:
    return [_argument(argument), (test, 0, 1, operand), _give(if_true), _give(if_false)]


def _argument(index: int) -> _Instruction:
    """Load its lower half."""
    return _LOAD, 0, 0, 16 + 8 * index


def _give(action: int) -> _Instruction:
    return _RETURN, 0, 0, action
