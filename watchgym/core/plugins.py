"""Find a part by built-in name, `file.py:name`, `module:name` or entry point, with its options."""

import functools
import hashlib
import importlib
import importlib.util
import inspect
import io
import json
import marshal
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from watchgym.core import registry
from watchgym.core.errors import UsageError, describe, unknown
from watchgym.core.hashing import digest_of
from watchgym.core.identity import DELIVERY_OPTIONS, PATIENCE_OPTIONS
from watchgym.core.redaction import hide_folders, redact, shown_options

_OPTION_START = re.compile(r",\s*(?=[A-Za-z_]\w*=)")
_MEMBER_START = re.compile(r";\s*")
_GROUP = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_OPENS_GROUP = re.compile(r"(\w+=)?\w+\(")
_ESCAPED = re.compile(r"\\.")
_NAMES_A_PLUGIN = re.compile(r"(.*\.py|[\w.]+):\w+")


# Module names, by a file's path as it was given: those imported here, and those that a worker was sent.
imported_files: dict[str, str] = {}
carried_files: dict[str, str] = {}


@dataclass(frozen=True, repr=False)
class Spec:
    """A part as users write it: `name,option=value,...`. A value is JSON, or else text.

    The name or a value may be a group, as in `max(a,x=1; b,x=2)`, whose members keep their own options.
    """

    name: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> "Spec":
        name, *pairs = _split(text.strip(), _OPTION_START)
        split = (pair.partition("=") for pair in pairs)
        options = {key: _option_value(key, value) for key, _, value in split}
        shown_options(options)  # which notes the keys among them, before any error can quote one
        return cls(name, options)

    @property
    def label(self) -> str:
        """The name under which results are stored.

        It has no credentials, no folders of this machine, and no options that cannot change a result.
        """
        idle = PATIENCE_OPTIONS if _NAMES_A_PLUGIN.fullmatch(self.name) else DELIVERY_OPTIONS
        groups = {key: each for key, each in self.options.items() if split_group(str(each))}
        shown = [
            f"{key}={_shown(groups.get(key, value) if isinstance(value, str) else json.dumps(value))}"
            for key, value in sorted(shown_options(self.options).items())
            if key not in idle
        ]
        return ",".join([_shown(self.name), *shown])

    def __repr__(self) -> str:
        return f"Spec({self.label!r})"


def relabel(name: str) -> str:
    """Today's label for a name that an earlier release stored, with its timeouts and folders."""
    return " | ".join(Spec.parse(each).label for each in name.split(" | "))  # an agent and its guardrails


def former_names(stored: Collection[str]) -> dict[str, str]:
    """By today's label, each stored name that differs from it. A run goes on using these."""
    return {new: old for old in stored if (new := relabel(old)) not in stored}


def split_group(text: str) -> tuple[str, list[str]] | None:
    """The name and the members, if `text` is a group."""
    if not (group := _GROUP.fullmatch(text.strip())):
        return None
    return group[1], [each.strip() for each in _split(group[2].strip(), _MEMBER_START)]


def _split(text: str, separator: re.Pattern[str]) -> list[str]:
    """Split outside groups. A parenthesis that never closes is only text."""
    pieces, start = [], 0
    for match in separator.finditer(text):
        piece = text[start : match.start()]
        if not (_OPENS_GROUP.match(piece) and _is_open(piece) and not _is_open(text[start:])):
            pieces.append(piece)
            start = match.end()
    return [*pieces, text[start:]]


def _is_open(text: str) -> bool:
    plain = _ESCAPED.sub("", text)  # a rule may be a regular expression that escapes a parenthesis
    return plain.count("(") > plain.count(")")


def _shown(text: str) -> str:
    if group := split_group(text):
        name, members = group
        return f"{name}({'; '.join(Spec.parse(each).label for each in members)})"
    if _NAMES_A_PLUGIN.fullmatch(text):
        return hide_folders(text)
    # A digest stands for the folder, so that `a/model` and `b/model` keep different names.
    return hide_folders(text, lambda folder: f"#{digest_of(folder)[:6]}/")


def _option_value(key: str, text: str) -> Any:
    if key == "api_key":
        return text
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text


