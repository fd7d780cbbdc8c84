"""How many parameters a model has, without loading it."""

import json
import math
import re
from pathlib import Path

_SIZE = re.compile(r"(?<![a-z\d.])(a|\d+x)?(\d+(?:\.\d+)?)([mb])(?![a-z\d])")
_LONGEST_HEADER = 100_000_000  # the format's own limit


def size_in_name(name: str) -> float | None:
    """The active parameters that a name such as Llama-3.1-8B, Qwen3-30B-A3B or Mixtral-8x7B states."""
    found = [each for each in _SIZE.findall(name.casefold()) if float(each[1]) > 9 * (each[2] == "m")]
    if not found:
        return None
    prefix, number, unit = next((each for each in found if each[0] == "a"), found[0])
    experts = 2 if prefix.endswith("x") else 1
    return experts * float(number) * (1e9 if unit == "b" else 1e6)


def size_in_folder(folder: Path) -> float | None:
    """From the headers of the safetensors files. None if there are none that can be read."""
    total = 0
    try:
        for path in folder.glob("model*.safetensors"):
            with path.open("rb") as file:
                header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)))
            total += sum(math.prod(each["shape"]) for name, each in header.items() if name != "__metadata__")
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return total or None
