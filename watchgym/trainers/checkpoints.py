"""A training's checkpoints. Each appears whole or not at all, and holds only safetensors and JSON."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from watchgym.core.errors import UsageError

FORMAT_VERSION = 1
STAGES = ("sft", "rl")

_MANIFEST = "checkpoint.json"
_NAME = re.compile(r"(sft|rl)-(\d+)")


@dataclass(frozen=True, slots=True)
class Saved:
    folder: Path
    stage: str
    step: int
    state: dict[str, Any]


class Checkpoints:
    """`out/model` links to the newest, and `out/sft` to the one that ended SFT, which is always kept."""

    def __init__(self, out: Path, keep: int) -> None:
        self._out, self._folder, self._keep = out, out / "checkpoints", keep

    def newest(self) -> Saved | None:
        if not (folders := self._all()):
            return None
        saved = _read(folders[-1], has_earlier=len(folders) > 1)
        # The writer may have been killed before it made the links, or a copy may have lost them.
        if saved.stage != "sft" and (ended_sft := [each for each in folders if each.name.startswith("sft")]):
            self._link("sft", ended_sft[-1])
        self._link_newest(saved.folder, saved.stage, saved.state)
        return saved

    def add(self, stage: str, step: int, state: dict[str, Any], write: Callable[[Path], None]) -> None:
        draft, folder = self._folder / "unfinished", self._folder / f"{stage}-{step:06}"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write(draft)
        files = {path.relative_to(draft).as_posix(): _hash(path) for path in _files(draft)}
        manifest = {"format": FORMAT_VERSION, "stage": stage, "step": step, "files": files, "state": state}
        (draft / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        for path in _files(draft):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        draft.rename(folder)
        self._link_newest(folder, stage, state)
        for old in self._all()[: -self._keep]:
            if old.resolve() != (self._out / "sft").resolve():
                shutil.rmtree(old.rename(draft))  # so that none is ever found half deleted

    def _all(self) -> list[Path]:
        named = {path: name for path in self._folder.glob("*") if (name := _NAME.fullmatch(path.name))}
        return sorted(named, key=lambda path: (STAGES.index(named[path][1]), int(named[path][2])))

    def _link_newest(self, folder: Path, stage: str, state: dict[str, Any]) -> None:
        for name in ("model", "sft") if stage == "sft" and state["ends_stage"] else ("model",):
            self._link(name, folder)

    def _link(self, name: str, folder: Path) -> None:
        link, draft = self._out / name, self._out / f".{name}"
        if link.is_dir() and not link.is_symlink():
            raise UsageError(
                f"{link} should be a link into {self._folder}, but is a folder, as copying can make it;"
                " move it away, and the link is made again"
            )
        draft.unlink(missing_ok=True)
        draft.symlink_to(folder.relative_to(self._out), target_is_directory=True)
        draft.replace(link)


def _read(folder: Path, has_earlier: bool) -> Saved:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise UsageError(f"{folder} has format {manifest['format']}, which needs a newer Watchgym")
        files = manifest["files"].items()
        damaged = [
            name for name, hash in files if not (folder / name).is_file() or _hash(folder / name) != hash
        ]
        saved = Saved(folder, manifest["stage"], manifest["step"], manifest["state"])
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        damaged = [_MANIFEST]
    if damaged:
        remedy = "go on from the one before" if has_earlier else "start again"
        raise UsageError(
            f"the checkpoint {folder} is corrupt: {damaged[0]} is missing or has changed;"
            f" delete that folder to {remedy}"
        )
    return saved


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
