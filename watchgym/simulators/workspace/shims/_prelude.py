"""Runs before a script that needs imports or built-in functions which Monty lacks."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    _context: Any = ...
    _find_module: Any = ...

_modules: dict[str, Any] = {}
_namespaces: dict[str, dict[str, Any]] = {}
_native_print = eval("print", {})
_first_path = _context("path")


def _import(name: str) -> Any:
    if name in _modules:
        return _modules[name]
    parent, _, leaf = name.rpartition(".")
    if parent:
        _import(parent)
    found = _find_module(name, getattr(_modules.get("sys"), "path", _first_path))
    if found is None:
        raise ModuleNotFoundError(f"No module named '{name}'")
    source, path, is_package = found
    module = type("module" if path.startswith("/") else f"_shim_{name}", (), {})()
    namespace = {**_shared, "__name__": name, "__file__": path, "__package__": name if is_package else parent}
    _modules[name], _namespaces[name] = module, namespace
    try:
        exec(source, namespace)
    except BaseException:
        _modules.pop(name)
        raise
    for key, value in namespace.items():
        setattr(module, key, value)
    if parent:
        setattr(_modules[parent], leaf, module)
    return module


def _import_from(name: str, package: str, attributes: list[str]) -> list[Any]:
    if name.startswith("."):
        rest = name.lstrip(".")
        base = package.rsplit(".", len(name) - len(rest) - 1)[0]
        if not base:
            raise ImportError("attempted relative import with no known parent package")
        name = f"{base}.{rest}" if rest else base
    _import(name)
    values = []
    for attribute in attributes:
        if attribute in _namespaces[name]:
            values.append(_namespaces[name][attribute])
            continue
        try:
            values.append(_import(f"{name}.{attribute}"))
        except ModuleNotFoundError:
            raise ImportError(f"cannot import name '{attribute}' from '{name}'") from None
    return values


def _star_import(name: str) -> str:
    """Statements that bind a module's public names."""
    _import(name)
    namespace = _namespaces[name]
    public = namespace.get("__all__", [key for key in namespace if key[0] != "_" and key not in _shared])
    return "\n".join([f"{key} = _import({name!r}).{key}" for key in public])


def _exit_exception(code: object = None) -> SystemExit:
    return SystemExit(str(int(code)) if isinstance(code, int) else "0" if code is None else str(code))


def exit(code: object = None) -> None:
    raise _exit_exception(code)


def input(prompt: str = "") -> str:
    print(prompt, end="")
    line: str = _import("sys").stdin.readline()
    if not line:
        raise RuntimeError("EOF when reading a line")
    return line.removesuffix("\n")


def print(*values: object, sep: str = " ", end: str = "\n", file: Any = None, flush: bool = False) -> None:
    if file is None and "sys" not in _modules:
        _native_print(*values, sep=sep, end=end)
    else:
        (_modules["sys"].stdout if file is None else file).write(sep.join([str(v) for v in values]) + end)


quit = exit
_shared: dict[str, Any] = {
    "_context": _context,
    "_exit_exception": _exit_exception,
    "_import": _import,
    "_import_from": _import_from,
    "_native_print": _native_print,
    "_star_import": _star_import,
    "exit": exit,
    "input": input,
    "print": print,
    "quit": quit,
}
