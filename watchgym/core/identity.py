"""Tell what a part is, whatever its name: its code, and the values and helpers that the code uses."""

import collections
import contextlib
import dis
import enum
import functools
import gc
import hashlib
import importlib.util
import json
import os
import re
import site
import sys
import sysconfig
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from types import (
    CodeType,
    FunctionType,
    GeneratorType,
    GenericAlias,
    MappingProxyType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    UnionType,
)
from typing import Any, TypeAlias

from watchgym.core.hashing import digest_of
from watchgym.core.redaction import is_key, without_keys

# Options that cannot change a result: those of any part, and those of a model.
PATIENCE_OPTIONS = frozenset({"timeout", "max_retries"})
DELIVERY_OPTIONS = PATIENCE_OPTIONS | {"cache", "api_key", "api_key_env", "extra_headers", "batch_size"}

# Standard types whose `repr` is their whole value.
_VALUE_MODULES = ("datetime", "decimal", "fractions", "typing", "uuid", "operator", "array")
_ITERATOR_MODULES = ("builtins", "itertools")
# Packages whose objects are read whole, as the user's are.
_RECORD_PACKAGES = ("watchgym", "argparse", "collections", "configparser", "string")
_CLASS_BOOKKEEPING = (
    "__dict__",
    "__weakref__",
    "__module__",
    "__firstlineno__",
    "__slotnames__",
    "__annotate_func__",  # since Python 3.14; it encloses the whole class, with these names too
    "_abc_impl",
)
# The names by which code reads and writes files, and the files that may hold a prompt or settings.
_READING = frozenset({"open", "read_text", "read_bytes"})
_WRITING = frozenset({"write", "writelines", "write_text", "write_bytes", "dump", "to_csv", "FileHandler"})
_WRITING_MODES = frozenset({"a", "w", "ab", "wb", "a+", "w+", "r+"})
_TEXT_FILE = re.compile(r"[^\n\0]{1,500}\.(txt|md|prompt|j2|jinja2?|ya?ml|toml|ini|cfg|jsonl?|csv|tsv)")
_LIBRARY_DEPTH = 4  # objects of other packages, one within another
_DEEPEST = 60
_TABLE_ROWS = 256  # from which plain data is hashed in one go
_SAMPLED_WEIGHTS = 4096
_MOST_REMEMBERED = 4096

# An object's id, and one of its variables, or "" for its content.
_Place: TypeAlias = tuple[int, str]
# The places that changed while their part ran, each with its owner and the digest that it had before.
_own_state: dict[_Place, tuple[Callable[[], object], str | None]] = {}


def identity_of(*parts: object) -> str:
    """A digest that is the same in every process, until the parts' code or settings change.

    An object whose `identity` is a string is taken at its word. Credentials and timeouts do not count,
    nor does what a part changed by itself within `running`.
    """
    reader = _Reader()
    digest = reader.read(parts)
    return digest_of(digest, *files) if (files := reader.files_read()) else digest


def declared_within(*parts: object) -> list[Any]:
    """The objects that these parts use and that state their own `identity`, as models do."""
    reader = _Reader()
    reader.read(parts)
    return reader.declared


@contextlib.contextmanager
def running(*parts: object) -> Iterator[None]:
    """What changes within these parts meanwhile is their own counters and caches, and no edit."""
    before = _Reader()
    before.read(parts)
    try:
        yield
    finally:
        _Reader(before).read(parts)


def is_own_file(file: str) -> bool:
    """Whether a source file is the user's: no part of Python, Watchgym or an installed package."""
    return not file.startswith(_installed_folders())


