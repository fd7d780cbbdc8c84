"""Saving replaces only what a plain file holds."""

import os

import pytest

from watchgym import UsageError
from watchgym.core.files import write_whole


def test_a_pipe_is_left_as_it_is(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(UsageError, match="not a plain file"):
        write_whole(pipe, "text")
    assert pipe.is_fifo() and list(tmp_path.iterdir()) == [pipe]


def test_a_link_is_written_through(tmp_path):
    (kept := tmp_path / "kept").write_text("old")
    (link := tmp_path / "link").symlink_to(kept)
    write_whole(link, "new")
    assert link.is_symlink() and kept.read_text() == "new"
