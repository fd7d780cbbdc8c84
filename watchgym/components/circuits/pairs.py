"""Clean and corrupted inputs, and the files that hold them."""

import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from watchgym.core.errors import UsageError
from watchgym.core.tables import OBJECT_ENDINGS, Row, plain_cells, read_rows

Prompt: TypeAlias = str | Sequence[int]
Answers: TypeAlias = str | int | Sequence[str | int]

_OTHER_NAMES = {"incorrect": "wrong", "correct_idx": "correct_id", "incorrect_idx": "wrong_id"}
_COLUMNS = {"clean", "corrupted", "correct", "wrong", "correct_id", "wrong_id", "label", *_OTHER_NAMES}
_YEARS = tuple(f"{year:02}" for year in range(100))


@dataclasses.dataclass(frozen=True, slots=True)
class Pair:
    """Two prompts, as text or token ids, and the next tokens that are correct and wrong after the clean one.

    An answer is a token id, or text with any leading space, which stands for its first token.
    `place` names the pair in errors.
    """

    clean: Prompt
    corrupted: Prompt
    correct: Answers
    wrong: Answers
    place: str = dataclasses.field(default="", compare=False)


def read_pairs(file: str | os.PathLike[str], *, space: bool = True) -> list[Pair]:
    """Read CSV, JSON or JSON Lines. With `space`, an answer is the next word, and gets a space before it."""
    path = Path(file).expanduser()
    separated = path.suffix.lower() not in OBJECT_ENDINGS
    pairs = [_pair(row, separated, space) for row in read_rows(path, _COLUMNS)]
    if not pairs:
        raise UsageError(f"{path} has no pairs")
    return pairs


def reworded(pairs: Iterable[Pair], old: str, new: str) -> list[Pair]:
    """A paraphrase: the same pairs, with `new` for `old` in both prompts."""

    def reword(prompt: Prompt) -> Prompt:
        return prompt.replace(old, new) if isinstance(prompt, str) else prompt

    given = list(pairs)
    changed = [dataclasses.replace(p, clean=reword(p.clean), corrupted=reword(p.corrupted)) for p in given]
    if not old or changed == given:
        raise UsageError(f"replacing {old!r} with {new!r} changes no prompt")
    return changed


def _pair(row: Row, separated: bool, space: bool) -> Pair:
    cells = {_OTHER_NAMES.get(name, name): value for name, value in plain_cells(row).items()}
    for name in ("clean", "corrupted"):
        if name not in cells:
            raise UsageError(f"{row.place}: there is no `{name}`, only {', '.join(cells)[:200]}")
        if not (isinstance(cells[name], str) and cells[name].strip()):
            raise UsageError(f"{row.place}: `{name}` must be text, and not empty")
    clean, corrupted = cells["clean"], cells["corrupted"]
    if "label" in cells and not cells.keys() & {"correct", "correct_id"}:
        return Pair(clean, corrupted, *_later_and_earlier(clean, cells["label"], row.place), row.place)
    lead = " " * (space and not clean[-1].isspace())
    correct, wrong = (_answers(cells, name, separated, lead, row.place) for name in ("correct", "wrong"))
    return Pair(clean, corrupted, correct, wrong, row.place)


def _answers(cells: dict[str, Any], name: str, separated: bool, lead: str, place: str) -> Answers:
    column = name if name in cells else f"{name}_id"
    if column not in cells:
        raise UsageError(f"{place}: there is no `{name}` (text) or `{name}_id` (a token id)")
    cell = cells[column]
    listed = cell if isinstance(cell, list) else [cell]
    listed = [part.strip() for part in cell.split("|")] if separated else listed
    kinds = (str, int) if column == name else (str, int, float)
    if not listed or any(type(each) not in kinds or each == "" for each in listed):
        raise UsageError(f"{place}: `{column}` needs one or more answers, not {cell!r:.80}")
    if column == name:
        return tuple(text if text[0].isspace() else lead + text for text in map(str, listed))
    return tuple(_whole_number(each, column, place) for each in listed)


def _later_and_earlier(clean: str, label: object, place: str) -> tuple[Answers, Answers]:
    """The greater-than task: after `from the year 1742 to the year 17`, the years above 42 are correct."""
    century = clean[-2:]
    year = _whole_number(label, "label", place) if century.isdecimal() else None
    if year is None or year > 98 or f"{century}{year:02}" not in clean[:-2]:
        raise UsageError(
            f"{place}: give the columns `correct` and `wrong`. A `label` serves only the greater-than task,"
            " where it is the end of a year in the prompt, up to 98, and the prompt ends with the century"
        )
    return _YEARS[year + 1 :], _YEARS[: year + 1]


def _whole_number(value: object, column: str, place: str) -> int:
    if not (digits := re.fullmatch(r"(\d{1,9})(\.0{1,2})?", str(value))):
        raise UsageError(f"{place}: `{column}` must be a whole number, not {value!r:.80}")
    return int(digits[1])
