from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    _import: Any = ...


def import_module(name: str) -> Any:
    """Finds the workspace's modules and these shims, but not Monty's own."""
    return _import(name)
