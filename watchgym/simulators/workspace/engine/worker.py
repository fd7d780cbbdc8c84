"""Run one command at a time, each in a shell that is rebuilt from the state sent with it."""

import contextlib
import hashlib
import json
import re
import resource
import shlex
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import bashkit

from . import remote
from .binding import Binding

# A digest, and bashkit's commit id and objects.
SavedShell: TypeAlias = tuple[str, str, dict[str, bytes]]

_MAX_COMMANDS = 100_000
_MAX_PARTIAL_CHARS = 1 << 20
_OWN_MEMORY_MB = 48
_READ_STDIN = {"python", "python3", "shuf", "sort"}
_RANDOM_SORT = re.compile(r"-[a-zA-Z]*R[a-zA-Z]*|--random-sort|--sort=random")
_PLAIN_PATH = re.compile(r"[\w.-]*/[\w./-]+")
# These can change what `shell_state()` leaves out: functions, attributes and the directory stack.
_CHANGE_HIDDEN_STATE = {
    *("builtin", "command", "declare", "dirs", "export", "local"),
    *("popd", "pushd", "readonly", "typeset", "unset", "wait"),
}


class Worker:
    def __init__(self, commands: list[str], identity: dict[str, Any]) -> None:
        self._files = remote.RemoteFiles()
        self._binding = Binding(self._files.perform)
        self._bash = bashkit.Bash(
            profile=bashkit.ExecutionProfile.Interactive,  # the others stop after 1,000 calls
            max_commands=_MAX_COMMANDS,
            max_loop_iterations=_MAX_COMMANDS,
            custom_builtins=dict.fromkeys(commands, self._builtin),
            **identity,
        )
        # The list of capabilities is the same in every commit, and most of the cost of making one.
        objects = self._bash.commit(exclude_filesystem=True).objects
        self._constant = {key: data for key, data in objects.items() if "builtins" in _decode(data)}

        # A replaced command cannot reach the original, so a second shell sorts, on a thread of its own.
        self._sort_input = ""
        self._sort_thread = ThreadPoolExecutor(1)
        self._sorter = bashkit.Bash(
            profile=bashkit.ExecutionProfile.Interactive,
            custom_builtins={"sort_input": lambda _: self._sort_input},
        )
        self._sorter.mount("/", self._binding.filesystem)

    def reset(self) -> None:
        self._files.temporary.clear()
        self._sort_input = ""
        self._bash.reset()
        self._bash.mount("/", self._binding.filesystem)

    def run(
        self, command: str, saved: SavedShell | None, seed: int
    ) -> tuple[str, str, int, SavedShell | None]:
        """Return stdout, stderr, the exit code, and the shell's state if it may have changed."""
        bash = self._bash
        if saved:
            bash.checkout(saved[1], saved[2] | self._constant)
        try:
            analysis = bash.analyze(command)
            names = analysis.command_names
            unpredictable = analysis.is_opaque or bool(analysis.functions)
        except bashkit.BashError:
            names, unpredictable = [], True
        scripts = [name for name in names if _PLAIN_PATH.fullmatch(name)]
        bash.execute_sync(f"RANDOM={seed}" + "".join(map(_shebang_dispatcher, scripts)))
        before = _visible_state(bash)

        partial = _PartialOutput()
        result = bash.execute_sync(command, partial.add)
        stdout, stderr = result.stdout, result.stderr
        if result.error:
            stdout, stderr = "".join(partial.stdout), "".join(partial.stderr) + f"bash: {result.error}\n"
        if result.stdout_truncated or result.stderr_truncated:
            stderr += "\n[output cut: the rest was past the shell's limit]\n"

        changed = (
            unpredictable or not _CHANGE_HIDDEN_STATE.isdisjoint(names) or _visible_state(bash) != before
        )
        if changed and scripts:
            bash.execute_sync(f"unset -f {' '.join(scripts)}")
        return stdout, stderr, result.exit_code, self._save() if changed else None

    def _save(self) -> SavedShell:
        commit = self._bash.commit(exclude_filesystem=True, have=list(self._constant))
        objects = commit.objects
        state = _decode(objects[_decode(objects[commit.id])["shell"]])
        digest = hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()
        return digest, commit.id, objects

    def _builtin(self, context: bashkit.BuiltinContext) -> bashkit.BuiltinResult:
        stdin = (context.stdin or "") if context.name in _READ_STDIN else ""
        if context.name == "sort" and not any(map(_RANDOM_SORT.fullmatch, context.argv)):
            self._sort_input = stdin
            script = f"cd {shlex.quote(context.cwd)}; sort_input | sort {shlex.join(context.argv)}"
            result = self._sort_thread.submit(self._sorter.execute_sync, script).result()
            return bashkit.BuiltinResult(result.stdout, result.stderr, result.exit_code)
        reply = remote.ask("command", context.name, context.argv, stdin, context.cwd, context.env)
        return bashkit.BuiltinResult(*reply)


class _PartialOutput:
    """What was printed so far. bashkit drops it from the result of a script that it stops."""

    def __init__(self) -> None:
        self.stdout: list[str] = []
        self.stderr: list[str] = []
        self._room = _MAX_PARTIAL_CHARS

    def add(self, stdout: str, stderr: str) -> None:
        if self._room > 0:
            self._room -= len(stdout) + len(stderr)
            self.stdout.append(stdout)
            self.stderr.append(stderr)


def _shebang_dispatcher(path: str) -> str:
    """A function named as the script is, because bashkit runs every script as bash."""
    return f'; {path}() {{ if _is_python {path}; then python {path} "$@"; else command {path} "$@"; fi; }}'


def _visible_state(bash: bashkit.Bash) -> tuple[object, ...]:
    state = bash.shell_state()
    variables = {**state.variables, "_": None}
    arrays = {**state.arrays, "PIPESTATUS": None}
    return state.cwd, state.env, variables, arrays, state.assoc_arrays, state.aliases


def _decode(packed: bytes) -> Any:
    """A commit's object is a flag for raw deflate, around a type byte and JSON."""
    body = zlib.decompress(packed[1:], wbits=-15) if packed[0] else packed[1:]
    return json.loads(body[1:])


def _limit_memory(megabytes: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    with contextlib.suppress(ValueError):  # a stricter limit is already in force
        resource.setrlimit(resource.RLIMIT_DATA, ((megabytes + _OWN_MEMORY_MB) << 20, hard))


def serve() -> None:
    """Answer requests until the pipe closes. A command that passes a limit ends this process."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    worker = Worker(*remote.receive())
    remote.send("ready")
    while True:
        worker.reset()
        command, saved, seed, seconds, memory_mb = remote.receive()
        _limit_memory(memory_mb)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        outcome = worker.run(command, saved, seed)
        signal.setitimer(signal.ITIMER_REAL, 0)
        remote.send((None, outcome))
