"""The formats in which open models write reasoning and calls as text."""

from watchgym.core.formats.calls import BrokenCall
from watchgym.core.formats.reading import (
    has_call_mark,
    may_hold_marks,
    opens_reasoning,
    read_text,
    split_reasoning,
)
from watchgym.core.formats.table import FORMATS, PLAIN, Format, format_of_template, get_format

__all__ = [
    "FORMATS",
    "PLAIN",
    "BrokenCall",
    "Format",
    "format_of_template",
    "get_format",
    "has_call_mark",
    "may_hold_marks",
    "opens_reasoning",
    "read_text",
    "split_reasoning",
]