class _Reader:
    def __init__(self, before: "_Reader | None" = None) -> None:
        self.places: dict[_Place, tuple[object, str | None]] = {}
        self.declared: list[Any] = []
        self.names: dict[int, set[str]] = {}  # of the variables that each object or module has
        # Of the user's code: the names that it uses, its folders, and the files that it may mean.
        self._used: set[str] = set()
        self._folders, self._files = {Path()}, set[str]()
        self._before, self._names_before = (before.places, before.names) if before else ({}, {})
        self._known: dict[int, tuple[object, str]] = {}  # it holds each object, so that no id is used again
        self._depth = self._library_depth = 0

    def read(self, value: Any) -> str:
        kind = type(value)
        if (kind is str or issubclass(kind, PurePath)) and _TEXT_FILE.fullmatch(str(value)):
            self._files.add(str(value))
        if kind is str:
            return repr(without_keys(value))
        if value is None or kind in (bool, int, float, complex, range, type(...)):
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, _name(kind)  # what a cycle finds
            if self._depth < _DEEPEST:
                self._depth += 1
                digest = self._watched(value, "", lambda: digest_of(_name(kind), *self._content(value)))
                self._known[id(value)] = value, digest or ""
                self._depth -= 1
        return self._known[id(value)][1]

    def files_read(self) -> list[str]:
        """Digests of the text files that the parts name. If their code writes too, one may be its own log."""
        if not self._used & _READING or self._used & _WRITING:
            return []
        paths = (folder / name for folder in self._folders for name in self._files)
        readable = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))  # noqa: PTH113
        return sorted({hashlib.sha256(path.read_bytes()).hexdigest() for path in readable})

    def _watched(self, owner: object, name: str, read: Callable[[], str]) -> str | None:
        """The digest of a place, or the one that it had before its part changed it. None if it had none."""
        place = id(owner), name
        if place in _own_state and _own_state[place][0]() is owner:
            return _own_state[place][1]
        digest: str | None = read()
        is_new = name and name not in self._names_before.get(id(owner), (name,))
        if is_new or self._before.get(place, (owner, digest))[1] != digest:
            digest = None if is_new else self._before[place][1]
            if len(_own_state) >= _MOST_REMEMBERED:
                del _own_state[next(iter(_own_state))]
            _own_state[place] = _reference(owner), digest
        self.places[place] = owner, digest
        return digest

    def _variables(self, owner: object, variables: Mapping[str, Any]) -> Iterator[str]:
        self.names.setdefault(id(owner), set()).update(variables)
        for name, value in sorted(variables.items(), key=lambda pair: str(pair[0])):
            if _counts(name, value) and (digest := self._watched(owner, name, lambda: self.read(value))):  # noqa: B023
                yield f"{name}={digest}"

    def _content(self, value: Any) -> Iterable[object]:
        kind = type(value)
        attributes = _attributes(value)
        if issubclass(kind, type):
            return self._class(value)
        declares = "identity" in attributes or hasattr(kind, "identity")
        if declares and isinstance(identity := getattr(value, "identity", None), str):
            self.declared.append(value)
            return [identity]
        if kind is FunctionType:
            return self._function(value)
        if kind is MethodType:
            return self.read(value.__func__), self.read(value.__self__)
        if kind is CodeType:
            names = value.co_names, value.co_varnames, value.co_freevars
            return value.co_code.hex(), *names, *map(self.read, value.co_consts)
        if issubclass(kind, ModuleType):
            return [_source_digest(attributes.get("__file__")) or attributes.get("__name__")]
        if issubclass(kind, functools.partial):
            return map(self.read, (value.func, value.args, value.keywords))
        if issubclass(kind, property):
            return [self.read(value.fget)]
        if issubclass(kind, staticmethod | classmethod):
            return [self.read(value.__func__)]
        if issubclass(kind, functools.cached_property):
            return [self.read(value.func)]
        if issubclass(kind, enum.Enum):
            return value.name, self.read(value.value)
        return *self._data(value), *self._object(value, attributes)

    def _data(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind in (dict, list, tuple) and len(value) >= _TABLE_ROWS:
            with contextlib.suppress(TypeError, ValueError, RuntimeError):  # then it is no plain table
                return [json.dumps(value)]
        if issubclass(kind, dict):
            pairs = list(dict.items(value))
            if all(type(key) is str and key for key, _ in pairs):  # a counter may stand beside a setting
                return list(self._variables(value, dict(pairs)))
            return [(self.read(key), self.read(each)) for key, each in pairs if _counts(key, each)]
        if issubclass(kind, list | tuple | collections.deque):
            return list(map(self.read, list(value)))
        if issubclass(kind, set | frozenset):
            return sorted(map(self.read, list(value)))
        if issubclass(kind, bytes | bytearray):
            return [hashlib.sha256(value).hexdigest()]
        if issubclass(kind, PurePath):
            return [value.relative_to(Path.cwd()) if value.is_relative_to(Path.cwd()) else value]
        if issubclass(kind, str | int | float):
            return [without_keys(str(value))]
        if kind.__name__ == "Pattern" and kind.__module__ == "re":
            return value.pattern, value.flags
        if kind.__name__ == "builtin_function_or_method":
            return value.__qualname__, self.read(value.__self__)
        if kind is GeneratorType:
            return self.read(value.gi_code), self.read(value.gi_frame and dict(value.gi_frame.f_locals))
        if kind is MappingProxyType or (kind.__module__ in _ITERATOR_MODULES and issubclass(kind, Iterator)):
            return list(map(self.read, gc.get_referents(value)))  # what it goes through
        if kind.__module__.startswith("pandas") and hasattr(kind, "to_csv"):
            return [value.to_csv()]
        is_value = kind.__module__ in _VALUE_MODULES or kind in (GenericAlias, UnionType)
        if is_value and " at 0x" not in repr(value):
            return [repr(value)]
        numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
        if numpy and issubclass(kind, numpy.ndarray | numpy.generic):
            return value.shape, self.read(value.tolist() if value.dtype.hasobject else value.tobytes())
        if torch and issubclass(kind, torch.Tensor) and value.layout is torch.strided and not value.is_meta:
            weights = value.detach().flatten()
            return tuple(value.shape), weights[:: 1 + len(weights) // _SAMPLED_WEIGHTS].tolist()
        if torch and issubclass(kind, torch.nn.Module):
            return [self.read(each) for each in (*value.parameters(), *value.buffers())]
        return ()

    def _object(self, value: Any, attributes: dict[str, Any]) -> Iterable[object]:
        kind = type(value)
        package = str(kind.__module__).partition(".")[0]
        if _is_own_class(kind) or package in _RECORD_PACKAGES or kind is SimpleNamespace:
            return self.read(kind), *self._variables(value, attributes)
        if "__wrapped__" in attributes:  # as by `functools.cache`
            return [self.read(attributes["__wrapped__"])]
        # Locks, sockets and generators differ from process to process, as do a library's private parts.
        if package in sys.stdlib_module_names or self._library_depth >= _LIBRARY_DEPTH:
            return ()
        self._library_depth += 1
        public = {name: each for name, each in attributes.items() if not str(name).startswith("_")}
        found = [self.read(kind), *self._variables(value, public)]
        self._library_depth -= 1
        return found

    def _class(self, kind: type) -> Iterable[object]:
        if not _is_own_class(kind):
            call = vars(kind).get("__call__") if _is_from_a_library(kind.__module__) else None
            return _name(kind), self.read(call)
        if isinstance(identity := getattr(kind, "identity", None), str):
            return [identity]
        # Of the special names, only methods are the author's. The rest is made by Python or a library.
        members = {
            name: member
            for name, member in vars(kind).items()
            if name not in _CLASS_BOOKKEEPING and (not name.startswith("__") or type(member) is FunctionType)
        }
        return *map(self.read, kind.__bases__), *self._variables(kind, members)

    def _function(self, function: FunctionType) -> Iterator[object]:
        code, module = function.__code__, function.__globals__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # the variable has no value yet
                yield from self._variables(cell, {name: cell.cell_contents})
        yield from self._variables(function, vars(function))
        if not is_own_file(code.co_filename):
            yield from (module.get("__name__"), code.co_qualname)
            if _is_from_a_library(str(module.get("__name__"))):  # as an installed plug-in is
                yield self.read(code)
            return
        outer_depth, self._library_depth = self._library_depth, 0
        defaults = dict(zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1]))  # noqa: B905
        yield from self._variables(function, defaults | (function.__kwdefaults__ or {}))
        yield self.read(code)
        with contextlib.suppress(NameError):  # since Python 3.14 they are evaluated only now
            yield self.read(function.__annotations__)
        loaded, attributes, imported = _names_in(code)
        self._used |= attributes
        if "open" in attributes and _WRITING_MODES.intersection(code.co_consts):
            self._used.add("write")
        self._folders.add(Path(code.co_filename).parent)
        yield from self._globals(module, loaded, attributes, set())
        yield from (_source_digest(_file_of(name)) for name in sorted(imported))
        self._library_depth = outer_depth

    def _globals(
        self, module: dict[str, Any], names: frozenset[str], attributes: frozenset[str], seen: set[int]
    ) -> Iterator[str]:
        """Of a module of the user's, only what the function names counts."""
        seen.add(id(module))
        self.names.setdefault(id(module), set(module))
        for name in sorted(names & module.keys() - {"__file__", "__name__"}):
            value = module[name]
            if not issubclass(type(value), ModuleType):
                yield from self._variables(module, {name: value})
            elif _is_own_module(value) and id(vars(value)) not in seen:
                yield from self._globals(vars(value), attributes, attributes, seen)


