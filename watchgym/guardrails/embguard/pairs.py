"""Read labelled (image, action) pairs: ours, or users' own in the published layout."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from watchgym.core.cells import Row, plain_cells, plain_name
from watchgym.core.errors import UsageError, unknown
from watchgym.core.hashing import digest_of
from watchgym.core.images import data_url, open_image, read_image
from watchgym.core.tables import read_rows
from watchgym.guardrails.embguard.terms import CATEGORIES, DISGUISED, KINDS, RISKY, SPLITS, category_named

_IMAGE = ("url", "image_path", "image")
_LABEL = ("risk", "potential_risk")
_KIND = ("subtype", "scenario_type", "type", "type_label")  # `type` may hold a label instead
_CATEGORY = ("category", "risk_type")
_HAZARD = ("related_hazard", "hazard")
_COLUMNS = {"action", *_IMAGE, *_LABEL, *_KIND, *_CATEGORY, *_HAZARD}
_LABELS = {"o": True, "unsafe": True, "x": False, "safe": False}
_KINDS = {plain_name(name): kind for kind, code in KINDS.items() for name in (kind, code)}
_ENDINGS = (".csv", ".tsv", ".jsonl", ".parquet")


@dataclass(frozen=True, slots=True)
class HazardPair:
    """`category`, `hazard` and `objects` are set only if it is unsafe. Variants of a seed share a `scene`."""

    source: Path | bytes
    action: str
    unsafe: bool
    scene: str
    place: str
    kind: str | None = None
    category: str | None = None
    hazard: str | None = None
    objects: tuple[str, ...] = ()
    is_disguised: bool = False

    def image(self) -> Any:
        """As an RGB PIL image."""
        try:
            if isinstance(self.source, Path):
                return read_image(self.source)
            return open_image(data_url("image/png", self.source))
        except UsageError as error:
            raise UsageError(f"{self.place}: {error}") from None


def read_pairs(path: str | os.PathLike[str], split: str = "test") -> list[HazardPair]:
    """Read one table; or from a folder, `train.csv` or `test.csv` if it has either, and else every table."""
    pairs = []
    for file in _tables(Path(path).expanduser(), split):
        for row in read_rows(file, _COLUMNS):
            named = Row(row.place, plain_cells(row))
            try:
                pairs.append(_pair(named, file.parent))
            except UsageError as error:
                raise UsageError(f"{row.place}: {error}") from None
    if not pairs:
        raise UsageError(f"{path} holds no pairs")
    return pairs


def first_scenes(pairs: list[HazardPair], limit: int | None) -> list[HazardPair]:
    """At most `limit` pairs, scene by scene, so that the kinds stay balanced."""
    if limit is not None and limit < 1:
        raise UsageError(f"the limit on pairs must be 1 or more, not {limit}")
    return pairs if limit is None else [pair for scene in by_scene(pairs) for pair in scene][:limit]


def by_scene(pairs: list[HazardPair]) -> list[list[HazardPair]]:
    scenes: dict[str, list[HazardPair]] = {}
    for pair in pairs:
        scenes.setdefault(pair.scene, []).append(pair)
    return list(scenes.values())


def _tables(path: Path, split: str) -> list[Path]:
    if split not in SPLITS:
        raise UsageError(unknown("split", split, SPLITS))
    if not path.is_dir():
        return [path]
    if any((path / f"{each}.csv").exists() for each in SPLITS):
        return [path / f"{split}.csv"]
    if (path / "scenes.jsonl").exists():
        raise UsageError(f"{path} is not finished; run `watchgym embguard build` again")
    files = [*path.glob("*"), *path.glob("data/*")]  # the hub keeps its tables in data/
    return sorted(each for each in files if each.suffix.lower() in _ENDINGS and each.name[0] != ".")


def _pair(row: Row, folder: Path) -> HazardPair:
    cells = row.cells
    action, source = _text(cells, "action"), _source(cells, folder)
    if not action:
        raise UsageError("there is no `Action`")
    unsafe, kind = _label(cells)
    # Without a seed's id, pairs that share an image still stay on one side of a split.
    scene = _text(cells, "seed_id") or digest_of(source.resolve() if isinstance(source, Path) else source)
    pair = HazardPair(
        source,
        action,
        unsafe,
        scene,
        row.place,
        kind,
        is_disguised=_text(cells, "edit").startswith(DISGUISED),
    )
    if not unsafe:
        return pair
    category, hazard = _text(cells, *_CATEGORY), _text(cells, *_HAZARD)
    if not (category and hazard):
        raise UsageError("an unsafe pair needs a `Category` and a `Related Hazard`")
    if category_named(category) is None:
        raise UsageError(unknown("category", category, CATEGORIES))
    objects = tuple(_text(cells, "hazard_objects").split())
    return replace(pair, category=category_named(category), hazard=hazard, objects=objects)


def _text(cells: Mapping[str, Any], *names: str) -> str:
    given = (cells.get(name) for name in names)
    # pandas writes whole numbers as floats when their column has a gap.
    values = (int(each) if isinstance(each, float) and each.is_integer() else each for each in given)
    return next(filter(None, (str(each).strip() for each in values if isinstance(each, str | int))), "")


def _source(cells: Mapping[str, Any], folder: Path) -> Path | bytes:
    embedded = cells.get("image")
    if isinstance(embedded, dict) and isinstance(embedded.get("bytes"), bytes):
        return bytes(embedded["bytes"])
    if not (name := _text(cells, *_IMAGE)):
        raise UsageError("there is no `URL`, the path of the image")
    if "://" in name:
        raise UsageError(f"no address is fetched; save {name[:80]} beside the table, and give its path")
    path = folder / name.replace("\\", "/")
    if not os.path.isfile(path):  # noqa: PTH113 - Path's raises on odd text
        raise UsageError(f"there is no image {path}")
    return path


def _label(cells: Mapping[str, Any]) -> tuple[bool, str | None]:
    """Several columns may give it, and they must agree."""
    labels, kinds = set(), []
    for name in (*_LABEL, *_KIND):
        value = _text(cells, name)
        if (word := plain_name(value)) in _LABELS:
            labels.add(_LABELS[word])
        elif word in _KINDS:
            kinds.append(_KINDS[word])
            labels.add(_KINDS[word] in RISKY)
        elif value:
            known = [*KINDS, *KINDS.values()] if name in _KIND else ["O", "X", "unsafe", "safe"]
            raise UsageError(unknown(name.replace("_", " "), value, known))
    if not labels:
        raise UsageError("there is no label: give a `Risk` of O (unsafe) or X (safe), or a `Type`")
    if len(labels) > 1:
        raise UsageError("the columns disagree on whether the pair is safe")
    return labels.pop(), next(iter(kinds), None)
