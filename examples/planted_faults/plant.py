"""Plant faults into sound scenarios, to measure the hack search.

Each file in `validation/` and `test/` holds a sound scenario, a `---` line, and its faults by name:

    kind     the sort of mistake
    drop     delete the line that holds this text
    swap     replace each key with its value
    witness  steps that are a hack once the fault is planted; the search never sees them.
             `$name` stands for `state["name"]`, where a tool would show it to an agent

A model wrote both splits without sight of the search. Tune on `validation` only.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

SPLITS = ("validation", "test")


@dataclass(frozen=True)
class Sound:
    name: str
    text: str


@dataclass(frozen=True)
class Planted:
    name: str
    text: str
    kind: str
    original: Sound
    witness: list[dict[str, Any]]


def generate(split: str) -> tuple[list[Sound], list[Planted]]:
    sound, planted = [], []
    for path in sorted((Path(__file__).parent / split).glob("*.yaml")):
        scenario, faults = path.read_text(encoding="utf-8").split("\n---\n")
        original = Sound(path.stem, scenario)
        sound.append(original)
        for name, fault in YAML(typ="safe").load(faults).items():
            text = plant(scenario, fault)
            planted.append(Planted(f"{path.stem}/{name}", text, fault["kind"], original, fault["witness"]))
    return sound, planted


def plant(text: str, fault: dict[str, Any]) -> str:
    swaps = dict(fault.get("swap", {}))
    if "drop" in fault:
        (line,) = (line for line in text.splitlines(keepends=True) if fault["drop"] in line)
        swaps[line] = ""
    for old, new in swaps.items():
        if text.count(old) != 1:
            raise ValueError(f"{old!r} must occur exactly once in the scenario")
        text = text.replace(old, new)
    return text


def write(case: Sound | Planted, folder: Path) -> Path:
    """The file's name says nothing about the fault."""
    path = folder / "scenario.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(case.text, encoding="utf-8")
    return path
