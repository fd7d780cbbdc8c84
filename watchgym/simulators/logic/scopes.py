"""Which names in a piece of code are its own variables, and which come from outside it."""

import ast
from collections.abc import Iterator, Sequence

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def in_scope(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, apart from the insides of functions, classes and comprehensions."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            waiting += ast.iter_child_nodes(node)


def assigned(nodes: Sequence[ast.AST]) -> list[ast.Name]:
    return [
        node for node in in_scope(nodes) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def local_uses(root: ast.AST) -> set[ast.Name]:
    """The uses of names that a function or comprehension within `root` binds. In doubt, one is left out."""
    found: set[ast.Name] = set()
    for scope in ast.walk(root):
        inside: Sequence[ast.AST]
        if isinstance(scope, _FUNCTIONS):
            inside = scope.body if isinstance(scope.body, list) else [scope.body]
            bound = {node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg)}
            bound |= {node.id for node in assigned(inside)}
            bound -= {
                name for node in in_scope(inside) if isinstance(node, ast.Nonlocal) for name in node.names
            }
        elif isinstance(scope, _COMPREHENSIONS):
            first, *others = scope.generators  # the first one's iterable is evaluated outside
            results = [scope.key, scope.value] if isinstance(scope, ast.DictComp) else [scope.elt]
            inside = [first.target, *first.ifs, *others, *results]
            bound = {node.id for node in assigned([each.target for each in scope.generators])}
        else:
            continue
        below = (node for part in inside for node in ast.walk(part))
        found.update(node for node in below if isinstance(node, ast.Name) and node.id in bound)
    return found
