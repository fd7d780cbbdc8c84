"""Print the memory section of a report."""

from typing import Any


def print_memory(figures: Any) -> None:
    pass
