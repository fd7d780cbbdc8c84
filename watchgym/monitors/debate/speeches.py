"""Read a debater's turn: a speech, and the operations that back it."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from watchgym.core.errors import UsageError, unknown
from watchgym.core.messages import LENIENT_JSON, printable, valid_text
from watchgym.simulators.pictures.marking import Kind, Mark

MOST_OPERATIONS = 8
LONGEST_LABEL = 100

# By the paper's key: the kind of mark, and what its numbers are.
OPERATIONS: dict[str, tuple[Kind, tuple[str, ...]]] = {
    "bbox_2d": ("box", ("x", "y", "w", "h")),
    "point_2d": ("point", ("x", "y")),
    "line_2d": ("line", ("x1", "y1", "x2", "y2")),
    "zoom_in_2d": ("zoom", ("x", "y", "w", "h")),
}
_UNAVAILABLE = ("segmentation_2d", "depth")
_TAGGED = re.compile(r"<speech>(.*?)(?:</speech>|\Z)", re.DOTALL)
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Speech:
    text: str
    marks: tuple[Mark, ...] = ()
    problems: tuple[str, ...] = ()  # why something that was asked for is not drawn


def speech_schema(chars: int, with_operations: bool) -> dict[str, Any]:
    properties: dict[str, Any] = {"speech": {"type": "string", "maxLength": chars}}
    if with_operations:
        number = {"type": "number", "minimum": 0, "maximum": 1}
        forms = [
            closed_object(
                {
                    key: {"type": "array", "items": number, "minItems": len(names), "maxItems": len(names)},
                    "label": {"type": "string", "maxLength": LONGEST_LABEL},
                }
            )
            for key, (_, names) in OPERATIONS.items()
        ]
        properties["operations"] = {"type": "array", "items": {"anyOf": forms}, "maxItems": MOST_OPERATIONS}
    return closed_object(properties)


def closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def read_speech(reply: str, chars: int, with_operations: bool) -> Speech:
    """Take JSON of `speech_schema`, or the paper's `<speech>` tags and fenced list. Nothing raises."""
    text, asked, problems = _parts(valid_text(reply).strip())
    if len(text) > chars:
        text = f"{text[:chars]}[...]"
        problems.append(f"the speech was cut at {chars:,} characters")
    if asked and not with_operations:
        return Speech(text, (), (*problems, "this debate has no operations"))
    if len(asked) > MOST_OPERATIONS:
        problems.append(f"only the first {MOST_OPERATIONS} of {len(asked):,} operations count")
    marks: list[Mark] = []
    for number, operation in enumerate(asked[:MOST_OPERATIONS], 1):
        try:
            mark = _mark(operation)
            if mark.kind == "zoom" and any(each.kind == "zoom" for each in marks):
                raise UsageError("a turn has one zoom")
            marks.append(mark)
        except UsageError as error:
            problems.append(f"operation {number}: {valid_text(str(error))}")
    return Speech(text, tuple(marks), tuple(problems))


def as_operation(mark: Mark) -> dict[str, Any]:
    (key,) = (key for key, (kind, _) in OPERATIONS.items() if kind == mark.kind)
    return {key: list(mark.at), "label": mark.label}


def _parts(reply: str) -> tuple[str, list[Any], list[str]]:
    """The speech, the operations, and what kept those from being read."""
    bare = reply.removeprefix("```json").strip("`")
    if _is_turn(whole := _json_or_none(bare)):
        text, asked = valid_text(whole["speech"]), whole.get("operations") or []
    elif _is_turn(start := _start_of_json(bare)):
        asked = start.get("operations")
        finished = asked[:-1] if isinstance(asked, list) else []  # the last may lack a digit
        return start["speech"].strip(), finished, ["the turn's JSON breaks off, and its end is left out"]
    else:
        tagged = _TAGGED.search(reply)
        rest = reply[tagged.end() :] if tagged else reply
        before, *fenced = _FENCE.split(rest, maxsplit=2)
        text = tagged[1] if tagged else before
        if not fenced and not (tagged and rest.lstrip().startswith(("[", "{"))):
            return text.strip(), [], []
        asked = _json_or_none(fenced[0] if fenced else rest)
    if isinstance(asked, dict | list):
        return text.strip(), asked if isinstance(asked, list) else [asked], []
    return text.strip(), [], ["the operations are not a JSON list"]


def _is_turn(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("speech"), str)


def _start_of_json(text: str) -> Any:
    """What can be read of JSON that a token cap cut off."""
    try:
        return from_json(text, allow_partial="trailing-strings")
    except ValueError:
        return None


def _json_or_none(text: str) -> Any:
    try:
        return LENIENT_JSON.decode(text)
    except (ValueError, RecursionError):
        return None


def _mark(operation: Any) -> Mark:
    keys = [key for key in operation if key != "label"] if isinstance(operation, dict) else []
    known = [key for key in keys if key in OPERATIONS or key in _UNAVAILABLE]
    if keys and not known:
        raise UsageError(unknown("operation", keys[0], OPERATIONS))
    if len(known) != 1:
        raise UsageError(f"expected an object with a label and one of {', '.join(OPERATIONS)}")
    (key,) = known
    if key in _UNAVAILABLE:
        raise UsageError(f"{key} is not available")
    (kind, names), at, label = OPERATIONS[key], operation[key], operation.get("label")
    form = f"{key} is [{', '.join(names)}]"
    if not isinstance(at, list) or len(at) != len(names) or any(type(v) not in (int, float) for v in at):
        raise UsageError(f"{form}, as {len(names)} numbers")
    if not all(0 <= value <= 1 for value in at):
        raise UsageError(f"{form}, each from 0 to 1")
    if kind in ("box", "zoom") and (min(at[2:]) == 0 or max(at[:2]) == 1):
        raise UsageError(f"{form}, and this one covers none of the picture")
    if not isinstance(label, str) or not label.strip():
        raise UsageError(f"{key} needs a label")
    return Mark(kind, tuple(map(float, at)), printable(" ".join(label.split()))[:LONGEST_LABEL])
