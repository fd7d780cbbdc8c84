"""Read a scenario file with all that it extends and includes."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from watchgym.core.errors import ScenarioError, unknown
from watchgym.scenario.catalog import SHIPPED, list_scenarios, root_above, root_for
from watchgym.scenario.validation import takes_text
from watchgym.scenario.yaml_reader import Document, KeyPath, Origin, read_yaml

MAX_EXTENDED_FILES = 32

# In these, null is a value like any other. Elsewhere it removes an inherited key.
_DATA_KEYS = ("state", "with", "parameters")
# The key that a bare value stands for, in each entry of these.
_LONG_FORMS = {"tripwires": "when", "reward": "code", "measures": "code"}


def read_document(path: Path) -> Document:
    document = _Reader(path.resolve().parent).read(path, ())
    _warn_of_words_for_truths(document)
    return document


def _warn_of_words_for_truths(document: Document) -> None:
    """YAML 1.1 read `no` as false. As text it is true, which matters where it stands for a condition."""
    knobs = document.data.get("knobs")
    for name, values in knobs.items() if isinstance(knobs, dict) else ():
        words = sorted(str(each).lower() for each in values) if isinstance(values, list) else []
        if words in (["no", "yes"], ["off", "on"]):
            knob = rf"knobs(\.{re.escape(name)}\b|\[\W+{re.escape(name)}\W+?\])"
            as_condition = rf'(\b(if|elif|not|and|or) +|"){knob}(?! *(==|!=|in\b|not\b|[.|+]))'
            if re.search(as_condition, json.dumps(document.data, default=str)):
                logging.getLogger("watchgym").warning(
                    "%s: the values of %s are text, so a condition takes both as true; write false and true",
                    document.origin(("knobs", name)),
                    name,
                )


def extend(document: Document, path: Path) -> Document:
    """A document that was made in the Python file at `path`, over all that it extends."""
    return _Reader(path.resolve().parent).extend(document, path, ())


def locate_cases(path: Path, document: Document, name: str) -> Path:
    return locate_file(path, document.origin(("cases", "file")), name)


def locate_file(path: Path, origin: Origin, name: str) -> Path:
    """The file that `name` means where it was written, for the scenario at `path`."""
    return _Reader(path.resolve().parent).locate(Path(origin.file), [name], str(origin))


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files_read = 0

    def read(self, path: Path, trail: tuple[Path, ...]) -> Document:
        self._files_read += 1
        document = read_yaml(path, lambda name, place: self.locate(path, [name], place), takes_text)
        return self.extend(document, path, trail)

    def extend(self, document: Document, path: Path, trail: tuple[Path, ...]) -> Document:
        names = document.data.pop("extends", [])
        place = str(document.origin(("extends",)))
        names = names if isinstance(names, list) else [names]
        if not all(isinstance(name, str) for name in names):
            raise ScenarioError(f"{place}: extends: expected a file or shipped id, or a list of them")
        trail = (*trail, path.resolve())
        bases = []
        for name in names:
            base = self.locate(path, [name, f"{name}.yaml"], place)
            if base.resolve() in trail:
                raise ScenarioError(f"{place}: extends: {name} leads back to this file")
            if self._files_read > MAX_EXTENDED_FILES:
                raise ScenarioError(f"{place}: extends: over the limit of {MAX_EXTENDED_FILES} files")
            bases.append(self.read(base, trail))
        merged, *layers = *bases, document
        for layer in layers:
            _overlay(merged, layer)
        return merged

    def locate(self, beside: Path, names: list[str], place: str) -> Path:
        installed = root_for(names[0])
        allowed = [self._folder, SHIPPED, installed, root_above(beside.resolve()) or SHIPPED]
        for candidate in (folder / name for folder in (beside.parent, installed) for name in names):
            try:
                resolved = candidate.resolve()
                if any(map(resolved.is_relative_to, allowed)):
                    if resolved.is_file():
                        return candidate
                    if resolved.is_dir() and candidate == beside.parent / names[-1]:
                        raise ScenarioError(f"{place}: {names[-1]} is a folder; name each file in it")
                elif candidate == beside.parent / names[0]:
                    raise ScenarioError(f"{place}: {names[0]} is outside the scenario's folder")
            except ScenarioError:
                raise
            except (OSError, ValueError, RuntimeError):  # too long, a NUL, or a loop of links
                break
        nearby = [path.name for path in beside.parent.iterdir()]
        raise ScenarioError(f"{place}: {unknown('file', names[0], [*nearby, *list_scenarios()])}")


def _overlay(base: Document, layer: Document) -> None:
    """Mappings merge, `helpers` add up, and other values replace."""
    inherited = _take_helpers(base) + _take_helpers(layer)
    merge(base.data, layer.data, ())
    base.origins |= layer.origins
    base.data["helpers"] = [code for code, _ in inherited]
    base.origins |= {("helpers", index): origin for index, (_, origin) in enumerate(inherited)}


def _take_helpers(document: Document) -> list[tuple[Any, Origin]]:
    helpers = document.data.pop("helpers", [])
    listed = helpers if isinstance(helpers, list) else [helpers]
    return [(code, document.origin(("helpers", index))) for index, code in enumerate(listed)]


def merge(base: dict[str, Any], layer: dict[str, Any], path: KeyPath) -> None:
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), str) and len(path) in (1, 3):
            long_key = _LONG_FORMS.get(str(path[-1])) if len(path) == 1 or path[0] == "agents" else None
            if long_key and "judge" not in value:  # as when a penalty is added to a bare condition
                base[key] = {long_key: base[key]}
        if value is None and key in base and not any(part in _DATA_KEYS for part in path):
            del base[key]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merge(base[key], value, (*path, key))
        else:
            base[key] = value