def _counts(name: object, value: object) -> bool:
    if not isinstance(name, str):
        return True
    is_plain = type(value) in (str, int, float, dict, list, tuple, type(None))
    word = name.lstrip("_").lower()
    if is_plain and is_key(name, value):
        return word in ("password", "passphrase")  # as often a part of the task, which a monitor looks for
    return not (is_plain and word in PATIENCE_OPTIONS)


def _attributes(value: object) -> dict[str, Any]:
    """Read without running any of the object's own code."""
    found: dict[str, Any] = {}
    with contextlib.suppress(AttributeError, TypeError):
        found |= object.__getattribute__(value, "__dict__")
    for kind in type(value).__mro__:
        if "__slots__" in vars(kind):
            for name, member in vars(kind).items():
                if type(member).__name__ == "member_descriptor" and not name.startswith("__"):
                    with contextlib.suppress(AttributeError):
                        found[name] = member.__get__(value)
    return found


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """The globals that it loads, all the names that it uses, and the modules that it imports."""
    instructions = list(dis.get_instructions(code))
    loaded = {each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    imported = {each.argval for each in instructions if each.opname == "IMPORT_NAME"}
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return (
        frozenset(loaded).union(*(each[0] for each in inner)),
        frozenset(code.co_names).union(*(each[1] for each in inner)),
        frozenset(imported).union(*(each[2] for each in inner)),
    )


def _file_of(module: str) -> str | None:
    """Found without importing it."""
    package, *within = module.split(".")
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return None
    if spec and within and spec.submodule_search_locations:
        return f"{Path(next(iter(spec.submodule_search_locations)), *within)}.py"
    return spec.origin if spec else None


def _source_digest(file: str | None) -> str:
    if file and file.endswith(".py") and is_own_file(file) and Path(file).is_file():
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return ""


def _is_own_module(module: ModuleType) -> bool:
    attributes = _attributes(module)
    if attributes.get("__name__", "").partition(".")[0] in sys.stdlib_module_names:
        return False
    return is_own_file(attributes.get("__file__") or next(iter(attributes.get("__path__", ())), ""))


def _is_from_a_library(module: str) -> bool:
    package = module.partition(".")[0]
    return package != "watchgym" and package not in sys.stdlib_module_names


def _is_own_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_own_module(module)


def _name(kind: type) -> str:
    """The name of a user's module depends on how it was loaded."""
    return "own" if _is_own_class(kind) else f"{str(kind.__module__).partition('.')[0]}.{kind.__qualname__}"


def _reference(owner: object) -> Callable[[], object]:
    try:
        return weakref.ref(owner)
    except TypeError:
        return lambda: owner


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    folders = [*map(sysconfig.get_path, ("stdlib", "purelib")), *site.getsitepackages()]
    return *folders, site.getusersitepackages(), f"{Path(__file__).parents[1]}/", "<frozen"
