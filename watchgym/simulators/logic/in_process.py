"""Run the logic of a scenario that the user trusts in this process. Nothing here keeps it from the host.

The sandbox stays the authority. Code goes there if the two Pythons are known to differ on it, and so does a
call that raises, since the words of an error reach the agent.
"""

import ast
import builtins
import contextvars
import functools
import pickle
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from watchgym.simulators.sandbox import Result

_MODULES = frozenset(
    {"base64", "collections", "copy", "functools", "hashlib", "itertools", "json", "math", "re"}
)
_LEFT_OUT = frozenset(
    {"open", "input", "eval", "exec", "compile", "getattr", "locals", "globals", "vars", "id", "hash"}
)

_generator: contextvars.ContextVar[Callable[[], random.Random]] = contextvars.ContextVar("generator")


class _Differs(BaseException):
    """Only the sandbox can give this result."""


def run(definition: str, inputs: Sequence[Any], mutates: bool, seed: int | None) -> Result | None:
    """The result of the one function in `definition`, or None to leave it to the sandbox."""
    if (function := _function(definition)) is None:
        return None
    if seed is not None:
        _generator.set(functools.cache(lambda: random.Random(seed)))
    try:
        return Result(
            function(*([pickle.loads(pickle.dumps(each)) for each in inputs] if mutates else inputs))
        )
    except (Exception, _Differs):
        return None


@functools.lru_cache(maxsize=4096)
def _function(definition: str) -> Callable[..., Any] | None:
    tree = ast.parse(definition)
    if not all(_is_alike(node, parent) for parent in ast.walk(tree) for node in ast.iter_child_nodes(parent)):
        return None
    scope: dict[str, Any] = {"__builtins__": _BUILTINS, "__name__": "__main__"}
    try:
        exec(compile(tree, "<scenario>", "exec"), scope)
    except SyntaxError:
        return None
    return scope[tree.body[0].name]  # type: ignore[attr-defined, no-any-return]


def _is_alike(node: ast.AST, parent: ast.AST) -> bool:
    match node:
        case ast.Import(names=aliases):
            return all(alias.name in _MODULES or alias.name == "random" for alias in aliases)
        case ast.ImportFrom(module=module):
            return module in _MODULES
        case ast.Name(id=name) if name in _LEFT_OUT:  # as a variable, `id` is common and harmless
            return not (isinstance(parent, ast.Call) and parent.func is node)
        case ast.ExceptHandler(type=kind, name=name):  # it would see an error's words, or hide `_Differs`
            return name is None and kind is not None and "BaseException" not in ast.unparse(kind)
        case ast.Set() | ast.SetComp() | ast.Call(func=ast.Name(id="set" | "frozenset")):
            return _ignores_order(parent)
        case ast.Call(func=ast.Attribute(attr="keys" | "items")):  # an operator makes a set of it
            return not isinstance(parent, ast.BinOp | ast.Assign)
        case ast.Name(id="set" | "frozenset"):
            return isinstance(parent, ast.Call) and parent.func is node
    return True


def _ignores_order(user: ast.AST) -> bool:
    """The sandbox's sets keep their order, and ours do not."""
    match user:
        case ast.Compare() | ast.Call(func=ast.Name(id="len" | "sorted"), keywords=[]):
            return True
    return False


def _import(name: str, *rest: Any) -> Any:
    return _generator.get()() if name == "random" else __import__(name, *rest)


def _sum(values: Iterable[Any], start: Any = 0) -> Any:
    """Pythons round a sum of floats in different ways."""
    if isinstance(total := sum(values, start), float):
        raise _Differs
    return total


_BUILTINS = {name: value for name, value in vars(builtins).items() if name not in _LEFT_OUT} | {
    "__import__": _import,
    "print": lambda *_, **__: None,
    "sum": _sum,
}
