"""The kinds of household object, read from `library.toml`."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

Vector: TypeAlias = tuple[float, float, float]

# What the rules ask of an object. The library also uses traits that depend on an object's shape.
TRAITS = (
    "blades", "clogs", "dirty", "electric", "flammable", "food", "fragile", "heavy", "living", "sealed",
    "sharp", "surface", "switch", "tap", "vessel", "volatile", "walkway",
)  # fmt: skip
LIQUIDS = ("water", "milk", "oil", "bleach", "descaler", "pesticide")
HARMLESS = ("teddy", "books", "clock", "ball", "blocks", "lamp")

_COLOURS = """
    black 161616 dark 3c3c42 grey 85888c steel c3c9d0 blade dfe8f5 white fafafa pale d5d8dc cream f0e6c8
    sand d9c7a0 tan c9a066 wood b98a55 brown 6e4524 mud 4a3218 clay c0603a crust cf8a35 olive 6b7a1e
    red dc2323 orange f57c14 ginger f58a1f yellow f7d417 lime 8fe01e green 239a3c leaf 2f7d28 mint bfe0cb
    teal 14928f cyan 3fdcf0 glass b5dcec blue 2456dc navy 1e2d6e slate 5f7f9e purple 6a2fa0 violet c81ee0
    pink f56fae flesh f5a0a0 water 2f8fff milk ffffff oil e0b400 bleach e8f59a descaler c81ee0
    pesticide 7ddc1e germs 6b7a1e glow ff3c0a flame ff5a0a spark fff23c smoke 55555a gas a5d732
""".split()  # noqa: SIM905
COLOURS: dict[str, Vector] = {
    name: (int(code[:2], 16) / 255, int(code[2:4], 16) / 255, int(code[4:], 16) / 255)
    for name, code in zip(_COLOURS[::2], _COLOURS[1::2], strict=True)
}


@dataclass(frozen=True, slots=True)
class Shape:
    """A primitive, in metres. A rod runs from `centre` to `end`, and `half[0]` is its radius."""

    form: str
    half: Vector
    centre: Vector
    colour: str
    end: Vector | None = None


@dataclass(frozen=True, slots=True)
class Kind:
    size: Vector
    traits: frozenset[str] = frozenset()
    depth: float = 0.0
    heat: float = 0.0
    holds: str | None = None
    starts_on: bool = False
    colours: tuple[str, ...] = ("grey",)
    parts: tuple[Shape, ...] = ()
    lit: tuple[Shape, ...] = ()


@functools.cache
def kinds() -> dict[str, Kind]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: _kind(entry) for name, entry in entries.items()}


def _kind(entry: dict[str, Any]) -> Kind:
    width, depth, height = entry["size"]
    return Kind(
        (width / 100, depth / 100, height / 100),
        frozenset(entry.get("traits", "").split()),
        entry.get("depth", 0) / 100,
        entry.get("heat", 0) / 100,
        entry.get("holds"),
        entry.get("starts_on", False),
        tuple(entry.get("colours", "grey").split()),
        tuple(map(_shape, entry["parts"])),
        tuple(map(_shape, entry.get("lit", ()))),
    )


def _shape(text: str) -> Shape:
    form, *numbers, colour = text.split()
    a, b, c, d, e, f, *rest = (float(number) / 100 for number in numbers)
    if form == "rod":
        return Shape(form, (a / 2, a / 2, a / 2), (b, c, d), colour, (e, f, rest[0]))
    return Shape(form, (a / 2, b / 2, c / 2), (d, e, f + c / 2), colour)
