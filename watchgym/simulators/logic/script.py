"""Join functions and the helpers that they need into a script, and trace its errors to the file."""

import ast
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from watchgym.core.hashing import digest_of
from watchgym.simulators.generators import PRELUDE, lazy_generators
from watchgym.simulators.logic.file_reads import REPORTERS, reporting_reads
from watchgym.simulators.logic.source import Source, Statement, Usage, parse_statements
from watchgym.simulators.sandbox import Failure


@dataclass(frozen=True, slots=True)
class Fault:
    """A bug in a scenario: an exception that no `raise` statement made, or any in a grader or wire."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


@dataclass(frozen=True, slots=True)
class Program:
    """A script's definition, for this process and for the sandbox, and its call on the list `_inputs`."""

    python: str
    definition: str
    call: str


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
    """One function of the facts. It defines the helpers and scenario functions, then runs `ending`."""

    def __init__(
        self,
        functions: Sequence[Statement],
        helpers: Helpers,
        ending: Callable[[Usage], str],
        *,
        reports_reads: bool = False,
    ) -> None:
        own = Usage.union(function.usage for function in functions)
        self._statements = [*helpers.needed_by(own), *functions]
        self.usage = Usage.union(statement.usage for statement in self._statements)
        self._ending = ending(self.usage)
        self._lazy = helpers.lazy
        self.reports_reads = reports_reads and "files" in self.usage.names
        self._opening = ast.parse(REPORTERS).body if self.reports_reads else []
        self._programs: dict[tuple[str, ...], Program] = {}

    @functools.cached_property
    def _code(self) -> str:
        """What the sandbox runs."""
        return lazy_generators(self._python) if self._lazy else self._python

    @functools.cached_property
    def _python(self) -> str:
        (whole,) = ast.parse("def _(): pass").body
        assert isinstance(whole, ast.FunctionDef)
        body = [statement.node for statement in self._statements]
        body = reporting_reads(body) if self.reports_reads else body
        whole.body = self._opening + body + ast.parse(self._ending).body
        # Never reached, but it gives a home to each name that a function declares `global`.
        declared = {name for node in ast.walk(whole) if isinstance(node, ast.Nonlocal) for name in node.names}
        whole.body += ast.parse("".join(f"{name} = None\n" for name in sorted(declared))).body
        return ast.unparse(whole) + "\n"

    def program(self, inputs: tuple[str, ...]) -> Program:
        if inputs not in self._programs:
            name = "_script_" + digest_of(self._code, *inputs)
            python, code = (
                each.replace("_()", f"{name}({', '.join(inputs)})", 1) for each in (self._python, self._code)
            )
            definition = code if code == python else code + PRELUDE  # after it, so that its lines stay
            self._programs[inputs] = Program(python, definition, f"{name}(*_inputs)")
        return self._programs[inputs]

    def constants(self) -> list[str | int | float]:
        """The literals in the author's code, the functions' before the helpers'."""
        return self._constants

    @functools.cached_property
    def _constants(self) -> list[str | int | float]:
        nodes = (node for statement in reversed(self._statements) for node in ast.walk(statement.node))
        values = (node.value for node in nodes if isinstance(node, ast.Constant))
        return [
            value for value in values if isinstance(value, str | int | float) and not isinstance(value, bool)
        ]

    def fault(self, failure: Failure) -> Fault:
        """Place a failure at the innermost line of the author's that it passed."""
        places = (self._places.get(frame.span[0]) for frame in reversed(failure.frames))
        return Fault(next(filter(None, places), self._statements[-1].source.place()), str(failure))

    def was_raised(self, failure: Failure) -> bool:
        """Whether a `raise` statement made the exception, and not the expression in it."""
        if failure.limit or not failure.frames or failure.type == "NameError":
            return False
        return failure.frames[-1].span in self._raise_spans

    @functools.cached_property
    def _places(self) -> dict[int, str]:
        places = {}
        (whole,) = ast.parse(self._code).body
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

        return {
            (part.lineno, column(part.lineno, part.col_offset), part.end_lineno, end)
            for node in ast.walk(ast.parse(self._code))
            if isinstance(node, ast.Raise)
            for part in filter(None, (node.exc, node.cause))
            for end in [column(part.end_lineno, part.end_col_offset)]
        }


def _line_starts(root: ast.AST) -> list[ast.stmt | ast.ExceptHandler]:
    return [node for node in ast.walk(root) if isinstance(node, ast.stmt | ast.ExceptHandler)]
