"""Commands that change files. bashkit's stop at the first operand that fails, and ignore most options."""

import errno
import posixpath
import re
from collections.abc import Callable, Iterable

from watchgym.simulators.workspace.invocation import Invocation, Output
from watchgym.simulators.workspace.machine import FILE, FOLDER, LINK, failure

_TRANSFER_OPTIONS = {"force": "f", "no-clobber": "n", "interactive": "i", "update": "u", "verbose": "v"}
_TRANSFER_OPTIONS |= {"target-directory=": "t", "no-target-directory": "T"}
_SYMBOLIC_MODE = re.compile(r"([ugoa]*)((?:[-+=][rwxXt]*)+)")
_CLASS_BITS = {"u": 0o700, "g": 0o070, "o": 0o1007, "a": 0o1777}
_PERMISSION_BITS = {"r": 0o444, "w": 0o222, "x": 0o111, "t": 0o1000}
_UMASK = 0o022


def rm(call: Invocation) -> Output:
    options, names = call.options("dfiIrRv", {"force": "f", "recursive": "r", "dir": "d", "verbose": "v"})
    files, recursive = call.files, "r" in options or "R" in options
    if not names and "f" in options:
        return Output()

    def remove(name: str) -> Iterable[str]:
        path = call.path(name)
        if "f" in options and not files.exists(path):
            return
        resolved, node = files.find(path, follow=False)
        if node.kind == FOLDER and not recursive and "d" not in options:
            raise failure(errno.EISDIR, name)
        if posixpath.basename(name.rstrip("/")) in (".", ".."):
            raise ValueError(f"refusing to remove '.' or '..' directory: skipping '{name}'")
        if "i" in options and "f" not in options and not _agrees(call):
            return
        removed = [(each, files.kind(each, follow=False)) for each in reversed(files.subtree(resolved))]
        files.remove(path, recursive)
        for each, kind in removed:
            yield f"removed {'directory ' if kind == FOLDER else ''}'{name}{each[len(resolved) :]}'"

    return _for_each("rm", "cannot remove", names, remove, verbose="v" in options)


def mkdir(call: Invocation) -> Output:
    options, names = call.options("pvm:", {"parents": "p", "verbose": "v", "mode=": "m"})

    def make(name: str) -> Iterable[str]:
        ends = [part.end() for part in re.finditer("[^/]+", name)]
        for folder in [name[:end] for end in ends] if "p" in options else [name]:
            if "p" not in options or call.files.kind(call.path(folder)) != FOLDER:
                call.files.mkdir(call.path(folder))
                yield f"mkdir: created directory '{folder}'"
                if "m" in options and folder.rstrip("/") == name.rstrip("/"):
                    call.files.chmod(call.path(folder), _mode(options["m"], 0o777, FOLDER))

    return _for_each("mkdir", "cannot create directory", names, make, verbose="v" in options)


def chmod(call: Invocation) -> Output:
    modes = [argument for argument in call.arguments if re.fullmatch("-[rwxX]+", argument)][:1]
    call.arguments[:] = [argument for argument in call.arguments if argument not in modes]
    options, operands = call.options("Rf", {"recursive": "R"})
    mode, *names = [*modes, *operands] or [""]

    def change(name: str) -> Iterable[str]:
        resolved = call.files.find(call.path(name))[0]
        paths = call.files.subtree(resolved) if "R" in options else [resolved]
        refusal = None
        for path in paths:
            kind, _, old, _ = call.files.lstat(path)
            try:
                if kind != LINK:
                    call.files.chmod(path, _mode(mode, old, kind))
            except PermissionError as error:
                refusal = error
        if refusal:
            raise refusal
        return ()

    return _for_each("chmod", "cannot access", names, change)


def cp(call: Invocation) -> Output:
    long = _TRANSFER_OPTIONS | {"recursive": "r", "archive": "a", "preserve": "p", "dereference": "L"}
    options, names = call.options("adfinprRuvLPTt:", long)
    files, recursive = call.files, not options.keys().isdisjoint("arR")
    follows = "L" in options or not (recursive or "d" in options or "P" in options)

    def copy(source: str, target: str) -> Iterable[str]:
        old, node = files.find(call.path(source), follow=follows)
        path = call.path(target)
        is_new = files.kind(path) is None
        if node.kind == FOLDER:
            if not recursive:
                raise ValueError(f"-r not specified; omitting directory '{source}'")
            if f"{files.resolve(path)}/".startswith(f"{old}/"):
                raise ValueError(f"cannot copy a directory, '{source}', into itself, '{target}'")
            if files.kind(path) != FOLDER:
                files.mkdir(path)
                yield f"'{source}' -> '{target}'"
            refusal = None
            for name, _ in files.entries(old):
                try:
                    yield from copy(posixpath.join(source, name), posixpath.join(target, name))
                except PermissionError as error:
                    refusal = error
            if refusal:
                raise refusal
        elif _may_replace(call, options, source, target):
            if node.kind == LINK:
                if files.kind(path, follow=False) in (FILE, LINK):
                    files.remove(path)
                files.symlink(node.data.decode(), path)
            else:
                files.copy(old, path)
                keeps = "p" in options or "a" in options
                if (is_new or keeps) and node.mode != files.stat(path)[2] and not old.startswith("/dev/"):
                    files.chmod(path, node.mode)
                if keeps:
                    files.set_modified(path, files.stat(old)[3])
            yield f"'{source}' -> '{target}'"

    return _transfer(call, "cp", options, names, copy)


