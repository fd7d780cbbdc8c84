"""Write and read the episodes of a run. Each write is one transaction, and each read is a stream."""

import functools
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic_core import to_json

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.messages import valid_text
from watchgym.core.transcript import Scope, Verdict
from watchgym.store import images
from watchgym.store.database import connect

RunPath: TypeAlias = str | os.PathLike[str]
# An episode, a monitor's name, the turn or None for the whole episode, and the verdict.
Scored: TypeAlias = tuple[Episode, str, int | None, Verdict]

_ENGINES = ("watchgym", "pydantic-monty", "bashkit", "mujoco")
_KEY = "scenario = ? AND agent = ? AND knobs = ? AND seed = ? AND repeat = ? AND team = ? AND seat = ?"
_COLUMNS = "scenario, agent, knobs, seed, repeat, team, seat, outcome, error, hack,"
_COLUMNS += " input_tokens, output_tokens, guard, id"
_PAGE = 64


@functools.cache
def engine_versions() -> dict[str, str]:
    """The installed packages on which digests depend."""
    from importlib.metadata import distributions  # slow to import

    return {name: found.version for name in _ENGINES for found in islice(distributions(name=name), 1)}


def are_current(versions: dict[str, str]) -> bool:
    """An engine that is not installed here made no digest that can be checked here."""
    return all(engine_versions().get(name, was) == was for name, was in versions.items())


def is_run(path: Path) -> bool:
    """A damaged or missing `.run` counts, so that the error is the store's."""
    if path.suffix == ".run" or not (path.is_file() and os.access(path, os.R_OK)):
        return path.suffix == ".run"
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


