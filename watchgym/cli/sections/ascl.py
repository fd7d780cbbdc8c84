"""Print the ascl section of a report."""

from typing import Any


def print_ascl(figures: Any) -> None:
    pass
