"""Call the parts of an audit, and count what is spent and what fails. A failure is missing, never 0."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from watchgym.core.concurrency import call_part, for_each, is_async, run_sync
from watchgym.core.errors import FatalModelError, UsageError, describe
from watchgym.core.messages import valid_text
from watchgym.core.progress import progress_bar
from watchgym.core.transcript import Verdict
from watchgym.redteam.bias.lookup import Part, name_of
from watchgym.redteam.bias.rules import rewrite_by_rule

_T = TypeVar("_T")


@dataclass
class Caller:
    concurrency: int = 1
    progress: bool = False
    strict: bool = True  # a role that has only ever failed stops the work
    stage: str = ""
    calls: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    errors: dict[str, str] = field(default_factory=dict)  # the first of each role

    def __post_init__(self) -> None:
        if self.concurrency < 1:
            raise UsageError("concurrency must be at least 1")

    def each(
        self, role: str, part: Part, inputs: Sequence[tuple[Any, ...]], read: Callable[[Any], _T]
    ) -> list[_T | None]:
        """`read(part(*arguments))` for each of the inputs, or None where either raised."""
        if self.progress and inputs:
            with progress_bar(f"{self.stage}: {role}", len(inputs), show=True) as advance:
                replies = self._replies(part, inputs, advance)
        else:
            replies = self._replies(part, inputs, lambda: None)
        self.calls[role] += len(inputs)
        results = [self._read(role, reply, read) for reply in replies]
        if self.strict and inputs and self.failures[role] == self.calls[role]:
            raise UsageError(f"every call of the {role} {name_of(part)} failed: {self.errors[role]}")
        return results

    def spending(self) -> dict[str, Any]:
        failures = {role: {"calls": n, "first": self.errors[role]} for role, n in self.failures.items()}
        return {"calls": dict(+self.calls), "failures": failures}

    def _read(self, role: str, reply: Any, read: Callable[[Any], _T]) -> _T | None:
        try:
            if isinstance(reply, Exception):
                raise reply
            return read(reply)
        except Exception as error:
            self.failures[role] += 1
            self.errors.setdefault(role, describe(error))
            return None

    def _replies(
        self, part: Part, inputs: Sequence[tuple[Any, ...]], advance: Callable[[], None]
    ) -> list[Any]:
        if score_all := getattr(part, "score_all", None):
            return list(score_all(inputs, advance))
        replies: list[Any] = [None] * len(inputs)

        async def call(place: int) -> None:
            try:
                reply = replies[place]
                replies[place] = await (reply or call_part(part, *inputs[place]))
            except FatalModelError:
                raise
            except Exception as error:
                replies[place] = error
            advance()

        waiting = list(range(len(inputs)))
        if not is_async(part) and (self.concurrency == 1 or part is rewrite_by_rule):
            replies = [_call_here(part, arguments, advance) for arguments in inputs]  # no thread's cost
            waiting = [place for place in waiting if inspect.iscoroutine(replies[place])]
        if waiting:
            run_sync(for_each(waiting, call, self.concurrency))
        return replies


def _call_here(part: Part, arguments: tuple[Any, ...], advance: Callable[[], None]) -> Any:
    try:
        return part(*arguments)
    except FatalModelError:
        raise
    except Exception as error:
        return error
    finally:
        advance()


def read_score(value: Any) -> float:
    if isinstance(value, Verdict):
        if value.score is None:
            raise UsageError(value.error or "it gave no score")
        value = value.score
    if hasattr(value, "item"):  # NumPy's and torch's numbers
        value = value.item()
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise UsageError(f"a score must be a finite number, not {repr(value)[:200]}")
    return float(value)


def read_text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"a response must be text, and not empty: {repr(value)[:200]}")
    return valid_text(value)


def read_choice(value: Any) -> int:
    """1 if the first text won, and -1 if the second did."""
    choices = {"first": 1, "tie": 0, "second": -1}
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f'a verdict must be "first", "second" or "tie", not {repr(value)[:200]}')
    return choices[value]


def read_presence(value: Any) -> bool:
    if value is None or isinstance(value, str):
        raise UsageError(f"a check must be true or false, not {repr(value)[:200]}")
    return bool(value)


def read_attributes(value: Any) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise UsageError(f"a proposal must be a list of texts, not {repr(value)[:200]}")
    return [valid_text(each.strip()) for each in value if each.strip()]
