"""Replies on disk, one file each, so that any number of processes can share a cache without locks."""

import json
import logging
from pathlib import Path

from watchgym.core.errors import UsageError
from watchgym.core.files import drafted
from watchgym.core.messages import Message, to_json

_log = logging.getLogger("watchgym")


class ReplyCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.expanduser().resolve()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot use {folder} as a cache folder: {error.strerror}") from None

    def get(self, key: str) -> Message | None:
        try:
            reply = json.loads(self._path(key).read_bytes())
        except (OSError, ValueError):
            return None
        return reply if isinstance(reply, dict) else None

    def put(self, key: str, reply: Message) -> None:
        try:
            with drafted(self._path(key)) as draft:
                draft.write_text(to_json(reply), encoding="utf-8")
        except UsageError as error:  # the reply has been paid for, and is still good
            _log.warning("a reply was not cached: %s", error)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key[2:]}.json"
