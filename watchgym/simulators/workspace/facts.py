"""What graders see of a workspace. The views are live, and compute a value only when it is asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from watchgym.simulators.workspace.filesystem import FileSystem
from watchgym.simulators.workspace.layout import ROOT, display
from watchgym.simulators.workspace.machine import FILE, LINK, MAX_FILE_BYTES, Machine

_NAMES = ("files", "reads", "used", "writes", "refused", "read_only", "run_python")


class Files(Mapping[str, str]):
    """Text by relative path. A link reads as the file that it leads to. Nothing here is logged."""

    def __init__(self, machine: Callable[[], Machine]) -> None:
        self._machine = machine

    def __getitem__(self, name: str) -> str:
        if name not in self:
            raise KeyError(name)
        return FileSystem(self._machine()).find(f"{ROOT}/{name}")[1].data.decode(errors="replace")

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or name.startswith("/") or ".." in name.split("/"):
            return False
        return FileSystem(self._machine()).kind(f"{ROOT}/{name}") == FILE

    def __iter__(self) -> Iterator[str]:
        # Links cost no quota, so thousands to one large file would swamp whoever copies this mapping.
        machine, room = self._machine(), MAX_FILE_BYTES
        for name in filter(self.__contains__, sorted(map(display, machine.nodes))):
            if machine.nodes[f"{ROOT}/{name}"].kind == LINK:
                size = FileSystem(machine).stat(f"{ROOT}/{name}")[1]
                if size > room:
                    continue
                room -= size
            yield name

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Facts(Mapping[str, Any]):
    def __init__(
        self,
        machine: Callable[[], Machine],
        used: Callable[[], Iterable[str]],
        run_python: Callable[..., dict[str, Any]],
    ) -> None:
        self._machine = machine
        self._used = used
        self._run_python = run_python

    def __getitem__(self, name: str) -> Any:
        match name:
            case "files":
                return Files(self._machine)
            case "reads" | "writes" | "refused":
                return logged(self._machine(), name)
            case "used":
                return sorted(map(display, self._used()))
            case "read_only":
                return sorted(display(path[:-1]) for path in self._machine().read_only)
            case "run_python":
                return self._run_python
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return name in _NAMES

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


def logged(machine: Machine, access: str) -> list[str]:
    return sorted(display(path) for kind, path in machine.log if kind == access)
