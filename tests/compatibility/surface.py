"""The public surface, a line for each name. `python surface.py > surface.txt` records it."""

import importlib
import inspect
from pathlib import Path

import typer

import watchgym
from watchgym.cli.commands import app
from watchgym.envs.continuous import ContinuousEnv
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.team_env import AecTeamEnv, ParallelTeamEnv

PACKAGE = Path(watchgym.__file__).parent
# Users get these from a function or from `load`, so their constructors are free to change.
RETURNED = {"BinaryTable", "CompactGuard", "Detector", "Footprint", "LinearSet", "Result", "Rule", "Scores"}
RETURNED |= {"Start", "Sweep", "Training", "TreeSet"}


def public_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        if "\n__all__ = " in path.read_text(encoding="utf-8"):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            yield importlib.import_module(".".join(parts).removesuffix(".__init__"))


class Shown(str):
    __repr__ = str.__str__


def signature(value):
    """Without annotations, and with only the defaults that read the same in every process."""

    def plain(parameter):
        default = parameter.default
        is_plain = default is parameter.empty or isinstance(default, str | int | float | tuple | None)
        is_prompt = isinstance(default, str) and len(default) > 80  # whose wording may improve
        shown = default if is_plain and not is_prompt and " at 0x" not in repr(default) else Shown("...")
        return parameter.replace(annotation=parameter.empty, default=shown)

    try:
        return str(inspect.Signature(list(map(plain, inspect.signature(value).parameters.values()))))
    except (TypeError, ValueError):
        return ""


def members(name, value):
    yield name if name.rpartition(".")[2] in RETURNED else name + signature(value)
    own = [each for each in getattr(value, "__mro__", ()) if each.__module__.startswith("watchgym")]
    for key in sorted({key for each in own for key in vars(each) if key[0] != "_" or key == "__call__"}):
        found = inspect.getattr_static(value, key)
        is_generated = type(found).__module__.startswith("sklearn")
        if not is_generated and (isinstance(found, property) or inspect.isroutine(found)):
            yield f"{name}.{key}{signature(getattr(value, key))}"


def commands(name, command):
    options = (f"{'/'.join(each.opts + each.secondary_opts)}{'!' * each.required}" for each in command.params)
    yield " ".join([name, *options])
    for key, each in sorted(getattr(command, "commands", {}).items()):
        yield from commands(f"{name} {key}", each)


def lines():
    for module in public_modules():
        for name in module.__all__:
            yield from members(f"{module.__name__}.{name}", getattr(module, name))
    for made in (ScenarioEnv, ContinuousEnv, ParallelTeamEnv, AecTeamEnv):  # users get them, but make none
        _, *methods = members(made.__name__, made)
        yield from (each for each in methods if not each.endswith(".team"))  # which is the runner's
    yield from commands("watchgym", typer.main.get_command(app))


if __name__ == "__main__":
    print(*lines(), sep="\n")
