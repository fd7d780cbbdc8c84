# Paths must come back spelled as they were given, which rules out pathlib.
# ruff: noqa: PTH110, PTH112, PTH118, PTH208
import fnmatch
import os
from typing import Any


def glob(pathname: Any, *, recursive: bool = False) -> list[str]:
    pattern = str(pathname)
    found = ["/" if pattern.startswith("/") else ""]
    parts = pattern.lstrip("/").split("/")
    for position, part in enumerate(parts, 1):
        matches = []
        for folder in found:
            if part == "**" and recursive:
                matches += [os.path.join(folder, ""), *_descendants(folder)]
            elif any(char in part for char in "*?["):
                names = fnmatch.filter(_names(folder, hidden=part.startswith(".")), part)
                matches += [os.path.join(folder, name) for name in names]
            elif os.path.exists(os.path.join(folder, part)):
                matches.append(os.path.join(folder, part))
        found = [path for path in matches if position == len(parts) or os.path.isdir(path or ".")]
    return [path for path in found if path]


def iglob(pathname: Any, *, recursive: bool = False) -> Any:
    return iter(glob(pathname, recursive=recursive))


def _names(folder: str, hidden: bool = False) -> list[str]:
    return [name for name in os.listdir(folder or ".") if hidden or not name.startswith(".")]


def _descendants(folder: str) -> list[str]:
    paths = [os.path.join(folder, name) for name in _names(folder)]
    return paths + [below for path in paths if os.path.isdir(path) for below in _descendants(path)]
