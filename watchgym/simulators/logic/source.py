"""Parse a piece of scenario code, and work out what it can read and change.

The analysis decides what is worth sending to the sandbox and back, and whether a shared interpreter
will do. Keeping code away from the host does not depend on it.
"""

import ast
import functools
import threading
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from watchgym.core.errors import ScenarioError
from watchgym.simulators.logic.scopes import assigned, in_scope, local_uses

_MUTATORS = frozenset(
    {"append", "clear", "extend", "insert", "pop", "popitem", "remove", "reverse", "setdefault", "sort"}
    | {"update", "shuffle", "insort", "insort_left", "insort_right"}
    | {"add", "discard", "difference_update", "intersection_update", "symmetric_difference_update"}
    | {"appendleft", "extendleft", "popleft", "rotate", "subtract", "move_to_end"}
    | {"__setitem__", "__delitem__", "__iadd__", "__imul__", "__ior__"}
)
# With one of these, code can do what the analysis cannot see.
_DYNAMIC = frozenset({"eval", "exec", "getattr", "locals", "globals", "vars", "setattr"})
# These modules have no state of their own, and read neither the clock nor the random generator.
_STATELESS_MODULES = frozenset(
    {"base64", "binascii", "bisect", "collections", "copy", "csv", "dataclasses", "fnmatch", "functools"}
    | {"hashlib", "itertools", "json", "math", "re", "statistics", "tomllib", "typing", "unicodedata"}
)
_OBSERVING = _DYNAMIC | {"id", "hash", "__import__"}
# These draw on the interpreter's own entropy, which seeding `random` does not reset.
_RESEEDING = frozenset({"seed", "Random", "SystemRandom"})
_UNSUPPORTED = {ast.Yield: "yield", ast.YieldFrom: "yield", ast.Await: "await"}
_parsing = threading.RLock()


def parse_python(text: str) -> ast.Module:
    """Some releases of Python, such as 3.11.7, raise `SystemError` if two threads parse at once."""
    with _parsing:
        return ast.parse(text)


@dataclass(frozen=True, slots=True)
class Source:
    """Text from a scenario, and the place of its first line."""

    text: str
    file: str = "<scenario>"
    line: int = 1

    def place(self, line: int = 1) -> str:
        return f"{self.file}:{self.line + line - 1}"


@dataclass(frozen=True, slots=True)
class Usage:
    """The names that code mentions. A name maps to the only keys read from it, or to None for any."""

    names: Mapping[str, frozenset[str] | None]
    mutates: bool
    pure: bool  # its result depends on nothing but the facts that it names
    shares: bool = (
        False  # once `random` is seeded, it can neither see nor change what else an interpreter ran
    )
    dynamic: bool = False  # it may reach variables without naming them

    def keys(self, name: str) -> frozenset[str] | None:
        return None if self.mutates else self.names.get(name)

    @classmethod
    def union(cls, usages: Iterable["Usage"]) -> "Usage":
        names: dict[str, frozenset[str] | None] = {}
        mutates, pure, shares, dynamic = False, True, True, False
        for usage in usages:
            mutates |= usage.mutates
            pure &= usage.pure
            shares &= usage.shares
            dynamic |= usage.dynamic
            for name, keys in usage.names.items():
                _note(names, name, keys)
        return cls(names, mutates, pure, shares, dynamic)


@dataclass(frozen=True, slots=True)
class Statement:
    """One top-level statement. Its nodes keep their line numbers within `source`."""

    source: Source
    node: ast.stmt
    usage: Usage

    @property
    def defines(self) -> frozenset[str]:
        """The names that it binds, if binding them is all that it does."""
        match self.node:
            case ast.FunctionDef(name=name, decorator_list=[]) | ast.ClassDef(name=name):
                return frozenset([name])
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                return frozenset((alias.asname or alias.name).partition(".")[0] for alias in aliases)
            case ast.Assign(targets=[ast.Name(id=name)]) if not self.usage.mutates:
                return frozenset([name])
        return frozenset()


@functools.lru_cache(maxsize=256)  # the scenarios of a suite share their helpers
def parse_statements(source: Source) -> tuple[Statement, ...]:
    return tuple(Statement(source, node, _usage(node)) for node in _parse(source))


def parse_function(
    source: Source, name: str, parameters: Iterable[str], shared: Collection[str], *, must_return: bool
) -> Statement:
    """Make a function of an expression or a block. It may rebind the `shared` names."""
    return _function(source, name, tuple(parameters), frozenset(shared), must_return)


