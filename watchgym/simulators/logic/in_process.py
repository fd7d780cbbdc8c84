"""Run the logic of a scenario that the user trusts in this process. Nothing here keeps it from the host.

The sandbox stays the authority. Code goes there unless it keeps to what the two Pythons do alike, and so
does a call that raises, since the words of an error reach the agent.
"""

import ast
import builtins
import contextvars
import functools
import json
import operator
import pickle
import random
from collections.abc import Callable, Iterable
from typing import Any

from pydantic_core import from_json

from watchgym.core.hashing import derive_seed
from watchgym.simulators.logic.drafts import draft, draft_of_rows
from watchgym.simulators.logic.interface import Context, Effect
from watchgym.simulators.logic.script import Program, Script
from watchgym.simulators.logic.source import Usage, parse_python
from watchgym.simulators.logic.state import State

# Not `re`: the sandbox's has other rules for `$`, empty matches and replacements.
_MODULES = {
    "base64": "b64decode b64encode urlsafe_b64decode urlsafe_b64encode",
    "collections": "Counter defaultdict deque most_common appendleft popleft",
    "copy": "copy deepcopy",
    "functools": "partial reduce",
    "hashlib": "md5 sha1 sha256 sha512 digest hexdigest",
    "itertools": "accumulate chain combinations groupby islice pairwise permutations product zip_longest",
    "json": "dumps loads",
    "math": "ceil comb cos exp fabs factorial floor gcd isclose isfinite isnan log log10 log2 pow sin sqrt",
    "random": "choice choices gauss randint random randrange sample shuffle uniform",
}
_METHODS = {name for kind in (str, list, dict) for name in dir(kind) if not name.startswith("_")}
_CALLED = _METHODS - {"format_map", "maketrans", "translate"} | {"decode", "hex", "is_integer"}
_CALLED |= {name for names in _MODULES.values() for name in names.split()}
_CONSTANTS = frozenset({"e", "inf", "pi", "JSONDecodeError"})
_KEPT = (
    "abs all any bin bool bytes chr dict divmod enumerate filter float format frozenset hex int isinstance"
    " iter len list map max min next oct ord pow print range repr reversed round set sorted str sum tuple"
    " type zip ArithmeticError AssertionError AttributeError Exception FileExistsError FileNotFoundError"
    " IndexError KeyError LookupError NotImplementedError OSError OverflowError PermissionError RuntimeError"
    " StopIteration TimeoutError TypeError ValueError ZeroDivisionError"
)
_LEFT_OUT = vars(builtins).keys() - _KEPT.split()

_generator: contextvars.ContextVar[Callable[[], random.Random]] = contextvars.ContextVar("generator")


class Differs(BaseException):
    """Only the sandbox can give this result."""


class _Random(random.Random):
    def randrange(self, *bounds: Any) -> int:
        return super().randrange(*map(operator.index, bounds))  # Python 3.11 would take 5.0


def run(script: Script, context: Context, inputs: dict[str, Any]) -> Effect | None:
    """What the script does with these inputs, or None to leave it to the sandbox."""
    if (function := _function(script.program(tuple(inputs)))) is None:
        return None
    usage, state = script.usage, context.state
    if not usage.pure:
        _generator.set(functools.cache(lambda: _Random(derive_seed(*context.entropy))))
    try:
        value, changed = function(**(_copies(inputs, state, usage) if usage.mutates else inputs))
        effect = Effect(value if isinstance(value, str | None) else from_json(_RESULT_JSON.encode(value)))
        if changed:
            if state is not None and "state" in changed:
                effect.state = state.updated(changed["state"], _plain)
            if "files" in changed:
                written, removed = _plain(changed["files"])
                effect.files = dict.fromkeys(removed) | written
            if "read_only" in changed:
                effect.read_only = _plain(changed["read_only"])
    except (Exception, Differs):
        return None
    return effect


def _copies(inputs: dict[str, Any], state: State | None, usage: Usage) -> dict[str, Any]:
    drafts = {}
    if state is not None and "type" not in usage.names:  # which would show a draft's class
        if "state" in inputs:
            drafts["state"] = draft(state.value, state.index)
        if "calls" in inputs:
            drafts["calls"] = draft_of_rows(inputs["calls"], {})
    others = {name: value for name, value in inputs.items() if name not in drafts}
    copies: dict[str, Any] = pickle.loads(pickle.dumps(others))
    return copies | drafts


