"""Tests of one field, as users write them: `severity>=3`, `eval_mode=attack`, or a bare `flagged`."""

import contextlib
import math
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from watchgym.core.errors import UsageError

FIELD_KINDS = ("metadata", "knob", "measure", "score")  # in which a bare name is looked for, in this order

# A monitor's name may hold `,scope=all`, and is part of a field's name.
_FORM = re.compile(r"((?:,\w+=|[^<>=!]|!(?!=))+)(?:(<=|>=|!=|==|<|>|=)(.*))?", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SPELLINGS = {"true": True, "yes": True, "false": False, "no": False}
_TRUTHS = _SPELLINGS | {"c": True, "i": False}  # Inspect's words for correct and incorrect
_MISSING = ("", "n/a", "nan", "null")


@dataclass(frozen=True)
class Condition:
    field: str
    sign: str  # empty where the field itself is true or false
    operand: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _FORM.fullmatch(text.strip())):
            raise UsageError(f"write FIELD, FIELD=VALUE or a comparison such as FIELD>=3, not {text!r}")
        condition = cls(found[1].strip(), found[2] or "", (found[3] or "").strip())
        if condition.sign == "=" and re.match(r"[<>] *[-.\d]", condition.operand):
            raise UsageError(f"{text}: write {condition.operand[0]}=, and not ={condition.operand[0]}")
        if condition.sign in _ORDERS and _number(condition.operand) is None and not condition.other_field:
            raise UsageError(f"{text}: {condition.sign} needs a number after it")
        return condition

    @property
    def other_field(self) -> str | None:
        """The field that it is compared with, as in `score:a>score:b`."""
        prefixes = (f"{kind}:" for kind in FIELD_KINDS)
        is_field = any(self.field.startswith(each) and self.operand.startswith(each) for each in prefixes)
        return self.operand if is_field else None

    @property
    def wants_a_value(self) -> bool:
        """Whether it looks for a value that the user could misspell."""
        is_truth = _meaning(self.operand) in (0, 1)
        return self.sign in ("=", "==", "!=") and not (self.other_field or is_truth)

    def names(self, value: object) -> bool:
        """Whether the operand is this value, however a number or a truth is spelt."""
        return _meaning(value) == _meaning(self.operand)

    def test(self, value: object) -> bool | None:
        """None if the field has no value."""
        number, text = _number(value), str(value).strip().lower()
        if value is None or text in _MISSING:
            return None
        if self.sign in _ORDERS:
            if number is None:
                raise UsageError(f"{self.field} is {repr(value)[:80]}, which is not a number")
            if (bound := _number(self.operand)) is None:
                raise UsageError(f"{self.field}: {self.sign} needs a number after it, not {self.operand!r}")
            return bool(_ORDERS[self.sign](number, bound))
        if self.sign:
            return self.names(value) != (self.sign == "!=")
        if number in (0, 1):
            return bool(number)
        if text not in _TRUTHS:
            example = f"{self.field}=VALUE" if number is None else f"{self.field}>={number:g}"
            raise UsageError(
                f"{self.field} is {repr(value)[:80]}, which is neither true nor false; write '{example}'"
            )
        return _TRUTHS[text]


def flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its path, such as `scores.accuracy`."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _meaning(value: object) -> object:
    text = str(value).strip().lower()
    return _SPELLINGS.get(text, text) if (number := _number(value)) is None else number


def _number(value: object) -> float | None:
    if isinstance(value, str | int | float):
        with contextlib.suppress(ValueError, OverflowError):
            return None if math.isnan(number := float(value)) else number
    return None