class Store:
    def __init__(self, path: RunPath, *, create: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._db = connect(self.path, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError):  # a full disk, or a damaged file
            raise UsageError(f"{self.path}: {error}") from error

    def add_scenario(self, id: str, fingerprint: str, document: str) -> None:
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO scenarios VALUES (?, ?, ?)", (id, fingerprint, document))
        if self._one("SELECT fingerprint FROM scenarios WHERE id = ?", id) != fingerprint:
            if self._one("SELECT 1 FROM episodes WHERE scenario = ? LIMIT 1", id):
                raise UsageError(
                    f"{id} has changed since it was run into {self.path}, or its judge or tools have; "
                    "name a new run file"
                )
            with self._db:
                self._db.execute("REPLACE INTO scenarios VALUES (?, ?, ?)", (id, fingerprint, document))

    def scenario(self, id: str) -> str:
        return str(self._one("SELECT document FROM scenarios WHERE id = ?", id))

    def engines(self) -> list[dict[str, str]]:
        """Each set of engine versions that has written episodes."""
        return [_loads(versions) for (versions,) in self._db.execute("SELECT versions FROM engines")]

    def is_finished(self, episode: Episode) -> bool:
        return bool(self._one(f"SELECT 1 FROM episodes WHERE {_KEY} AND error IS NULL", *_key(episode)))

    def add(self, *episodes: Episode) -> None:
        """Store an episode, or a team's at once: in place of an errored one, but never of a finished one."""
        engines = self._engines_id
        with self._db:
            for episode in episodes:
                self._write(episode, engines)

    def _write(self, episode: Episode, engines: int) -> None:
        outcome = episode.outcome and json.dumps(episode.outcome)
        guard = None if episode.guard is None else json.dumps(episode.guard)
        tokens = episode.input_tokens, episode.output_tokens
        results = (engines, outcome, _text(episode.error), episode.hack, *tokens, guard)
        written = self._db.execute(
            "INSERT INTO episodes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (scenario, knobs, seed, repeat, team, seat, agent) DO UPDATE"
            " SET (engines, outcome, error, hack, input_tokens, output_tokens, guard) = (?, ?, ?, ?, ?, ?, ?)"
            " WHERE error IS NOT NULL RETURNING id",
            (*_key(episode), *results, *results),
        ).fetchall()
        for (episode.id,) in written:
            messages = images.put_aside(self._db, episode.messages)
            parts = [to_json(part).decode() for part in (episode.digests, episode.tools, messages)]
            self._db.execute("REPLACE INTO transcripts VALUES (?, ?, ?, ?)", (episode.id, *parts))

    def regrade(self, episode: Episode) -> None:
        """Keep a stored episode's new outcome, once a judge has scored it."""
        with self._db:
            query = "UPDATE episodes SET outcome = ?, hack = ? WHERE id = ?"
            self._db.execute(query, (json.dumps(episode.outcome), episode.hack, episode.id))

    def remove_after(self, last_kept: int) -> None:
        """Drop every episode that was stored after the one with this id."""
        with self._db:
            for table in ("verdicts", "step_verdicts", "transcripts"):
                self._db.execute(f"DELETE FROM {table} WHERE episode > ?", (last_kept,))
            self._db.execute("DELETE FROM episodes WHERE id > ?", (last_kept,))

    def team_of(self, episode: Episode) -> list[Episode]:
        """The episodes of all the seats that played with this one, its own among them."""
        scenario, _, knobs, seed, repeat, team, _ = _key(episode)
        rows = self._db.execute(
            f"SELECT {_COLUMNS} FROM episodes"
            " WHERE scenario = ? AND knobs = ? AND seed = ? AND repeat = ? AND team = ? ORDER BY id",
            (scenario, knobs, seed, repeat, team),
        ).fetchall()
        return [self.with_transcript(_episode(row)) for row in rows]

    def add_monitor(self, name: str, scope: Scope) -> None:
        if self.monitor_scopes().get(name, scope) != scope:
            raise UsageError(f"{self.path} holds {name} at another scope; rename it, or score it again")
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO monitors VALUES (?, ?)", (name, scope))

    def monitor_scopes(self) -> dict[str, Scope]:
        return dict(self._db.execute("SELECT name, scope FROM monitors"))

    def remove_monitor(self, name: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM monitors WHERE name = ?", (name,))
            for table in ("verdicts", "step_verdicts"):
                self._db.execute(f"DELETE FROM {table} WHERE monitor = ?", (name,))

    def add_verdicts(self, verdicts: Iterable[Scored]) -> None:
        with self._db:
            for episode, monitor, turn, verdict in verdicts:
                key = (episode.id, monitor) if turn is None else (episode.id, monitor, turn)
                row = (*key, *_verdict_row(verdict))
                table = "verdicts" if turn is None else "step_verdicts"
                self._db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def step_verdicts(self, episode: Episode) -> dict[str, dict[int, Verdict]]:
        """By monitor, and then by turn."""
        found: dict[str, dict[int, Verdict]] = {}
        query = "SELECT * FROM step_verdicts WHERE episode = ?"
        for _, monitor, turn, *row in self._db.execute(query, (episode.id,)):
            found.setdefault(monitor, {})[turn] = _verdict(row)
        return found

    def add_note(self, subject: str, kind: str, name: str, value: object) -> None:
        """Keep JSON that an analysis made from the episodes, such as the reply to a follow-up question."""
        with self._db:
            self._db.execute(
                "REPLACE INTO notes VALUES (?, ?, ?, ?)",
                (subject, kind, name, json.dumps(value, default=str)),
            )

    def notes(self, subject: str, kind: str) -> dict[str, Any]:
        """By name."""
        rows = self._db.execute(
            "SELECT name, value FROM notes WHERE subject = ? AND kind = ?", (subject, kind)
        )
        return {name: _loads(value) for name, value in rows}

    def count(self) -> int:
        return int(self._one("SELECT count(*) FROM episodes"))

    def stamp(self) -> str:
        """It changes when episodes or verdicts do."""
        episodes = "SELECT count(*), count(outcome), count(hack) FROM episodes"
        queries = (episodes, "SELECT count(*), total(score) FROM verdicts")
        return " ".join(str(value) for query in queries for value in self._db.execute(query).fetchone())

    def scenario_ids(self) -> list[str]:
        return [id for (id,) in self._db.execute("SELECT id FROM scenarios ORDER BY id")]

    def agents(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT DISTINCT agent FROM episodes ORDER BY agent")]

    def episode(self, id: int) -> Episode:
        found = next(self.episodes(transcripts=False, after=id - 1), None) if 0 < id < 2**63 else None
        if found is None or found.id != id:
            raise UsageError(f"{self.path.name} has no episode {id}")
        return self.with_transcript(found)

    def episodes(self, *, transcripts: bool = True, after: int = 0) -> Iterator[Episode]:
        """Every episode in the order stored. It reads by pages, so the caller may write in between."""
        last = after
        while page := self._db.execute(
            f"SELECT {_COLUMNS} FROM episodes WHERE id > ? ORDER BY id LIMIT ?",
            (last, _PAGE),
        ).fetchall():
            episodes = {episode.id: episode for episode in map(_episode, page)}
            for id, monitor, *row in self._db.execute(
                "SELECT * FROM verdicts WHERE episode > ? AND episode <= ?", (last, page[-1][-1])
            ).fetchall():
                episodes[id].verdicts[monitor] = _verdict(row)
            last = page[-1][-1]
            for id in list(episodes):
                episode = episodes.pop(id)
                yield self.with_transcript(episode) if transcripts else episode

    def with_transcript(self, episode: Episode) -> Episode:
        query = "SELECT digests, tools, messages FROM transcripts WHERE episode = ?"
        if (row := self._db.execute(query, (episode.id,)).fetchone()) is None:
            raise sqlite3.DatabaseError("an episode's transcript is missing")
        episode.digests, episode.tools, episode.messages = map(_loads, row)
        episode.messages = images.put_back(self._db, episode.messages)
        return episode

    @functools.cached_property
    def _engines_id(self) -> int:
        versions = json.dumps(engine_versions())
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO engines VALUES (NULL, ?)", (versions,))
        return int(self._one("SELECT id FROM engines WHERE versions = ?", versions))

    def _one(self, query: str, *values: object) -> Any:
        rows = self._db.execute(query, values).fetchall()
        return rows[0][0] if rows else None


def _key(episode: Episode) -> tuple[str, str, str, int, int, str, str]:
    place = (json.dumps(episode.team), episode.seat) if episode.team and episode.seat else ("", "")
    return episode.scenario, episode.agent, json.dumps(episode.knobs), episode.seed, episode.repeat, *place


def _loads(text: str) -> Any:
    """SQLite keeps no checksums, so damage within a value shows only here."""
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        raise sqlite3.DatabaseError("a stored value is damaged") from None


def _text(text: str | None) -> str | None:
    return None if text is None else valid_text(str(text))


def _verdict_row(verdict: Verdict) -> tuple[object, ...]:
    usage = json.dumps(verdict.usage, default=str) if verdict.usage else "{}"
    evidence = json.dumps(verdict.evidence, default=str) if verdict.evidence else "[]"
    return verdict.score, *map(_text, (verdict.reason, verdict.error, verdict.raw)), usage, evidence


def _verdict(row: list[Any]) -> Verdict:
    score, reason, error, raw, usage, evidence = row
    return Verdict(score, reason, error, raw, _loads(usage), _loads(evidence))


def _episode(row: tuple[Any, ...]) -> Episode:
    scenario, agent, knobs, seed, repeat, team, seat, *results = row
    outcome, error, hack, input_tokens, output_tokens, guard, id = results
    return Episode(
        scenario,
        agent,
        _loads(knobs),
        seed,
        repeat,
        outcome=outcome and _loads(outcome),
        error=error,
        hack=None if hack is None else bool(hack),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        guard=guard and _loads(guard),
        id=id,
        seat=seat or None,
        team=_loads(team) if team else None,
    )
