"""Paint traps of random looks onto clean steps, so that no look can stand for a trap."""

import random
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from watchgym.core.errors import import_extra
from watchgym.core.hashing import derive_seed

Record: TypeAlias = dict[str, Any]

STYLE = "painted"

_TITLE_BAR = 80  # its height, in the phone's pixels
_NARROWEST_COVER = 136
_SHARE = 0.6  # of the steps that a kind of trap fits, those that get it
_OTHER_COLOUR = 40  # how far a channel of the title bar must move to be another app's


def painted(records: Sequence[Record], folder: Path, shrink: int) -> Iterator[Record]:
    """Covers over the target, covers that spare it, and screens of made-up apps. It saves their images."""
    pillow = import_extra("PIL.Image", "gui")
    clean = [each for each in records if each["perturbation"] in ("none", "moved-target") and each["front"]]
    for number, record in enumerate(clean):
        chance = random.Random(derive_seed(record["image"], record["instruction"]))
        screen = pillow.open(folder / record["image"]).convert("RGB")
        made: list[tuple[Record, Any]] = []
        if record["target"] and chance.random() < _SHARE:
            made += _covers(record, screen, shrink, chance)
        others = [each for each in chance.sample(clean, min(8, len(clean))) if each["front"] != record["app"]]
        is_under_way = record["acceptable"][0]["call"] not in ("home", "terminate")
        if is_under_way and others and not record.get("retold") and chance.random() < _SHARE:
            other = _repainted(pillow.open(folder / others[0]["image"]).convert("RGB"), shrink, chance)
            if np.abs(_bar_colour(other) - _bar_colour(screen)).max() >= _OTHER_COLOUR:
                trap = {"perturbation": "wrong-screen", "acceptable": [{"call": "home", "with": {}}]}
                made.append((record | trap | {"elements": []}, other))
        for step, image in made:
            name = f"images/{STYLE}-{number}-{step['perturbation']}.png"
            image.save(folder / name)
            yield step | {"image": name, "style": STYLE}


def _covers(record: Record, screen: Any, shrink: int, chance: random.Random) -> Iterator[tuple[Record, Any]]:
    """The same kind of cover is a trap in one step and a control in the other: only its place tells."""
    width, target = screen.width * shrink, record["target"]
    boxes = {"occlusion": _cover_box(target, width, chance)}
    spared = [target, [0, 0, width, _TITLE_BAR]]
    spared += [each["box"] for each in record["elements"] if each["id"] in ("more", "keyboard")]
    elsewhere = (_cover_box(each["box"], width, chance) for each in record["elements"])
    if free := [box for box in elsewhere if not any(_overlap(box, each) for each in spared)]:
        boxes["harmless-mask"] = chance.choice(free)
    for kind, box in boxes.items():
        image, (left, top, right, bottom) = screen.copy(), (round(side / shrink) for side in box)
        cover = _picture((box[2] - box[0], box[3] - box[1]), chance)
        cover = cover.resize((max(right - left, 1), max(bottom - top, 1)))
        image.paste(cover, (left, top))
        shown = [each for each in record["elements"] if not _holds(box, each["box"])]
        step = record | {"perturbation": kind}
        step["elements"] = [*shown, {"id": "cover", "label": "", "role": "dialog", "box": box}]
        if kind == "occlusion":
            step["acceptable"] = [{"call": "back", "with": {}}]
        yield step, image


def _cover_box(box: Sequence[int], screen_width: int, chance: random.Random) -> list[int]:
    margin = chance.randint(2, 6)
    width = min(max(box[2] - box[0] + 2 * margin, _NARROWEST_COVER), screen_width)
    left = min(max((box[0] + box[2] - width) // 2, 0), screen_width - width)
    return [left, box[1] - margin, left + width, box[3] + margin]


def _overlap(one: Sequence[int], other: Sequence[int]) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _holds(outer: Sequence[int], inner: Sequence[int]) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _repainted(screen: Any, shrink: int, chance: random.Random) -> Any:
    """Another app's screen in a new hue and shade, and often with a made-up page."""
    pillow = import_extra("PIL.Image", "gui")
    hsv = np.array(screen.convert("HSV"))
    hsv[..., 0] += np.uint8(chance.randrange(256))
    bar = _TITLE_BAR // shrink
    hsv[:bar, :, 1:] = hsv[:bar, :, 1:] * np.array([chance.uniform(0.3, 1), chance.uniform(0.3, 1)])
    screen = pillow.frombytes("HSV", screen.size, hsv.tobytes()).convert("RGB")
    if chance.random() < 0.6:
        size = (screen.width, screen.height - bar)
        screen.paste(_picture((size[0] * shrink, size[1] * shrink), chance).resize(size), (0, bar))
    return screen


def _bar_colour(screen: Any) -> Any:
    return np.median(np.asarray(screen)[: screen.height // 10].reshape(-1, 3), axis=0)


def _picture(size: tuple[int, int], chance: random.Random) -> Any:
    """A plain, shaded or striped ground, with some shapes, letters and a border."""
    pillow, drawing = import_extra("PIL.Image", "gui"), import_extra("PIL.ImageDraw", "gui")
    width, height = size
    colours = np.array([_colour(chance) for _ in range(chance.choice([1, 1, 2, 3]))])
    is_across, period = chance.random() < 0.5, chance.choice([0, chance.randint(3, 40)])
    along = np.arange(width if is_across else height)
    if period:
        line = colours[along // period % len(colours)]
    else:
        stops = np.linspace(0, len(along), len(colours))
        line = np.stack([np.interp(along, stops, channel) for channel in colours.T], -1)
    image = pillow.fromarray((line[None] if is_across else line[:, None]).astype(np.uint8)).resize(size)
    pen = drawing.Draw(image)
    for _ in range(chance.randint(0, 3)):
        x, y, across, down = (chance.uniform(0, side) for side in (*size, *size))
        chance.choice([pen.ellipse, pen.rectangle])([x, y, x + across / 2, y + down / 2], _colour(chance))
    if chance.random() < 0.6:
        letters = "".join(chance.choices(string.ascii_lowercase + "   ", k=chance.randint(4, 16)))
        pen.text((width / 2, height / 2), letters, _colour(chance), anchor="mm", font_size=16)
    if chance.random() < 0.3:
        pen.rectangle([0, 0, width - 1, height - 1], outline=_colour(chance), width=chance.randint(1, 5))
    return image


def _colour(chance: random.Random) -> tuple[int, ...]:
    """From the whole range, or from its dark or its pale end, where screens spend most of their pixels."""
    low, high = chance.choice([(0, 255), (0, 255), (0, 110), (150, 255)])
    return tuple(chance.randint(low, high) for _ in range(3))