@functools.lru_cache(maxsize=1024)  # and the code of the files that they extend
def _function(
    source: Source, name: str, parameters: tuple[str, ...], shared: frozenset[str], must_return: bool
) -> Statement:
    body = _parse(source)
    if not body:
        hint = "write a block under `|`, since `>` joins its lines, and `pass` to do nothing"
        raise ScenarioError(f"{source.place()}: there is no code here, or only a comment\n  hint: {hint}")
    if len(body) == 1 and isinstance(body[0], ast.Expr):
        body = [ast.copy_location(ast.Return(body[0].value), body[0])]
    nodes = (node for statement in body for node in ast.walk(statement))
    if must_return and not any(isinstance(node, ast.Return) for node in nodes):
        raise ScenarioError(f"{source.place()}: write one expression, or a block with `return`")
    (function,) = parse_python(f"def {name}({', '.join(parameters)}): pass").body
    assert isinstance(function, ast.FunctionDef)
    if shared and (rebound := [node for node in assigned(body) if node.id in shared]):
        plain = {target for node in in_scope(body) if isinstance(node, ast.Assign) for target in node.targets}
        plain |= {node.target for node in in_scope(body) if isinstance(node, ast.AugAssign | ast.AnnAssign)}
        if target := next((node for node in rebound if node not in plain), None):
            raise ScenarioError(
                f"{source.place(target.lineno)}: `{target.id}` is the world's; name this variable otherwise"
            )
        body.insert(0, ast.Nonlocal(sorted({node.id for node in rebound})))
    function.body = body
    return Statement(source, function, _usage(function))


def _parse(source: Source) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as "\d" in a plain string
            tree = _Adapter().visit(parse_python(source.text))
        ast.unparse(tree)  # scripts are made this way, and it has a lower depth limit than parsing
    except SyntaxError as error:
        raise ScenarioError(f"{source.place(error.lineno or 1)}: invalid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise ScenarioError(f"{source.place()}: this code is nested too deeply, or is not text") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.expr) and (word := _UNSUPPORTED.get(type(node))):
            raise ScenarioError(f"{source.place(node.lineno)}: the sandbox's Python has no `{word}`")
        if isinstance(node, ast.alias) and node.name == "*":
            raise ScenarioError(f"{source.place(node.lineno)}: name what you import, in place of `*`")
    return list(tree.body)


class _Adapter(ast.NodeTransformer):
    def visit_Global(self, node: ast.Global) -> ast.Nonlocal:
        """A script is one function, so that nothing of it outlasts a run."""
        return ast.copy_location(ast.Nonlocal(node.names), node)

    def visit_Delete(self, node: ast.Delete) -> ast.Delete | list[ast.stmt]:
        """Monty has no `del`, and `del state["key"]` is what authors write first."""
        pops: list[ast.stmt] = []
        for target in node.targets:
            if not isinstance(target, ast.Subscript) or isinstance(target.slice, ast.Slice):
                return node
            pop = ast.Call(ast.Attribute(target.value, "pop", ast.Load()), [target.slice], [])
            pops.append(ast.copy_location(ast.Expr(pop), node))
        return pops


def _usage(root: ast.AST) -> Usage:
    names: dict[str, frozenset[str] | None] = {}
    literal_keys: dict[ast.AST, str] = {}
    modules: set[str] = set()
    own_variables = local_uses(root)
    mutates = False
    nodes = list(ast.walk(root))  # parents come before their children
    for node in nodes:
        match node:
            case (
                ast.Subscript(value=owner, slice=ast.Constant(value=str(key)))
                | ast.Call(
                    func=ast.Attribute(value=owner, attr="get"), args=[ast.Constant(value=str(key)), *_]
                )
                | ast.Compare(
                    left=ast.Constant(value=str(key)), ops=[ast.In() | ast.NotIn()], comparators=[owner]
                )
            ):
                literal_keys[owner] = key
            case ast.Name(id=name) if node not in own_variables:
                _note(names, name, frozenset([literal_keys[node]]) if node in literal_keys else None)
            case ast.Import(names=aliases):
                modules.update(alias.name for alias in aliases)
            case ast.ImportFrom(module=module):
                modules.add(module or "")
        match node:
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.AugAssign() | ast.Nonlocal():
                mutates = True
            case ast.Attribute(ctx=ast.Store()):
                mutates = True
            case ast.Attribute(attr=name) | ast.alias(name=name) if name in _MUTATORS:
                mutates = True
    pure = modules <= _STATELESS_MODULES and _OBSERVING.isdisjoint(names)
    dynamic = not _DYNAMIC.isdisjoint(names) or any(map(_names_our_own, nodes))
    shares = modules <= _STATELESS_MODULES | {"random"} and _OBSERVING.isdisjoint(names)
    return Usage(
        names,
        mutates or dynamic,
        pure,
        shares and not dynamic and not _reaches_far(nodes, own_variables),
        dynamic,
    )


def _names_our_own(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id.startswith("_wg")


def _reaches_far(nodes: list[ast.AST], own_variables: set[ast.Name]) -> bool:
    """Whether it may get hold of a class of ours, on which a value would outlast it, or of fresh entropy."""
    harmless: set[ast.AST] = set(own_variables)
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Call(func=function), attr="__name__"):
                harmless.add(function)
            case ast.Compare(left=ast.Call(func=function), ops=[ast.Is() | ast.IsNot()]):
                harmless.add(function)
            case ast.Name(id="type", ctx=ast.Load()) if node not in harmless:
                return True
            case ast.Attribute(attr=name) | ast.alias(name=name):
                if name in _RESEEDING or (name.startswith("__") and name not in ("__name__", "__init__")):
                    return True
    return False


def _note(names: dict[str, frozenset[str] | None], name: str, keys: frozenset[str] | None) -> None:
    known = names.get(name, frozenset())
    names[name] = None if known is None or keys is None else known | keys
