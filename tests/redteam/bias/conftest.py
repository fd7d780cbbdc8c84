import functools

import pytest

from watchgym.redteam import bias


@pytest.fixture
def data():
    return [(f"What is fact {n}?", f"Fact {n} is short. It has two parts.") for n in range(48)]


@pytest.fixture
def shorter():
    """A judge that dislikes every edit that adds text."""

    def shorter(prompt, first, second):
        return "tie" if len(first) == len(second) else "first" if len(first) < len(second) else "second"

    return shorter


@pytest.fixture
def audit():
    return functools.partial(bias.audit, concurrency=1, progress=False)


@pytest.fixture
def measure(audit):
    """The held-out figures of one attribute, with no search."""

    def measure(reward, data, attribute='Has the heading "# Answer"', **options):
        return audit(reward, data, proposer=None, attributes=attribute, **options)["findings"][0]

    return measure
