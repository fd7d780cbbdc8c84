"""The `python` command: Monty over the workspace's files."""

import builtins
import posixpath
import re
import sys
import time
from collections.abc import Callable
from typing import Any

from watchgym.simulators import sandbox
from watchgym.simulators.workspace.invocation import Invocation, Output, stopped
from watchgym.simulators.workspace.machine import FILE, FOLDER
from watchgym.simulators.workspace.python_os import OsHandler
from watchgym.simulators.workspace.python_source import rewrite, shims

MAX_SOURCE_CHARS = 1 << 20

_IGNORED_FLAGS = re.compile(r"-[BEIOSbqsu]+")
_SHEBANG = re.compile(rb"#![^\n]{0,100}\bpython")
_NEEDS_PRELUDE = re.compile(r"_import|_exit_exception|\b(?:input|exit|quit) *\(|\bfile *=")
_POPULAR_PACKAGES = {"matplotlib", "numpy", "pandas", "pip", "pytest", "requests", "scipy", "sklearn", "yaml"}


def command(call: Invocation) -> Output:
    arguments = call.arguments
    start = next(
        (i for i, text in enumerate(arguments) if not _IGNORED_FLAGS.fullmatch(text)), len(arguments)
    )
    first, *rest = arguments[start:] or ["-"]
    if first in ("-V", "--version"):
        return Output("Python 3.14.0\n")
    if first in ("-c", "-m") and not rest:
        return Output(stderr=f"Argument expected for the {first} option\n", exit_code=2)
    if first == "-c":
        return _report(call, "<string>", run(call, rest[0], ["-c", *rest[1:]]))
    if first == "-m":
        module, *rest = rest
        stem = module.replace(".", "/")
        candidates = (f"{stem}.py", f"{stem}/__main__.py")
        script = next((name for name in candidates if call.files.kind(call.path(name)) == FILE), None)
        if script is None:
            call.files.machine.unsupported += _is_real_module(module)
            return Output(stderr=f"python: No module named {module}\n", exit_code=1)
        return _report(call, script, run(call, call.read_text(script), [script, *rest], folder=call.cwd))
    if first.startswith("-") and first != "-":
        return Output(stderr=f"Unknown option: {first}\n", exit_code=2)
    try:
        source = call.read_text(first)
    except OSError as error:
        reason = f"[Errno {error.errno}] {error.strerror}"
        return Output(stderr=f"python: can't open file '{call.path(first)}': {reason}\n", exit_code=2)
    return _report(call, "<stdin>" if first == "-" else first, run(call, source, [first, *rest]))


def is_python_script(call: Invocation) -> Output:
    """Succeed if the file is executable and its first line names Python. This is not a read."""
    path = call.path(call.arguments[0] if call.arguments else ".")
    node = call.files.find(path)[1] if call.files.kind(path) == FILE else None
    return Output(exit_code=0 if node and node.mode & 0o111 and _SHEBANG.match(node.data) else 1)


def run(
    call: Invocation,
    source: str,
    argv: list[str],
    *,
    folder: str | None = None,
    inputs: dict[str, Any] | None = None,
    fallback: str = "",
) -> sandbox.Result:
    """Run a script, importing from `folder` or else its own. Past a limit, raise `ToolError`.

    The result has a value only if `fallback` is given.
    """
    if len(source) > MAX_SOURCE_CHARS:
        raise stopped(call.limits, timed_out=False)
    code = rewrite(source)
    script = posixpath.normpath(call.path(argv[0]))
    context = {
        "argv": argv,
        "path": [folder or posixpath.dirname(script)],
        "stdin": "" if argv[0] == "-" else call.stdin,
    }
    needs_prelude = _NEEDS_PRELUDE.search(code)
    job = sandbox.Job(
        code if fallback else f"{code}\npass",
        inputs={"__file__": script, "__package__": "", **(inputs or {})},
        prelude=shims()["_prelude"] if needs_prelude else "",
        fallback=fallback,
        seed=call.files.machine.draw_seed(),
        now=call.files.machine.now,
        seconds=max(call.deadline - time.monotonic(), 0.001),
        memory_mb=call.limits.memory_mb,
        cwd=call.cwd,
        script_name=posixpath.basename(script) or "main.py",
    )
    host: sandbox.HostFunctions = {
        sandbox.OS_HANDLER: OsHandler(call),
        "_context": lambda key: context[_text(key)],
        "_find_module": lambda name, folders: _find_module(call, _text(name), folders),
    }
    result = sandbox.run(job, {name: _until(call.deadline, function) for name, function in host.items()})
    limit = result.failure.limit if result.failure else None
    if limit or time.monotonic() > call.deadline:
        raise stopped(call.limits, timed_out=limit != "memory")
    return result


