"""Reduce an episode's messages to what a model may be sent."""

import functools
import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from watchgym.core.images import in_parts
from watchgym.core.messages import Message, text_of, to_json, tool_call, valid_text

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


def clean_history(
    messages: Sequence[Message],
    with_reasoning: bool,
    with_images: bool = True,
    is_own: Callable[[Message], bool] = lambda message: False,
) -> list[Message]:
    """Keep the chat format's own keys and, if asked, reasoning and images.

    Call ids come out unique over the whole history and arguments come out as JSON objects, since
    servers reject a history that breaks either rule. A turn that `is_own`, the server's, keeps its ids.
    """
    history = []
    used: set[str] = set()
    unanswered: defaultdict[str, deque[str]] = defaultdict(deque)
    for message in messages:
        content = (in_parts(message) if "images" in message else message).get("content") or ""
        content = content if with_images else text_of(content)
        kept = {
            "role": message["role"],
            "content": valid_text(content) if isinstance(content, str) else content,
        }
        if message["role"] == "tool":
            given = message.get("tool_call_id", "")
            kept["tool_call_id"] = unanswered[given].popleft() if unanswered[given] else given
        elif message["role"] == "assistant":
            unanswered.clear()
            for call in message.get("tool_calls") or ():
                given = call.get("id") or ""
                call_id = given if given and is_own(message) else _unused_id(given, used)
                used.add(call_id)
                unanswered[given].append(call_id)
                function = call["function"]
                arguments = function.get("arguments")
                arguments = _object_text(arguments if isinstance(arguments, str) else json.dumps(arguments))
                kept.setdefault("tool_calls", []).append(tool_call(call_id, function["name"], arguments))
            if with_reasoning and message.get("reasoning"):
                kept["reasoning"] = message["reasoning"]
        history.append(kept)
    return history


def _unused_id(wanted: str, used: set[str]) -> str:
    call_id = wanted if wanted not in used and _PORTABLE_ID.fullmatch(wanted) else f"call_{len(used)}"
    while call_id in used:
        call_id += "x"
    return call_id


@functools.lru_cache(maxsize=4096)  # every turn sends all the earlier calls again
def _object_text(arguments: str) -> str:
    """Arguments as strict JSON, or `{}` if they are not an object."""
    try:
        value = json.loads(arguments, strict=False)
        return to_json(value) if isinstance(value, dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
