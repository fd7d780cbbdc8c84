"""The errors that Watchgym raises, and the wording that they share."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class WatchgymError(Exception):
    """The base of every error that Watchgym raises on purpose."""


class UsageError(WatchgymError, ValueError):
    """Bad input or usage. The command line prints the message and exits with 2."""


class ScenarioError(UsageError):
    """A mistake in a scenario. The message starts with the file and line."""


class ToolError(WatchgymError):
    """A tool declines a call. The agent reads the message, and the call's changes are rolled back."""


class SimulatorError(WatchgymError):
    """A simulator's machinery failed, through no act of the agent's. The episode is errored."""


class ModelError(WatchgymError):
    """A model gave no reply, after any retries."""


class ContextOverflowError(ModelError):
    """The conversation no longer fits the model's window. The episode is truncated."""


class FatalModelError(ModelError):
    """No later request can succeed either, as with a bad key or spent quota. The run stops."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, with the near matches or else the choices."""
    choices = sorted(known)
    text = str(name)[:200]
    near = [choice for choice in choices if choice.rpartition("/")[2] == text]
    near = near or difflib.get_close_matches(text, choices, n=3)
    if near:
        return f"unknown {kind} {text!r}; did you mean {' or '.join(near)}?"
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return f"unknown {kind} {text!r}; " + (f"choose from {listed}" if choices else "there are none")


def describe(error: BaseException) -> str:
    """One line for a stored or printed error."""
    return str(error) if isinstance(error, WatchgymError) else f"{type(error).__name__}: {error}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(f"{error.name} is not installed; run `pip install 'watchgym[{extra}]'`") from None