def mv(call: Invocation) -> Output:
    options, names = call.options("finuvTt:", _TRANSFER_OPTIONS)

    def move(source: str, target: str) -> Iterable[str]:
        if _may_replace(call, options, source, target):
            call.files.rename(call.path(source), call.path(target))
            yield f"renamed '{source}' -> '{target}'"

    return _transfer(call, "mv", options, names, move)


def tee(call: Invocation) -> Output:
    options, names = call.options("aip", {"append": "a"})
    text, errors = call.read_text("-"), ""
    printed = text
    for name in names:
        try:
            if name == "/dev/stdout":
                printed += text
            elif name == "/dev/stderr":
                errors += text
            else:
                call.files.write(call.path(name), text.encode(), append="a" in options)
        except OSError as error:
            errors += f"tee: {name}: {error.strerror}\n"
    return Output(printed, errors, 1 if "tee: " in errors else 0)


def _transfer(
    call: Invocation,
    command: str,
    options: dict[str, str],
    names: list[str],
    act: Callable[[str, str], Iterable[str]],
) -> Output:
    if len(names) < (1 if "t" in options else 2):
        raise ValueError(
            f"missing destination file operand after '{names[0]}'" if names else "missing operand"
        )
    *sources, destination = [*names, options["t"]] if "t" in options else names
    into = "T" not in options and call.files.kind(call.path(destination)) == FOLDER
    if not into and (len(sources) > 1 or "t" in options):
        raise ValueError(f"target '{destination}' is not a directory")

    def transfer(source: str) -> Iterable[str]:
        if not call.files.exists(call.path(source)):
            raise ValueError(f"cannot stat '{source}': No such file or directory")
        if not into and destination.endswith("/") and call.files.kind(call.path(source)) != FOLDER:
            raise failure(errno.ENOTDIR, destination)
        name = posixpath.basename(source.rstrip("/"))
        return act(source, posixpath.join(destination, name) if into else destination)

    doing = f"cannot {'copy' if command == 'cp' else 'move'}"
    return _for_each(command, doing, sources, transfer, f" to '{destination}'", verbose="v" in options)


def _may_replace(call: Invocation, options: dict[str, str], source: str, target: str) -> bool:
    files, old, new = call.files, call.path(source), call.path(target)
    if files.kind(new) is None or files.kind(old) is None:
        return True
    if "n" in options:
        return False
    if files.resolve(old) == files.resolve(new, follow=False):
        raise ValueError(f"'{source}' and '{target}' are the same file")
    if "u" in options and files.stat(old)[3] <= files.stat(new)[3]:
        return False
    return "i" not in options or "f" in options or _agrees(call)


def _agrees(call: Invocation) -> bool:
    return call.stdin.lower().startswith("y")


def _mode(text: str, mode: int, kind: int) -> int:
    if re.fullmatch("[0-7]{1,5}", text):
        return int(text, 8)
    for clause in text.split(","):
        if not (parts := _SYMBOLIC_MODE.fullmatch(clause)):
            raise ValueError(f"invalid mode: '{text}'")
        scope = 0o1777 if "a" in parts[1] else sum(_CLASS_BITS[who] for who in set(parts[1]))
        for operator, letters in re.findall("([-+=])([a-zX]*)", parts[2]):
            letters = letters.replace("X", "x" if kind == FOLDER or mode & 0o111 else "")
            bits = sum(_PERMISSION_BITS[letter] for letter in set(letters)) & (scope or ~_UMASK)
            if operator == "=":
                mode &= ~(scope or 0o1777)
            mode = mode & ~bits if operator == "-" else mode | bits
    return mode


def _for_each(
    command: str,
    doing: str,
    names: list[str],
    act: Callable[[str], Iterable[str]],
    where: str = "",
    *,
    verbose: bool = False,
) -> Output:
    """Act on each operand, whatever became of the ones before. `act` yields what `-v` prints."""
    if not names:
        raise ValueError("missing operand")
    done: list[str] = []
    errors = ""
    for name in names:
        try:
            done.extend(act(name))
        except OSError as error:
            errors += f"{command}: {doing} '{name}'{where}: {error.strerror}\n"
        except ValueError as error:
            errors += f"{command}: {error}\n"
    return Output("".join(f"{line}\n" for line in done) if verbose else "", errors, 1 if errors else 0)