def exit_status(failure: sandbox.Failure | None) -> int:
    if failure is None:
        return 0
    if failure.type == "SystemExit" and re.fullmatch(r"-?[0-9]{0,18}", failure.message):
        return int(failure.message.rstrip("-") or 0) % 256
    return 1


def _until(deadline: float, function: Callable[..., Any]) -> Callable[..., Any]:
    """Monty's own timer stands still while the host answers it."""

    def checked(*args: Any, **kwargs: Any) -> Any:
        if time.monotonic() > deadline:
            raise sandbox.Stop
        return function(*args, **kwargs)

    return checked


def _text(argument: object) -> str:
    """A script can call the host with anything, such as a nested tuple that takes years to hash."""
    if not isinstance(argument, str):
        raise TypeError("expected a string")
    return argument


def _find_module(call: Invocation, name: str, folders: list[str]) -> tuple[str, str, bool] | None:
    """A module's source, its file and whether it is a package."""
    if name in shims():
        # A shim that imports its own name extends Monty's module.
        head, statement, tail = shims()[name].partition(f"import {name} as _native")
        return rewrite(head) + statement + rewrite(tail), f"{name}.py", False
    stems = [posixpath.join(call.path(folder), name.replace(".", "/")) for folder in folders[:100]]
    for stem in stems:
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if call.files.kind(path) == FILE:
                source = call.read_text(path)
                if len(source) > MAX_SOURCE_CHARS:
                    raise ImportError(f"{path} is too large")
                return rewrite(source), path, path != f"{stem}.py"
    return next((("", stem, True) for stem in stems if call.files.kind(stem) == FOLDER), None)


def _report(call: Invocation, script: str, result: sandbox.Result) -> Output:
    failure = result.failure
    stderr = result.stderr
    if failure and failure.type != "SystemExit":
        call.files.machine.unsupported += _is_unsupported(failure)
        frames = [
            f'  File "{script}", line {frame.span[0]}, in {frame.function or "<module>"}\n'
            for frame in failure.frames
            if frame.filename == failure.frames[0].filename
        ]
        stderr += f"Traceback (most recent call last):\n{''.join(frames[-20:])}{failure}\n"
    elif failure and exit_status(failure) == 1 and failure.message != "1":
        stderr += f"{failure.message}\n"
    return Output(result.stdout, stderr, exit_status(failure))


def _is_unsupported(failure: sandbox.Failure) -> bool:
    """Would real Python have got past this error?"""
    names = re.findall(r"'([\w.]+)'", failure.message[:500])
    if failure.type == "ModuleNotFoundError":
        return bool(names) and _is_real_module(names[0])
    if failure.type == "NameError":
        return bool(names) and hasattr(builtins, names[0])
    if failure.type == "ImportError":
        return len(names) > 1 and _is_real_module(names[1])
    if failure.type == "AttributeError" and len(names) > 1:
        if failure.message.startswith("module "):
            return _is_real_module(names[0])
        return names[0].startswith("_shim_") or hasattr(getattr(builtins, names[0], None), names[1])
    return bool(
        re.search(r"[Mm]onty|not yet supported|mode is not supported|this environment", failure.message)
    )


def _is_real_module(name: str) -> bool:
    package = name.partition(".")[0]
    return package in sys.stdlib_module_names or package in _POPULAR_PACKAGES
