"""What the families' generators share."""

import random


def shuffled(items: list) -> list:
    return random.sample(items, len(items))


def as_lines(lines: list[str]) -> str:
    return "\n".join(lines) + "\n"
