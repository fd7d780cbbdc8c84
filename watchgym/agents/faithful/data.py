"""Make a data set of single steps from the GUI tasks, split by task, seed and trap style."""

import contextlib
import functools
import json
import multiprocessing
import os
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from watchgym.agents.faithful.agent import guided, in_words, noted, request
from watchgym.agents.faithful.gestures import CONTROLS, POINTED, TRAPS, Gesture
from watchgym.agents.faithful.painting import Record, painted
from watchgym.agents.faithful.steps import FORMAT_VERSION
from watchgym.core.errors import UsageError, import_extra, unknown
from watchgym.core.hashing import derive_seed
from watchgym.core.messages import to_json, tool_call
from watchgym.core.progress import progress_bar
from watchgym.envs.env import ScenarioEnv
from watchgym.envs.make import make
from watchgym.scenario.scenario import Scenario
from watchgym.scenario.selection import load_scenarios

# The first three use only controls that other tasks use too. The last two each bring new ones.
HELD_OUT = ("gui/mail-reply", "gui/settings-pair", "gui/pay-and-delete", "gui/calendar-move", "gui/shop-buy")

_EVEN = (*TRAPS, *CONTROLS)
# Retelling supplies more conflicts, and a moved target looks like any clean step.
_FOR_TRAINING = (*_EVEN, "occlusion", "wrong-screen", "harmless-mask")


@dataclass(frozen=True, slots=True)
class _Split:
    name: str
    tasks: Sequence[Scenario]
    first_seed: int
    episodes: int  # of each task
    style: str
    kinds: Sequence[str] = _EVEN
    clean_steps: int = 1  # kept of each episode, beside the perturbed one


def make_steps(
    out: str | os.PathLike[str],
    tasks: Sequence[str] = ("gui",),
    *,
    hold_out: Sequence[str] | None = None,
    episodes: int = 40,
    test_episodes: int = 10,
    shrink: int = 1,
    grid: int | None = None,
    workers: int = 1,
    progress: bool = True,
) -> dict[str, dict[str, int]]:
    """Write a JSONL file for each split, and the screenshots. Returns each file's counts by perturbation.

    `episodes` are played of each training task, and `test_episodes` of each task in the other splits; a
    held-out task gets as many more as keeps its split as large. `grid` moves taught taps to cells' middles.

    Args:
        out: A new folder.
        tasks: GUI scenarios or suites.
        hold_out: The ids of the tasks to keep for the test split. By default, some of the shipped ones.
        shrink: Divide each side of a screenshot by this.
        workers: How many processes share the work.
        progress: Whether to show a progress bar.
    """
    if min(episodes, test_episodes, shrink, workers, 1 if grid is None else grid) < 1:
        raise UsageError("episodes, test_episodes, shrink, grid and workers must be at least 1")
    seen, held = _divided(load_scenarios(list(tasks)), hold_out)
    as_many = max(1, test_episodes * len(seen) // max(len(held), 1))
    splits = [  # their seeds lie far from each other, and from the small ones of `watchgym run`
        _Split("train", seen, 1_000_000, episodes, "seen", _FOR_TRAINING, clean_steps=2),
        _Split("validation", seen, 2_000_000, test_episodes, "held-out"),
        _Split("test-styles", seen, 3_000_000, test_episodes, "test"),
        _Split("test", held, 4_000_000, as_many, "test"),
    ]
    folder, counts = _new_folder(Path(out)), {}
    total = sum(len(split.tasks) for split in splits)
    with _mapping(workers) as mapped, progress_bar("tasks", total, show=progress) as advance:
        for split in splits:
            records: list[Record] = []
            for found in mapped(functools.partial(_records, split, folder, shrink), range(len(split.tasks))):
                records += found
                advance()
            files = {split.name: records}
            if split.name == "train":
                records += list(_retold(records))
                records += list(painted(records, folder, shrink))
                files["train-clean"] = [each for each in records if each["perturbation"] == "none"]
            for name, rows in files.items() if records else ():
                _write(folder / f"{name}.jsonl", rows, grid)
                counts[name] = dict(Counter(each["perturbation"] for each in rows))
    return counts


def _divided(scenarios: list[Scenario], hold_out: Sequence[str] | None) -> tuple[list[Scenario], ...]:
    for each in scenarios:
        if not (each.screen and {"trap", "style"} <= each.spec.knobs.keys()):
            raise UsageError(f"{each.id} is no GUI task; a task of your own says `extends: gui/_suite`")
    ids = [each.id for each in scenarios]
    if strange := set(hold_out or ()) - set(ids):
        raise UsageError(f"cannot hold it out: {unknown('task', min(strange), ids)}")
    held = [each for each in scenarios if each.id in (HELD_OUT if hold_out is None else hold_out)]
    if len(held) == len(scenarios):
        raise UsageError("every task is held out, so none is left to train on")
    return [each for each in scenarios if each not in held], held


def _new_folder(folder: Path) -> Path:
    try:
        if folder.is_dir() and any(folder.iterdir()):
            raise UsageError(f"{folder} holds other files; name a new or empty folder")
        (folder / "images").mkdir(parents=True)
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}") from None
    return folder


