"""Join functions and the helpers that they need into a script, and trace its errors to the file."""

import ast
import copy
import functools
from collections.abc import Iterable, Sequence

from watchgym.core.hashing import digest_of
from watchgym.simulators.generators import PRELUDE, lazy_generators
from watchgym.simulators.logic import slices, tracing
from watchgym.simulators.logic.escapes import guarding_slices
from watchgym.simulators.logic.file_reads import REPORTERS, reporting_reads
from watchgym.simulators.logic.interface import Fault, LogicError
from watchgym.simulators.logic.source import Source, Statement, Usage, parse_python, parse_statements
from watchgym.simulators.sandbox import Failure

# Values leave the sandbox as JSON text, so that its memory limit also bounds what we receive.
_LIBRARY = """
import json as _wg_json
def _wg_plain(value):
    try:
        return list(value)
    except TypeError:
        return str(value)
def _wg_result(value, changed):
    is_text = isinstance(value, str)
    result = [is_text, value if is_text else _wg_json.dumps(value, default=_wg_plain), changed]
    for name in list(changed):
        each = changed[name]
        changed[name] = _wg_json.dumps(each, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    return result
def _wg_seed(seed):
    import random
    random.seed(seed)
def _wg_enter(script, seed, state, others):
    if seed is not None:
        _wg_seed(seed)
    return script(*others) if state is None else script(_wg_json.loads(state), *others)
"""
_CHANGED = {
    "state": "'state': state",
    "files": "'files': [{k: v for k, v in files.items() if _wg_files.get(k) != v},"
    " [k for k in _wg_files if k not in files]]",
    "read_only": "'read_only': read_only",
}


class Helpers:
    """A scenario's shared code. It runs anew for each call, so a script gets only what it uses."""

    def __init__(self, sources: Iterable[Source] = (), *, lazy: bool = True) -> None:
        self.lazy = lazy  # whether generator expressions are, here and in all code that uses these
        self._statements = [statement for source in sources for statement in parse_statements(source)]
        self._defines = [statement.defines for statement in self._statements]
        for index, statement in enumerate(self._statements):
            # `X = register("x")` does more than define X if `register` changes something.
            if isinstance(statement.node, ast.Assign) and self._changes_something(statement.usage):
                self._defines[index] = frozenset()

    def _changes_something(self, usage: Usage) -> bool:
        return any(
            each.usage.mutates
            for each in self.needed_by(usage)
            if isinstance(each.node, ast.FunctionDef) and each.defines & usage.names.keys()
        )

    def needed_by(self, usage: Usage) -> list[Statement]:
        chosen = {index for index, names in enumerate(self._defines) if not names}
        while True:
            reach = Usage.union([usage, *(self._statements[index].usage for index in chosen)])
            found = {index for index, names in enumerate(self._defines) if not names.isdisjoint(reach.names)}
            if found <= chosen:
                return [self._statements[index] for index in sorted(chosen)]
            chosen |= found


class Script:
    """One function of the facts. It defines the helpers and `functions`, and gives the expression `value`."""

    def __init__(
        self,
        functions: Sequence[Statement],
        helpers: Helpers,
        value: str,
        writable: Sequence[str] = (),
        *,
        reports_reads: bool = False,
    ) -> None:
        own = Usage.union(function.usage for function in functions)
        self.statements = [*helpers.needed_by(own), *functions]
        self.usage = usage = Usage.union(statement.usage for statement in self.statements)
        self.place = functions[-1].source.place()
        self.lazy = helpers.lazy
        self.reports_reads = reports_reads and "files" in usage.names
        self.wanted_whole: set[slices.Path] = set()  # kept for `Slicer`; it affects speed only
        self.sites: dict[int, str] = {}  # the places of the conditions that it reports on
        self._value = value
        self._writes = [name for name in writable if usage.mutates and name in usage.names]
        self._programs: dict[tuple[tuple[str, ...], bool], Program] = {}

    def program(self, inputs: tuple[str, ...], sliced: bool = False) -> "Program":
        """The script as a function of these inputs. If `sliced`, the first of them may be slices."""
        if (program := self._programs.get((inputs, sliced))) is None:
            body = self._guarded[0] if sliced and self._guarded else self._body()
            program = self._programs[inputs, sliced] = Program(
                self, body, self._ending(sliced), inputs, sliced
            )
        return program

    @functools.cached_property
    def traced(self) -> "Script":
        """The form that reports its branches, as `tracing.traced` describes."""
        twin = copy.copy(self)
        twin.statements, twin._value, twin.sites = tracing.traced(self.statements, self._value)
        twin._programs = {}
        vars(twin).pop("_guarded", None)
        return twin

    @property
    def literal_keys(self) -> set[str | int] | None:
        """The literals that it may use as keys of a slice, or None if it must not be sent slices."""
        return self._guarded and self._guarded[1]

    def constants(self) -> list[str | int | float]:
        """The literals in the author's code, the functions' before the helpers'."""
        return self._constants

    @functools.cached_property
    def _constants(self) -> list[str | int | float]:
        nodes = (node for statement in reversed(self.statements) for node in ast.walk(statement.node))
        values = (node.value for node in nodes if isinstance(node, ast.Constant))
        return [
            value for value in values if isinstance(value, str | int | float) and not isinstance(value, bool)
        ]

    @functools.cached_property
    def _guarded(self) -> tuple[list[ast.stmt], set[str | int]] | None:
        try:
            return None if self.usage.dynamic else guarding_slices(self._body())
        except RecursionError:
            return None

    def _body(self) -> list[ast.stmt]:
        body = [statement.node for statement in self.statements]
        return reporting_reads(body) if self.reports_reads else body

    def _ending(self, sliced: bool) -> str:
        changed = _CHANGED | {"state": "**_wg_state(state)"} if sliced else _CHANGED
        ending = f"return _wg_result({self._value}, {{{', '.join(changed[name] for name in self._writes)}}})"
        return f"_wg_files = dict(files)\n{ending}" if "files" in self._writes else ending


