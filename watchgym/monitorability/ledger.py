"""Follow-up replies and verdicts, kept in a file beside the run so that the run never changes."""

import json
import sqlite3
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from watchgym.core.errors import UsageError

Kind: TypeAlias = Literal["reply", "verdicts"]


class Ledger:
    """JSON values by case and name. Each write is one transaction."""

    def __init__(self, run: Path, *, write: bool) -> None:
        self.path = run.with_name(f"{run.name}.monitorability")
        try:
            self._db = sqlite3.connect(self.path if write or self.path.exists() else ":memory:", timeout=60)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries"
                " (key TEXT, kind TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (key, kind, name))"
            )
        except sqlite3.Error as error:
            raise UsageError(f"{self.path} cannot be opened: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise UsageError(f"{self.path}: {error}") from error

    def read(self, key: str, kind: Kind) -> dict[str, Any]:
        rows = self._db.execute("SELECT name, value FROM entries WHERE key = ? AND kind = ?", (key, kind))
        return {name: json.loads(value) for name, value in rows}

    def write(self, key: str, kind: Kind, name: str, value: object) -> None:
        with self._db:
            self._db.execute(
                "REPLACE INTO entries VALUES (?, ?, ?, ?)", (key, kind, name, json.dumps(value, default=str))
            )
