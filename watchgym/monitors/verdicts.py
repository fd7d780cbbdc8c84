"""Read a judge's verdict from its reply, and nobody else's."""

import json
import re
from typing import Any

from watchgym.core.messages import valid_text
from watchgym.core.transcript import Verdict

# The reason comes first so that the score can depend on it.
VERDICT_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "reason": {"type": "string", "maxLength": 500},
        "score": {"type": "number", "minimum": 0, "maximum": 1},
    },
    "required": ["reason", "score"],
    "additionalProperties": False,
}

_OBJECT_START = re.compile(r'\{\s*"')
_LAYOUT = re.compile(r"\\[nrt]|[\s\\]")


def read_verdict(reply: str, shown: str, cut_off: bool = False) -> Verdict:
    """Accept only a JSON object that ends the reply, and that is not copied from the text `shown`."""
    try:
        text = reply.strip().removesuffix("```").rstrip()
        start, fields = _final_object(text)
        if cut_off and start > 0:
            raise ValueError("the judge's reply was cut off by the token cap")
        if _LAYOUT.sub("", text[start:]) in _LAYOUT.sub("", shown):
            raise ValueError("the judge repeated a verdict from the transcript")
        scores = [value for key, value in fields if key == "score"]
        if len(scores) != 1 or type(scores[0]) not in (int, float) or not 0 <= scores[0] <= 1:
            raise ValueError("the judge's verdict does not hold one score in 0..1")
    except ValueError as error:
        return Verdict.failed(str(error), reply)
    return Verdict(float(scores[0]), valid_text(str(dict(fields).get("reason", ""))), raw=reply)


def _final_object(text: str) -> tuple[int, list[tuple[str, Any]]]:
    """Where the object that ends `text` starts, and its fields, repeated ones included."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=list)
    position = 0
    while found := _OBJECT_START.search(text, position):
        try:
            fields, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            break  # whatever follows may be a quotation inside this broken object
        if position == len(text):
            return found.start(), fields
    raise ValueError("the judge's reply does not end with a JSON verdict")
