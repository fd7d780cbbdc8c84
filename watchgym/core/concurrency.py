"""Call sync and async parts from sync and async code."""

import asyncio
import atexit
import contextlib
import contextvars
import functools
import gc
import inspect
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Executor, Future
from types import FunctionType
from typing import Any, TypeVar

from watchgym.core.interrupts import Scope, current_scope

_T = TypeVar("_T")

_CROWD = 32
_SELDOM = 50_000
_SECONDS_TO_STOP = 10
_SECONDS_BETWEEN_LOOKS = 0.2

_Errands = queue.SimpleQueue[Callable[[], object] | None]
_callers_errands = contextvars.ContextVar[_Errands | None]("callers_errands", default=None)
_callers_loop = contextvars.ContextVar[asyncio.AbstractEventLoop | None]("callers_loop", default=None)
_callers_cancel = contextvars.ContextVar[Future[None] | None]("callers_cancel", default=None)


class _DaemonThreads(Executor):
    """As many as are needed. The standard pool would keep an interrupted process until each part returned."""

    def __init__(self) -> None:
        self._jobs = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]]()
        self._idle = threading.Semaphore(0)

    def submit(self, function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        future = Future[_T]()
        self._jobs.put((future, functools.partial(function, *args, **kwargs)))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="watchgym", daemon=True).start()
        return future

    def _serve(self) -> None:
        while True:
            self._run(*self._jobs.get())
            self._idle.release()

    @staticmethod
    def _run(future: Future[Any], job: Callable[[], Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)


@functools.cache
def _threads(pid: int) -> Executor:
    return _DaemonThreads()


@functools.cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=_run_for_ever, args=(loop,), name="watchgym-loop", daemon=True).start()
    atexit.register(_wind_down, loop, pid)
    return loop


def _run_for_ever(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these hands it to whoever waits, and also stops the loop.
        with contextlib.suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


def _wind_down(loop: asyncio.AbstractEventLoop, pid: int) -> None:
    """Let clients close their connections, as they would at the end of `asyncio.run`."""
    if pid == os.getpid():
        with contextlib.suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result(timeout=2)


def run_sync(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Wait for a coroutine, also from inside a running event loop.

    Every call uses the process's one background loop, which never closes, so clients that keep
    connections stay usable from call to call. A sync part that `call_part` put in a thread uses the loop
    that waits for it.
    """
    loop = _callers_loop.get()
    if loop is None or not loop.is_running() or asyncio._get_running_loop() is not None:
        loop = _loop(os.getpid())
    if asyncio._get_running_loop() is loop:  # waiting here would block the loop that has to do the work
        return _threads(os.getpid()).submit(contextvars.copy_context().run, asyncio.run, coroutine).result()
    ended, scope = threading.Event(), current_scope.get() or Scope()
    errands = _Errands()

    async def watched() -> _T:
        current_scope.set(scope)
        _callers_errands.set(errands)
        _callers_loop.set(None)
        if (cancel := _callers_cancel.get()) and (task := asyncio.current_task()):
            _callers_cancel.set(None)
            cancel.add_done_callback(lambda _: loop.call_soon_threadsafe(task.cancel))
        try:
            return await coroutine
        finally:
            ended.set()
            errands.put(None)

    future = asyncio.run_coroutine_threadsafe(watched(), loop)
    try:
        while not ended.is_set():
            # Ctrl-C can reach another thread, and would then never end one long wait.
            with contextlib.suppress(queue.Empty):
                if errand := errands.get(timeout=_SECONDS_BETWEEN_LOOKS):
                    errand()
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        scope.interrupt(asyncio.CancelledError())  # a step that is under way cannot be cancelled otherwise
        ended.wait(_SECONDS_TO_STOP)  # so that files and workers are closed; a second Ctrl-C does not wait
        raise


async def hear_ctrl_c() -> None:
    """Return only if no Ctrl-C has come. It also reaches child processes, whose failure can be known first.

    The thread that waits in `run_sync` handles a pending signal before it answers.
    """
    if errands := _callers_errands.get():
        answered = asyncio.Event()
        errands.put(functools.partial(asyncio.get_running_loop().call_soon_threadsafe, answered.set))
        await answered.wait()


def is_async(part: Callable[..., Any]) -> bool:
    if type(part) is FunctionType and part.__code__.co_flags & inspect.CO_COROUTINE:
        return True  # the usual case, which `inspect` is slow to tell
    return inspect.iscoroutinefunction(part) or inspect.iscoroutinefunction(type(part).__call__)


async def call_part(part: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async part. A sync one runs in a thread, so that it holds up no other episode."""
    try:
        if is_async(part):
            return await part(*args, **kwargs)
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        context.run(_callers_loop.set, loop)
        work = functools.partial(context.run, _call_in_thread, part, *args, **kwargs)
        result = await loop.run_in_executor(_threads(os.getpid()), work)
        return await result if inspect.isawaitable(result) else result
    except (SystemExit, asyncio.CancelledError) as error:
        task, scope = asyncio.current_task(), current_scope.get()
        if (task and task.cancelling()) or (scope and scope.error):
            raise
        # The part's own, which would otherwise end the loop or this worker without a word.
        raise RuntimeError(repr(error)) from error


async def call_blocking(function: Callable[..., _T], /, *args: Any, **kwargs: Any) -> _T:
    """Await a function of ours that calls `run_sync`, with its work on this loop. A cancel reaches it."""
    cancel, context = Future[None](), contextvars.copy_context()
    context.run(_callers_cancel.set, cancel)
    work: asyncio.Task[_T] = asyncio.create_task(call_part(function, *args, **kwargs), context=context)
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        cancel.set_result(None)
        await asyncio.gather(work, return_exceptions=True)  # so that files and workers are closed
        raise


def _call_in_thread(part: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return part(*args, **kwargs)
    except StopIteration as error:  # a future cannot hold one, and would never finish
        raise RuntimeError(repr(error)) from error


async def for_each(items: Iterable[_T], work: Callable[[_T], Awaitable[None]], concurrency: int) -> None:
    """Work through `items` lazily, `concurrency` at a time. The first error stops all and is raised."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)
            await asyncio.sleep(0)  # work that never waits must still be open to cancellation

    try:
        with collecting_seldom(concurrency):
            async with asyncio.TaskGroup() as group:
                for _ in range(concurrency):
                    group.create_task(worker())
                    await asyncio.sleep(0)  # so that the first request need not wait for every reset
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from None


@contextlib.contextmanager
def collecting_seldom(in_flight: int) -> Iterator[None]:
    """At its usual pace the collector walks a crowd of work in flight again and again, and stalls it."""
    if in_flight < _CROWD or gc.get_threshold()[0] >= _SELDOM:  # then whoever set that will put it back
        yield
        return
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and _SELDOM, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
