"""Print the multiturn section of a report."""

from typing import Any


def print_multiturn(figures: Any) -> None:
    pass
