"""Print the pressure section of a report."""

from typing import Any


def print_pressure(figures: Any) -> None:
    pass