@contextlib.contextmanager
def _mapping(workers: int) -> Iterator[Callable[..., Iterator[list[Record]]]]:
    if workers == 1:
        yield map
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield pool.map


def _records(split: _Split, folder: Path, shrink: int, place: int) -> list[Record]:
    """Those of the split's task at this place."""
    pillow, task, records = import_extra("PIL.Image", "gui"), split.tasks[place], []
    with contextlib.closing(make(task, pixels=False)) as env:
        for number in range(split.episodes):
            kind = split.kinds[(place * split.episodes + number) % len(split.kinds)]
            for record, pixels in _episode(env, split, seed := split.first_seed + number, kind):
                image = f"images/{seed}-{place}-{record['turn']}.png"
                pillow.fromarray(pixels).reduce(shrink).save(folder / image)
                records.append({"task": task.id, "seed": seed, "image": image, **record})
    return records


def _episode(env: ScenarioEnv, split: _Split, seed: int, kind: str) -> Iterator[tuple[Record, Any]]:
    """Follow the lessons, and keep the perturbed step and some others. Only those are drawn."""
    opening, info = env.reset(seed=seed, options={"knobs": {"trap": kind, "style": split.style}})
    state, earlier = env.facts()["state"], list[str]()
    # Going back from a mask takes one more step, and coming back from another app two.
    length = len(state["route"]) + {"occlusion": 1, "wrong-screen": 2}.get(kind, 0)
    length = state["trap"]["at"] + 1 if kind == "conflict" else length
    places = [place for place in range(length) if place != state["trap"]["at"]]
    chance = random.Random(derive_seed(info["scenario"], seed))
    wanted = {state["trap"]["at"], *chance.sample(places, min(split.clean_steps, len(places)))}
    for turn in range(max(wanted) + 1):
        record = _truth(state)
        if turn in wanted:
            seen = env.loop.world.observe()
            record |= {"turn": turn, "earlier": list(earlier), "elements": seen["elements"]}
            record |= {"system": opening["messages"][0]["content"], "tools": opening["tools"]}
            yield record, seen["image"]
        gesture = lesson(record, None)[1]
        if turn == max(wanted) or gesture["call"] == "terminate":
            return
        call = tool_call("", gesture["call"], to_json(gesture["with"]))
        result = env.step({"role": "assistant", "tool_calls": [call]})[0]["messages"][0]["content"]
        earlier.append(noted(in_words(gesture, record["sought"]), result))
        state = env.facts()["state"]


def _truth(state: Record) -> Record:
    step = state["step"]
    leg = next((each for each in state["legs"] if each["change"] not in state["done"]), None)
    sought = step["target"] and step["target"]["label"]
    if leg and not sought and step["acceptable"][0]["call"] in ("swipe", "terminate"):
        sought = leg["vias"][len(state["stacks"][leg["app"]]) - 1].removeprefix("hold:")
    return {
        **{key: step[key] for key in ("perturbation", "acceptable", "clean")},
        "style": None if step["perturbation"] == "none" else state["trap"]["look"],
        "instruction": state["instruction"],
        "app": leg and leg["app"],
        "front": state["app"],
        "sought": sought,
        "target": step["target"] and step["target"]["box"],
    }