def _plain(value: Any) -> Any:
    return from_json(_STATE_JSON.encode(value))


def _listed(value: Any) -> Any:
    try:
        return list(value)
    except TypeError:
        return str(value)


_RESULT_JSON = json.JSONEncoder(default=_listed)
_STATE_JSON = json.JSONEncoder(allow_nan=False)


@functools.lru_cache(maxsize=4096)
def _function(program: Program) -> Callable[..., Any] | None:
    tree = parse_python(program.python)
    if not all(_is_alike(node, parent) for parent in ast.walk(tree) for node in ast.iter_child_nodes(parent)):
        return None
    scope: dict[str, Any] = {"__builtins__": _BUILTINS, "__name__": "__main__"}
    scope["_wg_result"] = lambda value, changed: (value, changed)
    try:
        exec(compile(tree, "<scenario>", "exec"), scope)
    except SyntaxError:
        return None
    return scope[tree.body[0].name]  # type: ignore[attr-defined, no-any-return]


def _is_alike(node: ast.AST, parent: ast.AST) -> bool:
    match node:
        case ast.Import(names=aliases):
            return all(alias.name in _MODULES for alias in aliases)
        case ast.ImportFrom(module=module, names=aliases):
            return module in _MODULES.keys() - {"random"} and all(alias.name in _CALLED for alias in aliases)
        case ast.Attribute(value=ast.Name(id="str" | "list" | "dict" | "tuple" | "bytes" | "float")):
            return False  # the sandbox refuses most methods of a type, as in `str.lower(text)`
        case ast.Attribute(attr=name):  # the sandbox can call a method, but not pass it, as in `key=d.get`
            return name in (_CALLED if _is_called(node, parent) else _CONSTANTS)
        case ast.ClassDef() | ast.Delete() | ast.AsyncFunctionDef():
            return False
        case ast.Compare(ops=operators, comparators=others):  # only these are the same object in both
            return all(
                ast.unparse(other) in ("None", "True", "False")
                for op, other in zip(operators, others, strict=True)
                if isinstance(op, ast.Is | ast.IsNot)
            )
        case ast.Name(id=name) if name in _LEFT_OUT:  # as a variable, `id` is common and harmless
            return not _is_called(node, parent)
        case ast.ExceptHandler(type=kind, name=name):  # it would see an error's words, or hide `Differs`
            return name is None and kind is not None and "BaseException" not in ast.unparse(kind)
        case ast.Set() | ast.SetComp() | ast.Call(func=ast.Name(id="set" | "frozenset")):
            return _ignores_order(parent)
        case ast.Call(func=ast.Attribute(attr="keys" | "items")):  # an operator makes a set of it
            return not isinstance(parent, ast.BinOp | ast.Assign)
        case ast.Name(id="set" | "frozenset"):
            return _is_called(node, parent)
    return True


def _is_called(node: ast.AST, parent: ast.AST) -> bool:
    return isinstance(parent, ast.Call) and parent.func is node


def _ignores_order(user: ast.AST) -> bool:
    """The sandbox's sets keep their order, and ours do not."""
    match user:
        case ast.Compare() | ast.Call(func=ast.Name(id="len" | "sorted"), keywords=[]):
            return True
    return False


def _import(name: str, *rest: Any) -> Any:
    return _generator.get()() if name == "random" else __import__(name, *rest)


def whole_sum(values: Iterable[Any], start: Any = 0) -> Any:
    """Pythons round a sum of floats in different ways."""
    if isinstance(total := sum(values, start), float):
        raise Differs
    return total


def _listing(lazy: Callable[..., Iterable[Any]]) -> Callable[..., list[Any]]:
    return lambda *args, **kwargs: list(lazy(*args, **kwargs))


_BUILTINS: dict[str, Any] = {name: getattr(builtins, name) for name in _KEPT.split()} | {
    lazy.__name__: _listing(lazy) for lazy in (enumerate, reversed, zip)
}
_BUILTINS |= {"__import__": _import, "print": lambda *_, **__: None, "sum": whole_sum}
