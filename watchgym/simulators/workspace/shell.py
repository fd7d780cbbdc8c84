"""Run a command in a worker, and answer its requests for files and for the commands that we replace."""

import errno
import getopt
import time
from collections.abc import Callable

from watchgym.simulators.limits import CallLimits
from watchgym.simulators.workspace import commands, dates, python
from watchgym.simulators.workspace.filesystem import FileSystem
from watchgym.simulators.workspace.invocation import Invocation, Output, stopped
from watchgym.simulators.workspace.layout import HOME, HOSTNAME, ROOT, USER
from watchgym.simulators.workspace.pool import Pool, Worker, WorkerDied

_COMMANDS: dict[str, Callable[[Invocation], Output]] = {
    "_is_python": python.is_python_script,
    "date": dates.date,
    "ln": commands.ln,
    "mktemp": commands.mktemp,
    "python": python.command,
    "python3": python.command,
    "shuf": commands.shuf,
    "sleep": commands.sleep,
    "sort": commands.random_sort,
    "touch": commands.touch,
    "uptime": commands.uptime,
    "uuidgen": commands.uuidgen,
}

_ENVIRONMENT = {"HOME": HOME, "PATH": "/usr/bin:/bin", "USER": USER}
_pool = Pool([list(_COMMANDS), {"cwd": ROOT, "username": USER, "hostname": HOSTNAME, "env": _ENVIRONMENT}])


def execute(files: FileSystem, command: str, limits: CallLimits) -> Output:
    """Change the machine as the command does. After a `ToolError` it is half-changed and must be dropped."""
    try:
        return _pool.lend(lambda worker: _converse(worker, files, command, limits))
    except WorkerDied as death:
        raise stopped(limits, timed_out=death.timed_out) from None


def _converse(worker: Worker, files: FileSystem, command: str, limits: CallLimits) -> Output:
    machine = files.machine
    deadline = time.monotonic() + limits.seconds
    message: object = (command, machine.shell, machine.draw_seed(), limits.seconds, limits.memory_mb)
    while True:
        operation, arguments = worker.exchange(message)
        if operation is None:
            printed, shell = arguments
            machine.shell = shell or machine.shell
            return Output(*printed)
        if operation == "command":
            name, argv, stdin, cwd, environment = arguments
            call = Invocation(argv, stdin, cwd, environment, files, limits, deadline)
            message = 0, tuple(_run_command(name, call))
        else:
            try:
                message = 0, getattr(files, operation)(*arguments)
            except OSError as error:
                message = error.errno or errno.EIO, None


def _run_command(name: str, call: Invocation) -> Output:
    try:
        return _COMMANDS[name](call)
    except OSError as error:
        problem = f"{str(error.filename).removeprefix(f'{call.cwd}/')}: {error.strerror}"
    except (getopt.GetoptError, ValueError, OverflowError) as error:
        problem = str(error)
    return Output(stderr=f"{name}: {problem}\n", exit_code=1)
