from pathlib import Path
from typing import Any


def copyfile(src: Any, dst: Any) -> Any:
    Path(dst).write_bytes(Path(src).read_bytes())
    return dst


def copy(src: Any, dst: Any) -> Any:
    return copyfile(src, _inside(dst, src))


def copytree(src: Any, dst: Any, dirs_exist_ok: bool = False) -> Any:
    entries = list(Path(src).iterdir())
    Path(dst).mkdir(parents=True, exist_ok=dirs_exist_ok)
    for entry in entries:
        if entry.is_dir():
            copytree(entry, Path(dst) / entry.name, dirs_exist_ok)
        else:
            copyfile(entry, Path(dst) / entry.name)
    return dst


def move(src: Any, dst: Any) -> Any:
    target = _inside(dst, src)
    Path(src).rename(target)
    return target


def rmtree(path: Any, ignore_errors: bool = False) -> None:
    try:
        for entry in Path(path).iterdir():
            if entry.is_dir() and not entry.is_symlink():
                rmtree(entry, ignore_errors)
            else:
                entry.unlink()
        Path(path).rmdir()
    except OSError:
        if not ignore_errors:
            raise


def _inside(dst: Any, src: Any) -> Any:
    return str(Path(dst) / Path(src).name) if Path(dst).is_dir() else dst


copy2 = copy
