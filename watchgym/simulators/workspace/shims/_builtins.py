"""Runs before a script: built-in functions that Monty lacks or makes eager, and `_caught`."""

import itertools as _itertools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    _has_attribute: Any = ...
    _note_error: Any = ...

_eager_zip, _eager_reversed, _iter, _map, _type, _str = zip, reversed, iter, map, type, str
_SEQUENCES = (dict, list, range, set, str, tuple)
_USUAL_ERRORS = (ArithmeticError, LookupError, StopIteration, SystemExit, ValueError)
_errors_noted: set[str] = set()
_isinstance, _len, _native_hasattr, _native_open = isinstance, len, hasattr, open


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if strict or not [1 for each in iterables if not _isinstance(each, _SEQUENCES)]:
        return _iter(_eager_zip(*iterables, strict=strict))
    return _map(lambda *items: items, *iterables)


def _enumerate(iterable: Any, start: int = 0) -> Any:
    return _map(lambda item, index: (index, item), iterable, _itertools.count(start))


def _reversed(sequence: Any) -> Any:
    return _iter(_eager_reversed(sequence))


def _callable(value: object) -> bool:
    is_function = _type(value).__name__ in (
        "builtin_function_or_method",
        "function",
        "method",
        "partial",
        "type",
    )
    return is_function or _native_hasattr(value, "__call__")


def _hasattr(value: object, name: str) -> bool:
    """Monty does not find the methods of built-in types."""
    if _isinstance(value, _SEQUENCES):
        return bool(_has_attribute(_type(value).__name__, name)) or _native_hasattr(value, name)
    return _native_hasattr(value, name)


def _open(file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
    """Load the content now: the host cannot be called while `list` or `sorted` takes the lines."""
    opened = _native_open(file, mode, *rest, **options)
    if mode in ("r", "rt"):
        try:
            opened.readline()
        except ValueError:
            return _native_open(file, mode, *rest, **options)  # the first read raises it again
        opened.seek(0)
    return opened


def _caught(error: BaseException) -> None:
    """Called by each `except` clause, in case the error is one that real Python would not have raised."""
    message = _str(error)
    is_usual = _isinstance(error, _USUAL_ERRORS) and "support" not in message
    if not is_usual and message not in _errors_noted and _len(_errors_noted) < 1000:
        _errors_noted.add(message)
        _note_error(_type(error).__name__, message)


zip, enumerate, reversed, callable, hasattr, open = _zip, _enumerate, _reversed, _callable, _hasattr, _open
