"""Let Ctrl-C stop work that waits on another process, and keep it from passing for that work's failure.

Python runs a signal's handler only in the main thread, and only between bytecodes. So a native call that
blocks delays it, and one that calls back into Python can catch what it raises.
"""

import _signal  # type: ignore[import-not-found]  # `signal` makes enums of handlers, at ten times the cost
import contextlib
import contextvars
import functools
import os
import selectors
import signal
import socket
import threading
from collections.abc import Callable
from types import FrameType
from typing import ClassVar, TypeVar

_T = TypeVar("_T")


class Scope:
    """Work that is interrupted as one, such as a run."""

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.kills: list[Callable[[], object]] = []

    def interrupt(self, error: BaseException) -> None:
        """Make the scope's present and later `interruptible` calls raise `error`. Any thread may call it."""
        self.error = error
        for kill in self.kills.copy():
            with contextlib.suppress(OSError):
                kill()


current_scope = contextvars.ContextVar[Scope | None]("current_scope", default=None)


def interruptible(work: Callable[[], _T], kill: Callable[[], object], *, native: bool = False) -> _T:
    """Return `work()`, unless an interrupt comes: then call `kill`, and raise it whatever `work` did.

    `native` work blocks outside Python, where the main thread would not notice Ctrl-C.
    """
    scope = current_scope.get()
    if scope is None:
        if not native or threading.current_thread() is not threading.main_thread():
            return work()
        if (scope := _CtrlC.active) is None:
            scope = _CtrlC()
            return scope.around(functools.partial(_within, scope, work, kill))
    return _within(scope, work, kill)


def _within(scope: Scope, work: Callable[[], _T], kill: Callable[[], object]) -> _T:
    scope.kills.append(kill)
    try:
        if scope.error is not None:
            raise scope.error
        return work()
    finally:
        scope.kills.remove(kill)
        if scope.error is not None:
            raise scope.error from None


class _CtrlC(Scope):
    """The scope of the main thread, for as long as it is in native work."""

    active: ClassVar["_CtrlC | None"] = None

    def around(self, work: Callable[[], _T]) -> _T:
        handler = _signal.getsignal(_signal.SIGINT)
        if not callable(handler):
            return work()
        self._handler, self._wakes = handler, False
        try:
            _signal.signal(_signal.SIGINT, self._handle)
            _CtrlC.active = self
            if handler is signal.default_int_handler:  # another may want the work to go on
                self._wakes = True
                if (theirs := signal.set_wakeup_fd(_wakeup_sockets(os.getpid())[1].fileno())) != -1:
                    self._wakes = False
                    signal.set_wakeup_fd(theirs)
            return work()
        finally:
            self._restore()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        try:
            self._handler(number, frame)
        except BaseException as error:
            self._restore()  # now, since the error may be raised in the middle of `finally`
            _drain(_wakeup_sockets(os.getpid())[0])
            self.interrupt(error)
            raise

    def _restore(self) -> None:
        if self._wakes:
            signal.set_wakeup_fd(-1)
        _CtrlC.active = None
        _signal.signal(_signal.SIGINT, self._handler)


@functools.cache
def _wakeup_sockets(pid: int) -> tuple[socket.socket, socket.socket]:
    """Python writes a signal's number to the second at once, and a thread reads it from the first."""
    reader, writer = socket.socketpair()
    reader.setblocking(False)
    writer.setblocking(False)
    threading.Thread(target=_watch, args=(reader,), name="watchgym-ctrl-c", daemon=True).start()
    return reader, writer


def _watch(reader: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(reader, selectors.EVENT_READ)
        while True:
            selector.select()
            scope = _CtrlC.active  # before reading, so that it is not one that began after the handler ran
            if signal.SIGINT in _drain(reader) and scope:
                scope.interrupt(KeyboardInterrupt())


def _drain(reader: socket.socket) -> bytes:
    try:
        return reader.recv(4096)
    except BlockingIOError:
        return b""
