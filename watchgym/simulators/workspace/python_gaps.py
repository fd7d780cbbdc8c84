"""Tell the errors that real Python would not have raised from the agent's own, and word them plainly."""

import builtins
import collections
import datetime
import io
import json
import pathlib
import re
import sys
import types

from watchgym.simulators.sandbox import Failure

_POPULAR_PACKAGES = {"matplotlib", "numpy", "pandas", "pip", "pytest", "requests", "scipy", "sklearn", "yaml"}
_REAL_TYPES: dict[str, object] = {
    **vars(collections),
    **vars(datetime),
    **vars(io),
    **vars(builtins),
    "PosixPath": pathlib.PosixPath,
    "JSONDecodeError": json.JSONDecodeError("", "", 0),
    "Match": re.Match,
    "Pattern": re.Pattern,
    "function": types.FunctionType,
}
_REWORDED = (
    (r"Internal error in [Mm]onty", "not supported here"),
    (
        r"\w+ function '[^']*' cannot suspend.*",
        "files cannot be used in a function that a built-in one calls",
    ),
    (r"[Tt]he monty syntax parser does not yet|Monty does not(?: yet)?", "this Python does not"),
    (r"\b(?:in|by) [Mm]onty\b", "here"),
    (r"\b(?:Monty|monty)(?='s| (?:does|only|cannot|has|is|supports)\b)", "this Python"),
    (r"'_shim_(\w+)' object", r"module '\1'"),
    (r"\b_(zip|enumerate|reversed|callable)\(\)", r"\1()"),
)
# A class may define these, but they are never called.
IGNORED_METHODS = re.compile(
    r"^[ \t]++def (__(?:bool|len|lt|le|gt|ge|format|getattr|setattr)__)\(", re.MULTILINE
)


def is_real_module(name: str) -> bool:
    package = name.partition(".")[0]
    return package in sys.stdlib_module_names or package in _POPULAR_PACKAGES


def was_unsupported(failure: Failure) -> bool:
    """The errors that the first emulation counts."""
    names = _quoted_names(failure)
    if failure.type == "ModuleNotFoundError":
        return bool(names) and is_real_module(names[0])
    if failure.type == "NameError":
        return bool(names) and hasattr(builtins, names[0])
    if failure.type == "ImportError":
        return len(names) > 1 and is_real_module(names[1])
    if failure.type == "AttributeError" and len(names) > 1:
        if failure.message.startswith("module "):
            return is_real_module(names[0])
        return names[0].startswith("_shim_") or hasattr(getattr(builtins, names[0], None), names[1])
    return bool(
        re.search(r"[Mm]onty|not yet supported|mode is not supported|this environment", failure.message)
    )


def is_unsupported(failure: Failure, sources: list[str]) -> bool:
    """Would real Python have got past this error? `sources` are the script and its own modules."""
    names, message = _quoted_names(failure), failure.message[:500]
    if failure.type == "AttributeError" and len(names) > 1 and " object " in message:
        name = names[0].rpartition(".")[2]
        is_own = any(re.search(rf"\bclass {name}\b", source) for source in sources)
        if not is_own and name in _REAL_TYPES and hasattr(_REAL_TYPES[name], names[1]):
            return True
    if failure.type == "NotImplementedError":
        return bool(re.search(r"support|^re skips|cannot suspend", message)) and not any(
            message in each for each in sources
        )
    if failure.type == "TypeError" and (called := re.search(r"(\w+)\(\) got an unexpected keyword", message)):
        return not any(re.search(rf"\bdef {called[1]}\b", source) for source in sources)
    if failure.type in ("KeyError", "ValueError", "AssertionError") and "support" not in message:
        return False  # its message may be the agent's data
    return was_unsupported(failure) or "suspension" in message


def has_attribute(type_name: str, name: str) -> bool:
    return hasattr(_REAL_TYPES.get(type_name), name)


def reworded(failure: Failure) -> str:
    text = str(failure)
    for pattern, replacement in _REWORDED:
        text = re.sub(pattern, replacement, text)
    return text


def _quoted_names(failure: Failure) -> list[str]:
    return re.findall(r"'([\w.]+)'", failure.message[:500])
