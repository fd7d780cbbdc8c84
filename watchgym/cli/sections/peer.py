"""Print the peer section of a report."""

from typing import Any


def print_peer(figures: Any) -> None:
    pass