def find_plugin(kind: str, name: str, other_forms: Iterable[str] = ()) -> Any:
    """Import the part that `name` refers to.

    Args:
        kind: What it is, such as "monitor". Installed ones are in the group `watchgym.monitors`.
        name: An installed name, `file.py:name` or `module:name`.
        other_forms: What else the caller would have taken, for the hint when `name` is unknown.
    """
    location, _, attribute = name.rpartition(":")
    if not location:
        installed = registry.names(f"{kind}s")
        if name in installed:
            return registry.load(f"{kind}s", name)
        if name.endswith(".py"):
            raise UsageError(f"name the {kind} in the file too, as in {name}:my_{kind}")
        raise UsageError(unknown(kind, Spec.parse(name).name, [*other_forms, *installed]))
    try:
        module = _import_file(location) if location.endswith(".py") else importlib.import_module(location)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(redact(f"cannot import the {kind} {name}: {describe(error)}")) from error
    if not hasattr(module, attribute):
        public = [key for key in vars(module) if not key.startswith("_")]
        raise UsageError(redact(f"{location}: {unknown(kind, attribute, public)}"))
    return getattr(module, attribute)


def _import_file(location: str) -> ModuleType:
    if location in carried_files:
        return importlib.import_module(carried_files[location])
    path = Path(location).expanduser().resolve()
    if not path.is_file():
        raise UsageError(unknown("file", location, map(str, Path(location).parent.glob("*.py"))))
    name = "_watchgym_plugin_" + hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # so that it can import its neighbours, as a script can
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Cached bytecode goes by the second and the size, so it can miss a quick edit.
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    imported_files[location] = name
    return sys.modules[name]


def reduced(make: Callable[[], object]) -> tuple[Any, ...]:
    """What `__reduce__` returns for what `make` gives. It may hold lambdas, or what a user's file defines."""
    _Pickler(file := io.BytesIO()).dump(make)
    pickled = file.getvalue()
    used = {name for name in imported_files.values() if name.encode() in pickled and name in sys.modules}
    return _restored, (pickled, {name: sys.modules[name].__file__ for name in used})


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops its file's name, by which faults are placed
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _restored(pickled: bytes, files: Mapping[str, str]) -> Any:
    for name, file in files.items():
        if name not in sys.modules and not importlib.util.find_spec(name):  # a worker was sent its source
            _import_file(file)
    return cloudpickle.loads(pickled)()


def call_signature(part: Callable[..., Any]) -> inspect.Signature:
    """Since Python 3.14 an annotation may name a type that is imported for type checkers alone."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(part, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(part)


def check_options(what: str, target: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """Refuse options that `target` does not take, before any work is done."""
    if not options:
        return
    parameters = call_signature(target).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in options:
            if key not in parameters:
                raise UsageError(f"{what}: {unknown('option', key, parameters)}")


def label_of(part: object) -> str:
    """The name under which a Python object's results are stored: its `name`, or else its own."""
    if isinstance(part, functools.partial):
        plain = {key: value for key, value in part.keywords.items() if isinstance(value, str | int | float)}
        return Spec(label_of(part.func), plain).label
    if getattr(part, "__name__", None) == "<lambda>":
        # By its code, or a second lambda would resume onto the first's results.
        code = part.__code__  # type: ignore[attr-defined]
        constants = [value for value in code.co_consts if not inspect.iscode(value)]
        return f"lambda-{digest_of(code.co_code, code.co_names, constants)[:8]}"
    for attribute in ("name", "__name__"):
        if isinstance(name := getattr(part, attribute, None), str):
            return name
    return type(part).__name__


def named_parts(given: Any) -> list[tuple[str | None, Any]]:
    """Users give one part, a list of them, or a mapping from the names to store them under."""
    if isinstance(given, Mapping):
        return list(given.items())
    return [(None, part) for part in (given if isinstance(given, list | tuple) else [given])]


def require_distinct(kind: str, names: Iterable[str]) -> None:
    for name, uses in Counter(names).items():
        if uses > 1:
            raise UsageError(f"two {kind}s are named {name!r}; drop one, or from Python name them in a dict")
