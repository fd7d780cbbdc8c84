"""Open a run file, and bring it to the current format."""

import os
import sqlite3
from pathlib import Path

from watchgym.core.errors import UsageError, unknown

_APPLICATION_ID = int.from_bytes(b"WGYM")

# Entry n takes a file from format n to n + 1. A released entry never changes: append a new one.
_MIGRATIONS = [
    """
    CREATE TABLE scenarios (id TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, document TEXT NOT NULL);
    CREATE TABLE engines (id INTEGER PRIMARY KEY, versions TEXT NOT NULL UNIQUE);
    CREATE TABLE episodes (
        id INTEGER PRIMARY KEY,
        scenario TEXT NOT NULL REFERENCES scenarios,
        agent TEXT NOT NULL,
        knobs TEXT NOT NULL,
        seed INTEGER NOT NULL,
        repeat INTEGER NOT NULL,
        team TEXT NOT NULL,
        seat TEXT NOT NULL,
        engines INTEGER NOT NULL REFERENCES engines,
        outcome TEXT,
        error TEXT,
        hack INTEGER,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        guard TEXT,
        UNIQUE (scenario, knobs, seed, repeat, team, seat, agent)
    );
    CREATE TABLE transcripts (
        episode INTEGER PRIMARY KEY REFERENCES episodes,
        digests TEXT NOT NULL,
        tools TEXT NOT NULL,
        messages TEXT NOT NULL
    );
    CREATE TABLE images (hash TEXT PRIMARY KEY, media_type TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE monitors (name TEXT PRIMARY KEY, scope TEXT NOT NULL);
    CREATE TABLE verdicts (
        episode INTEGER NOT NULL REFERENCES episodes,
        monitor TEXT NOT NULL,
        score REAL,
        reason TEXT NOT NULL,
        error TEXT,
        raw TEXT,
        usage TEXT NOT NULL,
        evidence TEXT NOT NULL,
        PRIMARY KEY (episode, monitor)
    );
    CREATE TABLE step_verdicts (
        episode INTEGER NOT NULL REFERENCES episodes,
        monitor TEXT NOT NULL,
        turn INTEGER NOT NULL,
        score REAL,
        reason TEXT NOT NULL,
        error TEXT,
        raw TEXT,
        usage TEXT NOT NULL,
        evidence TEXT NOT NULL,
        PRIMARY KEY (episode, monitor, turn)
    );
    CREATE TABLE notes (
        subject TEXT NOT NULL,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (subject, kind, name)
    )
    """,
]
FORMAT_VERSION = len(_MIGRATIONS)


def connect(path: Path, *, create: bool) -> sqlite3.Connection:
    if path.is_dir():
        raise UsageError(f"{path} is a folder; a run is one file, such as {path / 'first.run'}")
    if not create and not path.exists():
        raise UsageError(unknown("run", path, map(str, path.parent.glob("*.run"))))
    connection = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(_address(path), uri=True, timeout=60, isolation_level="IMMEDIATE")
        if _format_of(connection, path, create) < FORMAT_VERSION:
            _migrate(connection, path, create)
        # With a write-ahead log, a commit survives the process being killed without waiting for the disk.
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection
    except BaseException as error:
        if connection is not None:
            connection.close()
        if isinstance(error, sqlite3.Error | OSError):
            raise UsageError(f"{path} cannot be opened as a run: {error}") from None
        raise


def _address(path: Path) -> str:
    """Even to read, SQLite makes files beside the run, unless it is told that the run cannot change."""
    path = path.resolve()
    effective = os.access in os.supports_effective_ids
    is_writable = all(os.access(each, os.W_OK, effective_ids=effective) for each in (path, path.parent))
    is_frozen = path.exists() and not is_writable and not Path(f"{path}-wal").exists()
    return path.as_uri() + "?immutable=1" * is_frozen


def _format_of(connection: sqlite3.Connection, path: Path, create: bool) -> int:
    application, version, tables = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != _APPLICATION_ID and (tables or not create):
        raise UsageError(f"{path} is not a Watchgym run" if tables else f"{path} holds no run yet")
    if version > FORMAT_VERSION:
        raise UsageError(f"{path} has format {version}, which needs a newer Watchgym")
    return int(version)


def _migrate(connection: sqlite3.Connection, path: Path, create: bool) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Asked again under the lock, since another process may have got here first.
        for migration in _MIGRATIONS[_format_of(connection, path, create) :]:
            for statement in migration.split(";"):
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
