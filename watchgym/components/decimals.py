"""Refuse the numbers of a table whose point may mark thousands."""

import re
from collections.abc import Iterable, Sequence

from watchgym.core.errors import UsageError
from watchgym.core.tables import Row

_WITH_COMMA = re.compile(r"-?\d+,\d+")
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def refuse_thousands_points(rows: Sequence[Row], columns: Iterable[str]) -> None:
    """Where a comma is the decimal mark, 1.200 is likely to mean 1200."""
    names = list(columns)
    if not any(_WITH_COMMA.fullmatch(row.cells[name]) for row in rows for name in names):
        return
    for place, cells in rows:
        for name in names:
            if _EITHER_WAY.fullmatch(cells[name]):
                raise UsageError(
                    f"{place}: {name} is {cells[name]!r}, whose point may mark thousands, since other"
                    " numbers have a decimal comma; write numbers without thousands marks"
                )
