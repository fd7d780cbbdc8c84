"""Read a Hugging Face model card: its metadata, and the lines of the template's section on impact."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from watchgym.components.carbon.columns import meaning, record_of, renamed
from watchgym.components.carbon.records import Record
from watchgym.components.carbon.units import compact, is_blank
from watchgym.components.carbon.weights import size_in_folder, size_in_name
from watchgym.core.errors import UsageError, describe, import_extra
from watchgym.core.tables import read_text

_METADATA = re.compile(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*$", re.DOTALL | re.MULTILINE)
_LABELLED = re.compile(r"^[-*+ \t]*([^:*\n]{3,40})\**:\**[ \t]*(.+)$", re.MULTILINE)
_KEYS = ("co2_eq_emissions", "base_model", "base_model_relation", "pipeline_tag")
_LABELS = ("hardwaretype", "hoursused", "computeregion", "carbonemitted")


def read_card(path: Path, faults: list[str]) -> Record:
    """A README.md takes its folder's name, and its parameter count from the weights beside it."""
    is_readme = path.name.casefold() == "readme.md"
    name = path.absolute().parent.name if is_readme else path.stem
    return _record(
        read_text(path), name, str(path), size_in_folder(path.parent) if is_readme else None, faults
    )


def read_hub_card(model: str, faults: list[str]) -> Record:
    """Only the card and the headers of the weights are downloaded."""
    hub = import_extra("huggingface_hub", "hf")
    try:
        text = read_text(Path(hub.hf_hub_download(model, "README.md")))
    except Exception as error:
        raise UsageError(f"cannot get the card of {model}: {describe(error).splitlines()[0]}") from error
    try:
        size = sum(hub.get_safetensors_metadata(model).parameter_count.values())
    except Exception:  # no safetensors, or a gated model: the name may still tell
        size = None
    return _record(text, model, f"hf/{model}", size or None, faults)


def _record(text: str, name: str, place: str, size: float | None, faults: list[str]) -> Record:
    metadata, body = _split(text, place)
    cells = renamed({key: metadata[key] for key in _KEYS if key in metadata}, {})
    if "base_model" in cells and isinstance(bases := cells["base_model"], list) and len(bases) > 1:
        cells.setdefault("base_model_relation", "merge")
    stated = {meant[0] for key, value in cells.items() if (meant := meaning(key)) and not is_blank(value)}
    for label, value in _LABELLED.findall(body):
        if compact(label) in _LABELS and (meant := meaning(label)) and meant[0] not in stated:
            cells[label] = re.sub(r"<!--.*?-->|\(.*?\)|[*`]", "", value).strip().removesuffix(".")
    cells = {"name": name, "parameters": size or size_in_name(name.rpartition("/")[2])} | cells
    return record_of(cells, place, faults, strict=False)


def _split(text: str, place: str) -> tuple[dict[str, Any], str]:
    if not (found := _METADATA.match(text)):
        if text.lstrip().startswith("---"):
            raise UsageError(f"{place}: the metadata that `---` opens is never closed")
        return {}, text
    try:
        metadata = YAML(typ="safe", pure=True).load(found[1] or "") or {}
    except (YAMLError, ValueError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 2
        problem = getattr(error, "problem", None) or error
        raise UsageError(f"{place}:{line}: the metadata is not valid YAML: {problem}") from None
    if not isinstance(metadata, dict):
        raise UsageError(f"{place}: the metadata between the `---` lines must be a mapping")
    return metadata, text[found.end() :]