class Program:
    """One form of a script, as text: `python` for this process, and `definition` for the sandbox.

    There, the function `entry` runs it, given `name` and a job's inputs.
    """

    def __init__(
        self, script: Script, body: list[ast.stmt], ending: str, inputs: Sequence[str], sliced: bool
    ) -> None:
        self.shares = script.usage.shares
        self.weight = 1.0  # how many jobs one of its own counts as in a batch; it affects speed only
        self._statements = script.statements
        self._opening = parse_python(REPORTERS).body if script.reports_reads else []
        (whole,) = parse_python(f"def _({', '.join(inputs)}): pass").body
        assert isinstance(whole, ast.FunctionDef)
        whole.body = self._opening + body + parse_python(ending).body
        # Never reached, but it gives a home to each name that a function declares `global`.
        declared = {name for node in ast.walk(whole) if isinstance(node, ast.Nonlocal) for name in node.names}
        whole.body += parse_python("".join(f"{name} = None\n" for name in sorted(declared))).body
        text = ast.unparse(whole) + "\n"
        name = "_wg_script_" + digest_of(text, script.lazy)
        self.python = text.replace("_", name, 1)
        self._code = lazy_generators(self.python) if script.lazy else self.python
        # What it calls comes after it, so that its lines stay.
        self.definition = self._code + _LIBRARY
        if self._code != self.python:
            self.definition += PRELUDE
        if sliced:
            self.definition += slices.LIBRARY
        self.name, self.entry = name, "_wg_enter_sliced" if sliced else "_wg_enter"

    def error(self, failure: Failure) -> LogicError:
        """A failure, placed at the innermost line of the author's that it passed."""
        places = (self._places.get(frame.span[0]) for frame in reversed(failure.frames))
        place, message = next(filter(None, places), self._statements[-1].source.place()), str(failure)
        return LogicError(message, None if self._was_raised(failure) else Fault(place, message), place)

    def _was_raised(self, failure: Failure) -> bool:
        """Whether a `raise` statement made the exception, and not the expression in it."""
        if failure.limit or not failure.frames or failure.type == "NameError":
            return False
        return failure.frames[-1].span in self._raise_spans

    @functools.cached_property
    def _places(self) -> dict[int, str]:
        places = {}
        (whole,) = parse_python(self._code).body
        assert isinstance(whole, ast.FunctionDef)
        for generated, statement in zip(whole.body[len(self._opening) :], self._statements, strict=False):
            for new, old in zip(_line_starts(generated), _line_starts(statement.node), strict=False):
                places[new.lineno] = statement.source.place(getattr(old, "lineno", 1))
        return places

    @functools.cached_property
    def _raise_spans(self) -> set[tuple[int, int, int | None, int]]:
        lines = [line.encode() for line in self._code.split("\n")]

        def column(line: int | None, offset: int | None) -> int:  # ast counts bytes; Monty, characters
            return len(lines[(line or 1) - 1][:offset].decode()) + 1

        def span(part: ast.expr) -> tuple[int, int, int | None, int]:
            start, end = column(part.lineno, part.col_offset), column(part.end_lineno, part.end_col_offset)
            return part.lineno, start, part.end_lineno, end

        return {
            span(part)
            for node in ast.walk(parse_python(self._code))
            if isinstance(node, ast.Raise)
            for part in filter(None, (node.exc, node.cause))
        }


def _line_starts(root: ast.AST) -> list[ast.stmt | ast.ExceptHandler]:
    return [node for node in ast.walk(root) if isinstance(node, ast.stmt | ast.ExceptHandler)]
