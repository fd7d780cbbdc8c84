"""Answer the simplest questions without a trip to the sandbox.

Most tripwires only look a fact up and compare it, as in `"key.txt" in reads`. The grammar accepted here
has no loops, arithmetic or imports, and no attributes or calls but a few that read JSON values. So it can
reach nothing but the facts, and its cost is bounded by their size.
"""

import ast
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from watchgym.simulators.logic.in_process import whole_sum
from watchgym.simulators.logic.source import Statement

Lookup: TypeAlias = Callable[[Mapping[str, Any]], Any]

_MOST_NODES = 200
_FUNCTIONS: dict[str, Any] = {"len": len, "sum": whole_sum, "abs": abs}
_METHODS = frozenset({"get", "values", "strip", "startswith", "endswith"})
_ORDERINGS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)


def as_lookup(function: Statement) -> Lookup | None:
    """A function of the facts, if the question is one expression within the grammar."""
    match function.node:
        case ast.FunctionDef(body=[ast.Return(value=ast.expr() as expression)]):
            if len(list(ast.walk(expression))) <= _MOST_NODES and _fits(expression):
                code = compile(ast.fix_missing_locations(ast.Expression(expression)), "<lookup>", "eval")
                scope = {"__builtins__": _FUNCTIONS}
                return lambda facts: eval(code, scope, facts)
    return None


def _fits(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return True
        case ast.Name(id=name):
            return not name.startswith("_") and name not in _FUNCTIONS
        case ast.Subscript(value=ast.Name() | ast.Subscript() | ast.Call() as owner, slice=key):
            return _fits(owner) and _fits(key)
        case ast.BoolOp(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
            return all(map(_fits, parts))
        case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand):
            return _fits(operand)
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()], comparators=[ast.Constant(value=None)]):
            return not isinstance(left, ast.Constant | ast.Tuple | ast.UnaryOp) and _fits(left)
        case ast.Compare(left=left, ops=operators, comparators=others):
            return all(isinstance(op, _ORDERINGS) for op in operators) and all(map(_fits, [left, *others]))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            return name in _FUNCTIONS and _fits(argument)
        case ast.Call(func=ast.Attribute(value=owner, attr=name), args=arguments, keywords=[]):
            takes_them = not arguments or name != "strip"  # stripping a set of characters is quadratic
            return name in _METHODS and takes_them and all(map(_fits, [owner, *arguments]))
    return False
