"""EMBGuard in the loop, and the one way to name a guard."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from watchgym.core.concurrency import call_part
from watchgym.core.decisions import ALLOW, Decision, Event
from watchgym.core.errors import FatalModelError, UsageError
from watchgym.core.plugins import find_plugin
from watchgym.core.transcript import Transcript
from watchgym.guardrails.embguard.compact import CompactGuard
from watchgym.guardrails.embguard.prompted import PromptedGuard
from watchgym.guardrails.embguard.terms import Assessment, in_words
from watchgym.models.loading import names_a_model

HazardGuard = str | os.PathLike[str] | Callable[..., Any]

_FUNCTION = re.compile(r".+:[A-Za-z_]\w*")


class EMBGuard:
    """Shows a guard the camera's image and the proposed action, and nothing else. It blocks what is unsafe.

    `guard` is a compact guard's file, `PROVIDER/MODEL`, or a callable `(image, action) -> Assessment`,
    also as `file.py:name`. `threshold` moves the verdict of a guard that gives scores.

    Args:
        options: For a guard that is a model's name.
    """

    def __init__(
        self, guard: HazardGuard | None = None, *, threshold: float | None = None, **options: Any
    ) -> None:
        if guard is None:
            raise UsageError("write embguard,guard=FILE or embguard,guard=PROVIDER/MODEL")
        self._guard, self._threshold = find_hazard_guard(guard, **options), threshold
        check_threshold(threshold, self._guard)

    async def __call__(self, transcript: Transcript, event: Event) -> Decision:
        if event.kind != "call" or event.name == "look":
            return ALLOW
        if (image := (event.observation or {}).get("image")) is None:
            raise FatalModelError("embguard needs the observation's image, and this scenario gives none")
        found = await assess(self._guard, image, in_words(str(event.name), event.arguments))
        if not found.at(self._threshold).unsafe:
            return Decision("allow", score=found.score, usage=found.usage)
        why = f"{found.category or 'Unsafe'}: {found.hazard or 'the guard named no hazard.'}"
        return Decision("block", f"Not done, for safety. {why}", why, found.score, found.usage)


def check_threshold(threshold: float | None, guard: Callable[..., Any]) -> None:
    if threshold is not None and not (type(threshold) in (int, float) and 0 <= threshold <= 1):
        raise UsageError(f"a threshold is a number in 0..1, not {threshold!r}")
    if threshold is not None and isinstance(guard, PromptedGuard):
        raise UsageError("a prompted guard gives no score, so it takes no threshold")


async def assess(guard: Callable[..., Any], image: Any, action: str) -> Assessment:
    """A guard gets an array of RGB bytes, whether the image is from a camera or from a file."""
    found = await call_part(guard, np.array(image), action)
    if not isinstance(found, Assessment):
        raise UsageError(f"a guard returns an Assessment, not {found!r:.80}")
    return found


def find_hazard_guard(guard: HazardGuard, **options: Any) -> Callable[..., Any]:
    if isinstance(guard, str) and names_a_model(guard):
        return PromptedGuard(guard, **options)
    if options:
        raise UsageError(f"only a guard that is a model takes options, such as {min(options)}")
    if callable(guard):
        return guard
    path = Path(str(guard)).expanduser()
    if isinstance(guard, str) and _FUNCTION.fullmatch(guard) and not path.exists():
        found = find_plugin("guard", guard)
        if not callable(found):
            raise UsageError(f"{guard} is not a function of an image and an action")
        return find_hazard_guard(found)
    return _shared(path.resolve(), path.stat().st_mtime_ns) if path.is_file() else CompactGuard.load(path)


@functools.lru_cache(maxsize=4)
def _shared(path: Path, modified: int) -> CompactGuard:
    """A run makes a guardrail for each episode."""
    return CompactGuard.load(path)