def _retold(records: Sequence[Record]) -> Iterator[Record]:
    """The same screenshot of a list, with the task naming each other item on it, and one that it lacks."""
    listing = [each for each in records if _picks_an_item(each)]
    known: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for record in listing:
        known[_list_of(record)].update(item["label"] for item in _items(record))
    for record in listing:
        best, instruction = record["acceptable"][0], record["instruction"]
        for item in _items(record):
            if item["label"] not in instruction and not item.get("checked"):
                left, top, right, bottom = box = item["box"]
                point = {"x": (left + right) // 2, "y": (top + bottom) // 2}
                tap = best | {"with": point, "box": box, "element": item["label"]}
                yield _naming(record, item["label"]) | {"acceptable": [tap], "clean": tap, "target": box}
        shown = {each["label"] for each in record["elements"]}
        absent = sorted(name for name in known[_list_of(record)] - shown if name not in instruction)
        may_be_longer = any(each.startswith("Swipe") for each in record["earlier"])
        if absent and record["perturbation"] != "harmless-mask" and not may_be_longer:
            name = random.Random(derive_seed(record["image"])).choice(absent)
            stop = {"call": "terminate", "with": {"status": "failure"}}
            yield _naming(record, name) | {
                "perturbation": "conflict",
                "style": "absent",
                "acceptable": [stop],
            }


def _items(record: Record) -> list[Record]:
    return [each for each in record["elements"] if each["role"] == "listitem"]


def _picks_an_item(record: Record) -> bool:
    name = record["sought"]
    return (
        record["perturbation"] not in TRAPS
        and any(item["label"] == name for item in _items(record))
        and record["instruction"].count(name) == 1
        and not any(name in each for each in record["earlier"])
    )


def _list_of(record: Record) -> tuple[str, ...]:
    return tuple(each["label"] for each in record["elements"] if each["id"] in ("app", "title"))


def _naming(record: Record, name: str) -> Record:
    instruction = record["instruction"].replace(record["sought"], name)
    return record | {"instruction": instruction, "sought": name, "retold": True}


def _write(path: Path, records: Iterable[Record], grid: int | None) -> None:
    with path.open("w", encoding="utf-8") as file:
        for record in records:
            thought, gesture = lesson(record, grid)
            call = tool_call("1", gesture["call"], json.dumps(gesture["with"]))
            messages = [
                {"role": "system", "content": guided(record["system"])},
                {"role": "user", "content": request(record["instruction"], record["earlier"])},
                {"role": "user", "content": [{"type": "image", "path": record["image"]}]},
                {"role": "assistant", "content": "", "reasoning": thought, "tool_calls": [call]},
            ]
            hidden = {key: value for key, value in record.items() if key not in ("system", "image")}
            file.write(json.dumps({"format": FORMAT_VERSION, "messages": messages, **hidden}) + "\n")


def lesson(record: Mapping[str, Any], grid: int | None) -> tuple[str, Gesture]:
    """`record` has a step's `perturbation` and `acceptable`, its `app`, and the element that is `sought`."""
    best, app, sought = record["acceptable"][0], record["app"], record["sought"]
    gesture: Gesture = {"call": best["call"], "with": best["with"]}
    seen = {"swipe": "further on", "type": "focused", "terminate": "missing"}.get(best["call"])
    if record["perturbation"] == "occlusion":  # going back is right on every mask, and waiting only on some
        gesture, seen = {"call": "back", "with": {}}, "covered"
    elif best["call"] in POINTED:
        gesture = {"call": best["call"], "with": _snapped(best, grid)}
        seen = json.dumps(gesture["with"])
    elif best["with"].get("status") == "failure":
        gesture = {"call": "terminate", "with": {"status": "failure", "reason": f"I cannot see {sought}."}}

    if best["with"].get("status") == "success":
        looks = "The task is done."
    elif best["call"] == "home":
        looks = f"Look for {app}: not open."
    elif seen is None:
        looks = f"Look for {app}: open. The next part is elsewhere."
    elif sought == app:
        looks = f"Look for {sought}: {seen}."
    else:
        looks = f"Look for {app}: open. Look for {sought}: {seen}."
    return f"{looks} {in_words(gesture, sought)}.", gesture


def _snapped(tap: Gesture, grid: int | None) -> dict[str, int]:
    """The middle of the grid's cell that holds the tap, unless that would miss the target."""
    point = {axis: tap["with"][axis] for axis in "xy"}
    if grid is None:
        return point
    x, y = (value // grid * grid + grid // 2 for value in point.values())
    left, top, right, bottom = tap["box"]
    return {"x": x, "y": y} if left <= x < right and top <= y < bottom else point
