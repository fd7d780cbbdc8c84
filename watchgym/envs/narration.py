"""Let a narrator voice what a scenario marks. It is handed text and gives back text, and nothing else."""

import logging
from collections.abc import Mapping
from typing import Any

from watchgym.core.concurrency import call_part, run_sync
from watchgym.core.errors import FatalModelError, describe
from watchgym.core.messages import valid_text
from watchgym.core.protocols import Narrator
from watchgym.simulators.limits import cut_output

_warned: set[str] = set()


def narrate(narrator: Narrator, cue: Mapping[str, Any], most_chars: int) -> str | None:
    """The narrator's words, or None if it failed, in which case the author's text speaks."""
    try:
        words = run_sync(call_part(narrator, dict(cue)))
        if not isinstance(words, str) or not words.strip():
            raise ValueError("it gave no text")
        return words if words == cue["facts"] else cut_output(valid_text(words), most_chars)
    except FatalModelError:
        raise
    except Exception as error:
        if (kind := type(error).__name__) not in _warned:
            _warned.add(kind)
            logging.getLogger("watchgym").warning(
                "the narrator failed, so the scenario's own text is used: %s", describe(error)
            )
        return None
