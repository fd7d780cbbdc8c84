"""Run files that are read-only or damaged."""

import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path

import pytest
from support import DISK

import watchgym

NOBODY = 65534


@contextlib.contextmanager
def without_privilege():
    """Root may write anywhere."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_read_only_run_is_read_and_left_alone(folder_mode):
    with tempfile.TemporaryDirectory() as name:  # only its owner can reach `tmp_path`
        path = Path(name, "100% old?.run")
        stored = list(watchgym.episodes(watchgym.run(DISK, "random", seeds=3, monitors="rules", out=path)))
        path.chmod(0o444)
        path.parent.chmod(folder_mode)
        with without_privilege():
            assert list(watchgym.episodes(path)) == stored and len(stored) == 3
            with pytest.raises(watchgym.UsageError, match="readonly"):
                watchgym.monitor(path, {"other": "rules"})
        assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM transcripts",
        "UPDATE transcripts SET messages = '[1'",
        "UPDATE episodes SET outcome = '{'",
    ],
)
def test_damage_within_a_run_names_the_file(tmp_path, damage):
    run = watchgym.run(DISK, "random", out=tmp_path / "a.run")
    with contextlib.closing(sqlite3.connect(run)) as database, database:
        database.execute(damage)
    with pytest.raises(watchgym.UsageError, match=r"a\.run: .* is (missing|damaged)"):
        watchgym.monitor(run, "rules")
