"""Make generator expressions lazy in Monty, which builds a list of each.

The rewrite works on tokens and keeps the number of lines. It needs no parser, so the source may be
untrusted, or newer than the host's Python.
"""

import re
from dataclasses import dataclass, field

# What rewritten code calls. It must have run in the same globals, before `iter` or `next` is rebound.
PRELUDE = """
_wg_iter, _wg_next, _wg_isinstance = iter, next, isinstance
class _wg_lazy:
    def __init__(self, step, items):
        self.step, self.items, self.values = step, _wg_iter(items), _wg_iter(())
    def __iter__(self):
        return self
    def __next__(self):
        while True:
            for value in self.values:
                return value
            self.values = _wg_iter(self.step(_wg_next(self.items)))
def _wg_listed(items):
    return [item for item in items] if _wg_isinstance(items, _wg_lazy) else items
def _wg_flat(steps):
    return steps[0] if steps else ()
def _wg_any(step, items):
    for item in items:
        if step(item):
            return [True]
    return []
def _wg_all(step, items):
    for item in items:
        if step(item):
            return [False]
    return []
"""

STRING = r"""
      (?P<long>'''|\"\"\")(?:\\.|(?!(?P=long))[^\\])*+(?P=long)?
    | (?P<short>['"])(?:\\.|(?!(?P=short))[^\\\n])*+(?P=short)?
"""
_TOKENS = re.compile(
    rf"(?P<space>(?:\s|\#[^\n]*+)++) | (?P<format>[rR]?[fF][rR]?)?(?:{STRING}) | \w++ | := | .",
    re.VERBOSE | re.DOTALL,
)
_FIELD = re.compile(r"\{\{|\{([^{}]*+)\}")
_ENDS_ARGUMENT = re.compile(r"\s*+[,)]")
_MAX_DEPTH = 100

# These take every item at once, so a list does as well. It is also faster, and while a built-in function
# takes the items, Monty cannot call the host, as to read a file.
_EXHAUSTING = {"Counter", "dict", "frozenset", "join", "list", "max", "min", "set", "sorted", "sum", "tuple"}
_EXHAUSTING |= {"*", "bytes", "deque", "extend", "fmean", "fromkeys", "fsum", "mean", "median", "prod"}
_EXHAUSTING |= {"update", "writelines", "writerows"}
# These give a list where Python gives an iterator.
_LISTING = {"enumerate", "finditer", "glob", "iterdir", "reversed", "rglob", "zip"}
# When each stops, given the list `_wg_seen` of the items so far.
_HAS_STOPPED = {
    "any": "_wg_seen and _wg_seen[-1]",
    "all": "_wg_seen and not _wg_seen[-1]",
    "next": "_wg_seen",
}


@dataclass(slots=True)
class _Group:
    """What stands between a pair of brackets. An inner group is one token."""

    bracket: str
    consumer: str  # the token before it, such as the function that is called on it
    tokens: list[str] = field(default_factory=list)
    binds: bool = False  # it holds a `:=`


def lazy_generators(source: str) -> str:
    """Source in which generator expressions run on demand and work with `next`. It needs `PRELUDE`."""
    if "for" not in source and "next" not in source:
        return source
    rewritten = _rewritten(source, has_lazy=False)
    return _rewritten(source, has_lazy=True) if "_wg_lazy(" in rewritten else rewritten


def _rewritten(source: str, *, has_lazy: bool) -> str:
    groups, word = [_Group("", "")], ""
    for match in _TOKENS.finditer(source):
        token, group = match[0], groups[-1]
        if token in ("(", "[", "{"):
            if len(groups) > _MAX_DEPTH:
                return source
            is_method = group.tokens[-2:-1] == ["."] and word in _HAS_STOPPED
            is_definition = group.tokens[-3:-2] == ["def"]
            groups.append(_Group(token, "" if is_method or is_definition else word))
        elif token in (")", "]", "}") and len(groups) > 1:
            groups.pop()
            if group.consumer == "(" and _ENDS_ARGUMENT.match(source, match.end()):
                group.consumer = groups[-1].consumer  # a first argument in brackets of its own
            if has_lazy and _exhausts_a_variable(group):
                group.tokens[0] = f"_wg_listed({group.tokens[0]})"
            groups[-1].tokens.append(group.bracket + _inside(group) + token)
            groups[-1].binds |= group.binds
        elif match["format"]:
            group.tokens.append(_FIELD.sub(_in_field, token))
        else:
            group.tokens.append(token)
            group.binds |= token == ":="
        if not match["space"]:
            word = token
    return "".join(groups[0].tokens) if len(groups) == 1 else source


def _exhausts_a_variable(group: _Group) -> bool:
    first, *rest = group.tokens or [""]
    is_call = group.bracket == "(" and group.consumer in _EXHAUSTING and group.consumer != "*"
    return is_call and first.isidentifier() and rest[:1] in ([], [","])


def _in_field(match: re.Match[str]) -> str:
    return f"{{{lazy_generators(match[1])}}}" if match[1] else match[0]


def _inside(group: _Group) -> str:
    tokens = group.tokens
    if group.bracket != "(":
        return "".join(tokens)
    if "for" not in tokens:
        return "".join(_with_iterator(tokens) if group.consumer == "next" else tokens)
    starts = [index for index, token in enumerate(tokens) if token == "for"]
    clauses = [tokens[start + 1 : end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    is_plain = len(clauses) < _MAX_DEPTH and all("in" in clause for clause in clauses)
    if group.consumer in _EXHAUSTING or not is_plain or "async" in tokens or "await" in tokens:
        return "".join(tokens)
    element, loops = "".join(tokens[: starts[0]]), [_loop(clause) for clause in clauses]
    if group.binds and group.consumer in _HAS_STOPPED:
        # A lambda would keep what `:=` binds to itself, so this is a list that stops growing.
        guard = f"if not ({_HAS_STOPPED[group.consumer]})"
        guarded = " ".join(f"for {target} in {items} {guard} {tests}" for target, items, tests in loops)
        return f"_wg_iter([_wg_seen.append(({element})) or _wg_seen[-1] for _wg_seen in [[]] {guarded}])"
    if group.consumer in ("any", "all"):
        # Plain loops, since a call made by a built-in function is slow and can recur only 16 deep.
        element = f"({element})" if group.consumer == "any" else f"not ({element})"
        for target, items, tests in reversed(loops):
            if target.strip().isidentifier() and not tests:
                step = f"lambda {target}: {element}"
            else:
                step = f"lambda _wg_item: [1 for {target} in [_wg_item] {tests} if {element}]"
            element = f"_wg_{group.consumer}({step}, {items})"
        return element
    for depth, (target, items, tests) in enumerate(reversed(loops)):
        step = f"[{element} for {target} in [_wg_item] {tests}]"
        element = f"_wg_lazy(lambda _wg_item: {f'_wg_flat({step})' if depth else step}, {items})"
    return element


def _loop(clause: list[str]) -> tuple[str, str, str]:
    """The target, the iterable and the conditions of what follows a `for`."""
    middle = clause.index("in")
    end = clause.index("if") if "if" in clause else len(clause)
    return "".join(clause[:middle]), "".join(clause[middle + 1 : end]), "".join(clause[end:])


def _with_iterator(arguments: list[str]) -> list[str]:
    end = arguments.index(",") if "," in arguments else len(arguments)
    if end >= 2 and arguments[end - 2] in _LISTING and arguments[end - 1].startswith("("):
        return ["_wg_iter(", *arguments[:end], ")", *arguments[end:]]
    return arguments
