"""Find out which files a tool reads.

The sandbox's `files` is a plain dict, so code is rewritten to report each use that can show content.
"""

import ast
import copy
from collections.abc import Iterator, Mapping, MutableMapping, Sequence

REPORT = "_wg_report"  # the host function that is given the paths

# A name that may stand for `files` is tested as the code runs, so a wrong guess only costs time.
REPORTERS = f"""
def _wg_one(held, path):
    if held is files and isinstance(path, str):
        {REPORT}([path])
    return path
def _wg_every(held):
    if held is files:
        {REPORT}(list(held))
    return held
"""
_TAKE_A_PATH = frozenset({"get", "pop", "setdefault"})
_SEE_ONLY_PATHS = frozenset(
    {"all", "any", "bool", "enumerate", "filter", "frozenset", "iter", "join", "len", "list", "map", "max"}
    | {"min", "reversed", "set", "sorted", "tuple", "zip"}
)


class WatchedFiles(MutableMapping[str, str]):
    """`files` for a Python tool. It keeps the paths that were read, and the changes."""

    def __init__(self, files: Mapping[str, str], reads: list[str]) -> None:
        self._before, self._files, self._reads = dict(files), dict(files), reads

    def __getitem__(self, path: str) -> str:
        text = self._files[path]
        self._reads.append(path)
        return text

    def __setitem__(self, path: str, text: str) -> None:
        self._files[path] = text

    def __delitem__(self, path: str) -> None:
        del self._files[path]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def changes(self) -> tuple[dict[str, str], list[str]]:
        """What was written, and what was removed."""
        written = {path: text for path, text in self._files.items() if self._before.get(path) != text}
        return written, [path for path in self._before if path not in self._files]


def reporting_reads(statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    """A copy of the statements that calls `REPORTERS`. Only expressions change."""
    root = ast.Module(copy.deepcopy(list(statements)), [])
    names, handed_on = _aliases(root)
    unseen = handed_on | {node for parent in ast.walk(root) for node in _without_content(parent)}

    def may_be_files(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in names and node not in unseen

    class Rewriter(ast.NodeTransformer):
        def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
            if may_be_files(node.value) and not isinstance(node.slice, ast.Slice):
                node.slice = _call("_wg_one", node.value, self.visit(node.slice))
                return node
            return self.generic_visit(node)

        def visit_Call(self, node: ast.Call) -> ast.AST:
            match node:
                case ast.Call(func=ast.Attribute(value=held, attr=method), args=[path, *rest]) if (
                    may_be_files(held) and method in _TAKE_A_PATH
                ):
                    node.args = [_call("_wg_one", held, self.visit(path)), *map(self.visit, rest)]
                    return node
            return self.generic_visit(node)

        def visit_Name(self, node: ast.Name) -> ast.AST:
            return _call("_wg_every", node) if may_be_files(node) and isinstance(node.ctx, ast.Load) else node

    Rewriter().visit(root)
    return root.body


def _aliases(root: ast.AST) -> tuple[set[str], set[ast.AST]]:
    """The names that `files` may be handed on to, and the places where it is."""
    functions = {node.name: node.args.args for node in ast.walk(root) if isinstance(node, ast.FunctionDef)}
    bindings: list[tuple[str, ast.expr]] = []
    for node in ast.walk(root):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                bindings.append((name, value))
            case ast.Call(func=ast.Name(id=called), args=values, keywords=keywords) if called in functions:
                bindings += zip((each.arg for each in functions[called]), values, strict=False)
                bindings += ((each.arg, each.value) for each in keywords if each.arg)
    names = {"files"}
    while True:
        found = {value: name for name, value in bindings if isinstance(value, ast.Name) and value.id in names}
        if names.issuperset(found.values()):
            return names, set(found)
        names.update(found.values())


def _without_content(parent: ast.AST) -> Sequence[ast.AST]:
    """The operands of which, were they `files`, no text would be seen."""
    match parent:
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=held):
            return held
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _SEE_ONLY_PATHS:
            return parent.args
        case (
            ast.For(iter=operand)
            | ast.comprehension(iter=operand)
            | ast.If(test=operand)
            | ast.IfExp(test=operand)
            | ast.UnaryOp(operand=operand)
            | ast.Subscript(value=operand, ctx=ast.Store())
            | ast.Attribute(value=operand, attr="keys" | "update" | "clear")
            | ast.Expr(value=ast.Call(func=ast.Attribute(value=operand, attr="pop" | "setdefault")))
        ):
            return [operand]
    return []


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
