"""Find labelled clips: FOLDER/real, and a folder beside it for each generator."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from watchgym.components.video.containers import VideoError
from watchgym.components.video.reading import Stream
from watchgym.components.video.synthetic import REAL
from watchgym.core.errors import UsageError
from watchgym.core.progress import progress_bar

ENDINGS = (
    *(".3gp", ".avi", ".flv", ".gif", ".h264", ".hevc", ".ivf", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
)

_REAL_NAMES = (REAL, "0_real")
_GENERATED_NAMES = ("generated", "fake", "1_fake")  # their subfolders, if any, are the generators
_LAYOUT = "put camera clips in real/, and each generator's in a folder beside it"


@dataclass(frozen=True, slots=True)
class Clip:
    path: Path
    kind: str  # `real`, or the generator
    digest: str
    stream: Stream


def videos_in(folder: Path) -> list[Path]:
    """At any depth. Hidden files and folders, such as the `._clip.mp4` that macOS leaves, are passed over."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if name[0] != "." and name.lower().endswith(ENDINGS)]
    return sorted(found)


def labelled(folder: str | os.PathLike[str]) -> dict[Path, str]:
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise UsageError(f"there is no folder {root}")
    kinds = {path: _kind(path, root) for path in videos_in(root)}
    _require_both(root, set(kinds.values()))
    return kinds


def read_clips(
    folder: str | os.PathLike[str], read: Callable[[Path], Stream], *, skip_unreadable: bool, progress: bool
) -> Iterator[Clip | Path]:
    """Each clip, or its path if it was skipped."""
    kinds, seen = labelled(folder), set()
    with progress_bar("Reading clips", len(kinds), show=progress) as advance:
        for path, kind in kinds.items():
            try:
                stream = read(path)
            except VideoError as error:
                if not skip_unreadable:
                    raise VideoError(f"{error}\n  hint: --skip-unreadable leaves such files out") from None
                logging.getLogger("watchgym").warning("%s", error)
                yield path
            else:
                seen.add(kind)
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
                yield Clip(path, kind, digest, stream)
            advance()
    _require_both(Path(folder), seen)


def _kind(path: Path, root: Path) -> str:
    folders = path.relative_to(root).parts[:-1]
    if not folders:
        raise UsageError(f"{path} has no label: {_LAYOUT}")
    if any(name.strip().lower() in _REAL_NAMES for name in folders):
        return REAL
    return folders[1] if folders[0].lower() in _GENERATED_NAMES and folders[1:] else folders[0]


def _require_both(root: Path, kinds: set[str]) -> None:
    if REAL not in kinds or len(kinds) < 2:
        raise UsageError(f"{root} has no {'generated' if REAL in kinds else REAL} clips to read: {_LAYOUT}")
