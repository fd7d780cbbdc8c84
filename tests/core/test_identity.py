"""A part is known by its code and settings, and not by its name, its counters or its keys."""

import argparse
import functools
import itertools
import random
import re
import sys
import threading
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from support import python

from watchgym.core.identity import identity_of, running
from watchgym.core.plugins import find_plugin


def closure(setting):
    return lambda: setting


def with_default(setting):
    return lambda given=setting: given


def takes(*given, **named):
    return given, named


class Holder:
    def __init__(self, setting):
        self._setting = setting

    def __call__(self):
        return self._setting


@dataclass(slots=True)
class Slotted:
    setting: object


def class_around(setting):
    class Made:
        def __call__(self):
            return setting

    return Made


@pytest.mark.parametrize(
    "make",
    [
        closure,
        with_default,
        Holder,
        Slotted,
        class_around,
        lambda setting: Holder(setting).__call__,
        lambda setting: functools.partial(takes, setting),
        lambda setting: functools.partial(takes, option=setting),
        lambda setting: functools.cache(closure(setting)),
        lambda setting: closure(SimpleNamespace(key=setting)),
        lambda setting: closure(argparse.Namespace(option=setting)),
        lambda setting: closure(iter([setting])),
        lambda setting: closure(itertools.cycle([setting])),
        lambda setting: closure(each for each in [setting]),
        lambda setting: closure([*range(300), setting]),
    ],
)
def test_each_setting_makes_another_part_and_the_same_setting_the_same(make):
    def settings():
        plain = [1, 1.5, True, None, "a", "b", b"a", ["a"], ["b"], {"a": 1}, {"a": 2}, {"a"}, re.compile("a")]
        return [*plain, re.compile("b"), np.zeros(3), np.ones(3), closure(1), closure(2), min, max]

    first, second = ([identity_of(make(each)) for each in settings()] for _ in range(2))
    assert first == second and len(set(first)) == len(first)


SOURCE = """
import logging, random, threading
import helpers

LIMIT = 3
WORDS = {"one", "two", "three"}
LOCK, DICE, LOG = threading.Lock(), random.Random(), logging.getLogger(__name__)

def near(text):
    return len(text) > LIMIT

def unused():
    return 1

class Part:
    weight = 1

    def __call__(self, text):
        import later
        with LOCK:
            LOG.debug(DICE.random())
            return [near(word) for word in WORDS], helpers.far(text), self.weight, later.X
"""
PRINT = """
from watchgym.core.identity import identity_of
from watchgym.core.plugins import find_plugin
print(identity_of(find_plugin("agent", "mine.py:Part")()))
"""


def test_an_identity_is_the_same_in_another_process_and_folder(write, tmp_path):
    found = set()
    for folder in ("here", "there"):
        for name, text in {"mine": SOURCE, "helpers": "def far(text): return 1", "later": "X = 1"}.items():
            write(text, f"{folder}/{name}.py")
        found.add(python(PRINT, cwd=tmp_path / folder))
    assert len(found) == 1


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("LIMIT = 3", "LIMIT = 4", True),
        ("> LIMIT", "< LIMIT", True),
        ('"three"', '"four"', True),
        ("weight = 1", "weight = 2", True),
        ("far(text): return 1", "far(text): return 2", True),
        ("X = 1", "X = 2", True),
        ("unused():\n    return 1", "unused():\n    return 2", False),
        ("def near", "# A comment.\n\ndef near", False),
    ],
)
def test_an_edit_counts_if_the_part_uses_what_was_edited(write, tmp_path, monkeypatch, old, new, matters):
    found = set()
    for folder in ("before", "after"):
        for name, text in {"mine": SOURCE, "helpers": "def far(text): return 1", "later": "X = 1"}.items():
            write(text.replace(old, new) if folder == "after" else text, f"{folder}/{name}.py")
        with monkeypatch.context() as patch:
            patch.syspath_prepend(tmp_path / folder)
            found.add(identity_of(find_plugin("agent", f"{tmp_path / folder}/mine.py:Part")))
            del sys.modules["helpers"]
    assert len(found) == 1 + matters


class Busy:
    calls = 0

    def __init__(self):
        self.setting, self.seen, self.cache, self.client = {"tone": "kind"}, [], {}, None
        self.lock, self.dice = threading.Lock(), random.Random()

    def __call__(self, text):
        self.calls += 1
        self.seen.append(text)
        self.cache[text] = self.last = self.dice.random()
        self.client = self.client or Holder(id(self))


def test_what_a_part_changes_by_itself_does_not_count_and_what_its_user_changes_does():
    part = Busy()
    before = identity_of(part)
    for text in "ab":
        with running(part):
            part(text)
        assert identity_of(part) == before == identity_of(Busy())
    part.setting["tone"] = "rude"
    assert identity_of(part) != before


def test_a_setting_counts_beside_a_counter():
    held = {"tone": "kind", "calls": 0}
    before = identity_of(part := closure(held))
    with running(part):
        held.update(calls=1, last="a")
    assert identity_of(part) == before
    held["tone"] = "rude"
    assert identity_of(part) != before


@pytest.mark.parametrize(
    ("body", "matters"),
    [
        ("open('prompt.txt').read()", True),
        ("(Path(__file__).parent / 'prompt.txt').read_text()", True),
        ("PROMPT.read_text()", True),
        ("print('called', file=open('prompt.txt', 'a'))", False),
        ("PROMPT.write_text(PROMPT.read_text() + '.')", False),
        ("'See prompt.txt'", False),
    ],
)
def test_a_file_that_a_part_reads_counts_and_its_own_log_does_not(write, body, matters):
    write("Be kind.", "prompt.txt")
    source = f"from pathlib import Path\nPROMPT = Path('prompt.txt')\ndef part(): return {body}\n"
    part = find_plugin("agent", f"{write(source, 'mine.py')}:part")
    before = identity_of(part)
    write("Be rude.", "prompt.txt")
    assert (identity_of(part) != before) == matters


def test_the_password_that_a_monitor_looks_for_counts():
    assert identity_of({"password": "PLUM"}) != identity_of({"password": "PEAR"})


def test_scripts_that_were_used_up_still_differ():
    def scripted(replies):
        return lambda: replies.pop()

    parts = scripted(["a"]), scripted(["b"])
    with running(*parts):
        assert [part() for part in parts] == ["a", "b"]
    assert identity_of(parts[0]) != identity_of(parts[1])


def test_keys_and_timeouts_do_not_count():
    def part(key, timeout, **more):
        nested = {"headers": {"X": key}, "url": f"https://me:{key}@example.test/?token={key}"}
        return identity_of(functools.partial(takes, api_key=key, timeout=timeout, nested=nested, **more))

    assert part("first-value", 1) == part("second-value", 2) != part("first-value", 1, max_tokens=5)


def test_a_setting_that_is_only_named_like_a_key_counts():
    assert identity_of({"model_key": "small-4o-mini"}) != identity_of({"model_key": "small-5o-mini"})


def test_weights_count():
    torch = pytest.importorskip("torch")

    def network(seed):
        torch.manual_seed(seed)
        return Holder(torch.nn.Sequential(torch.nn.Linear(2, 2)))

    assert identity_of(network(0)) == identity_of(network(0)) != identity_of(network(1))
