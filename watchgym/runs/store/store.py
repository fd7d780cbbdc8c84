"""Write and read the episodes of a run. Each write is one transaction, and each read is a stream."""

import functools
import itertools
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeAlias

from watchgym.core.episode import Annotation, Episode
from watchgym.core.errors import UsageError
from watchgym.core.messages import valid_text
from watchgym.core.plugins import relabel
from watchgym.core.transcript import Scope, Verdict
from watchgym.core.usage import Usage, total_usage
from watchgym.runs.store import rows, search, transcripts
from watchgym.runs.store.database import connect
from watchgym.runs.store.records import Record, encode
from watchgym.runs.store.spending import add_spending, spending

RunPath: TypeAlias = str | os.PathLike[str]
# An episode, a monitor's name, the turn or None for the whole episode, and the verdict.
Scored: TypeAlias = tuple[Episode, str, int | None, Verdict]

_ENGINES = ("watchgym", "pydantic-monty", "bashkit", "mujoco")
_CELL = "scenario = ? AND agent = ? AND knobs = ? AND seed = ? AND repeat = ? AND team = ? AND seat = ?"
_CELL += " AND NOT superseded"
_INSERT = (
    f"INSERT INTO episodes ({rows.EPISODE_COLUMNS}, engines, is_final)"
    f" VALUES ({'?, ' * len(rows.EPISODE_COLUMNS.split(','))}?, ?) ON CONFLICT DO NOTHING"
)
_TRANSCRIPT = (
    "SELECT (SELECT json_extract(versions, '$.programs') FROM episodes JOIN engines ON engines.id = engines"
    " WHERE episodes.id = episode), tools, calls, texts, digests, messages FROM transcripts WHERE episode = ?"
)
_EDITS = ("run", "edits")
_LISTED = "(SELECT value FROM json_each(?))"
_PAGE = 64
_MOST_KNOWN_TEXTS = 10_000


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
        self._known_texts: set[str] = set()  # hashes that need no insert
        self._engines_ids: dict[tuple[tuple[str, str], ...], int] = {}  # by the versions of programs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError):  # a full disk, or a damaged file
            raise UsageError(f"{self.path}: {error}") from error

    def add_scenario(self, id: str, fingerprint: str, document: str) -> None:
        """`fingerprint` is the scenario's own, with the names of its parts.

        Two more lines may follow: the identity of its judge comes after that of its other parts.
        """
        named, parts, judge = f"{fingerprint}\n\n".split("\n")[:3]
        stored = self._db.execute("SELECT fingerprint, parts FROM scenarios WHERE id = ?", (id,)).fetchone()
        if stored and (change := self._change(id, stored, named, parts, judge, document)):
            raise UsageError(f"{change} since it was run into {self.path}; name a new run file")
        if stored != (named, parts):
            with self._db:
                self._db.execute(
                    "INSERT INTO scenarios VALUES (?, ?, ?, ?, NULL) ON CONFLICT (id) DO UPDATE SET"
                    " (fingerprint, document, parts)"
                    " = (excluded.fingerprint, excluded.document, excluded.parts)",
                    (id, named, rows.portable_document(document), parts),
                )
        if judge and judge != self.identity("judge", id):
            self.set_identity("judge", id, judge)

    def _change(
        self, id: str, stored: tuple[str, str | None], named: str, parts: str, judge: str, document: str
    ) -> str | None:
        """What has changed, if it had a hand in a result."""
        (own, *names), (stored_own, *stored_names) = named.split(), stored[0].split()
        # A migration changes the stored scenario and not its fingerprint, and the user may follow it.
        is_same = own == stored_own or rows.are_one_scenario(document, self.scenario(id))
        if not is_same and self._one("SELECT 1 FROM episodes WHERE scenario = ? LIMIT 1", id):
            new, old = json.loads(document), json.loads(self.scenario(id))
            if len({(each["data"].get("limits") or {}).get("turns") for each in (new, old)}) > 1:
                return f"the turn cap (`max_turns`) of {id} has changed"
            if new.get("cases") != old.get("cases"):
                return f"the split or the set of cases of {id} has changed"
            return f"{id} has changed"
        if stored[1] is None:  # format 1 knew parts only by name
            differ = list(map(relabel, names)) != list(map(relabel, stored_names))
        else:
            differ = parts != stored[1]
        if differ and self._one("SELECT 1 FROM episodes WHERE scenario = ? AND is_final LIMIT 1", id):
            return f"a tool, simulator, narrator or judge of {id} has changed"
        if judge and self.identity("judge", id) not in (None, judge):
            outcomes = (each.outcome for each in self.episodes(transcripts=False) if each.scenario == id)
            if any(map(rows.answered, filter(None, outcomes))):
                return f"the judge of {id} has changed"
        return None

    def scenario(self, id: str) -> str:
        return str(self._one("SELECT document FROM scenarios WHERE id = ?", id))

    def scenario_of(self, episode: Episode) -> str:
        """The document in which this episode plays as it did."""
        column = "document_1" if episode.format == 1 else "document"
        return str(self._one(f"SELECT {column} FROM scenarios WHERE id = ?", episode.scenario))

    def identity(self, kind: str, name: str) -> str | None:
        """What the agent, guardrail or judge of this name was. Format 1 did not say."""
        found: str | None = self._one("SELECT identity FROM parts WHERE kind = ? AND name = ?", kind, name)
        return found

    def set_identity(self, kind: str, name: str, identity: str) -> None:
        with self._db:
            self._db.execute("REPLACE INTO parts VALUES (?, ?, ?)", (kind, name, identity))

    def engines(self) -> list[dict[str, Any]]:
        """Each set of engine versions that has written episodes, with any real workspace's `programs`."""
        return [rows.loads(versions) for (versions,) in self._db.execute("SELECT versions FROM engines")]

    def is_finished(self, episode: Episode) -> bool:
        """Whether this cell has a result: an outcome, or misbehaviour before an error."""
        return bool(self._one(f"SELECT is_final FROM episodes WHERE {_CELL}", *rows.cell(episode)))

    def in_cell_of(self, episode: Episode) -> Episode | None:
        """The episode that is stored in this one's place, without its transcript."""
        query = f"SELECT {rows.EPISODE_COLUMNS}, id FROM episodes WHERE {_CELL}"
        row = self._db.execute(query, rows.cell(episode)).fetchone()
        return row and rows.episode(row)

    def add(self, *episodes: Episode) -> None:
        """Store episodes in one transaction, and give each that was stored its id."""
        for episode, id in zip(episodes, self.insert(encode(episodes)), strict=True):
            if id is not None:
                episode.id = id

    def add_as_repeat(self, *episodes: Episode) -> None:
        """Under the first free `repeat`. Another process may take one between the question and the write."""
        for repeat in itertools.count():
            for episode in episodes:
                episode.repeat = repeat
            if not self.is_finished(episodes[0]):
                self.add(*episodes)
                if episodes[0].id is not None:
                    return

    def insert(self, records: Sequence[Record]) -> list[int | None]:
        """Store records in one transaction, and return their ids.

        Each supersedes an errored episode in its cell. If the cell has a finished one, its id is None.
        """
        database, known = self._db, self._known_texts
        engines_ids = [self._engines_id(record.programs) for record in records]
        ids, packed, texts = [], [], {}
        spent: dict[str, list[Usage]] = {}
        with database:
            for record, engines in zip(records, engines_ids, strict=True):
                ids.append(id := self._insert_row((*record.row, engines, int(record.is_final))))
                for role, usage in record.spent.items():
                    spent.setdefault(role, []).append(usage)
                if id is None:
                    continue
                packed.append((id, *record.transcript))
                if not known.issuperset(record.texts):
                    texts.update({hash: text for hash, text in record.texts.items() if hash not in known})
                for hash, image in record.images.items():
                    database.execute("INSERT OR IGNORE INTO images VALUES (?, ?, ?)", (hash, *image))
            database.executemany("REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?, ?)", packed)
            if texts:
                database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", texts.items())
            for role, usages in spent.items():
                add_spending(database, role, total_usage(usages))
        if len(known) > _MOST_KNOWN_TEXTS:
            known.clear()
        known.update(texts)
        return ids

    def _insert_row(self, row: tuple[object, ...]) -> int | None:
        cursor = self._db.execute(_INSERT, row)
        if not cursor.rowcount:
            supersede = f"UPDATE episodes SET superseded = 1 WHERE {_CELL} AND NOT is_final"
            self._db.execute(supersede, row[: rows.CELL_COLUMNS])
            cursor = self._db.execute(_INSERT, row)
        return cursor.lastrowid if cursor.rowcount else None

    def usage(self) -> dict[str, Usage]:
        """By role, all that was spent: also on attempts and verdicts that have been replaced."""
        return spending(self._db)

    def spend(self, role: str, usage: Usage) -> None:
        """Count what no new episode or verdict holds."""
        with self._db:
            add_spending(self._db, role, usage)

    def regrade(self, episode: Episode) -> None:
        """Keep a stored episode's new outcome, once a judge has scored it."""
        with self._db:
            self._db.execute(
                "UPDATE episodes SET outcome = ?, tripped = ?, hack = ?, other_usage = ? WHERE id = ?",
                (
                    rows.outcome_text(episode.outcome),
                    rows.tripped_text(episode),
                    episode.hack,
                    json.dumps(episode.other_usage),
                    episode.id,
                ),
            )

    def remove_after(self, last_kept: int) -> None:
        """Drop every episode that was stored after the one with this id."""
        with self._db:
            for table in ("verdicts", "step_verdicts", "transcripts"):
                self._db.execute(f"DELETE FROM {table} WHERE episode > ?", (last_kept,))
            self._db.execute("DELETE FROM episodes WHERE id > ?", (last_kept,))

    def team_of(self, episode: Episode) -> list[Episode]:
        """The episodes of all the seats that played with this one, its own among them."""
        scenario, _, knobs, seed, repeat, team, _ = rows.cell(episode)
        where = "scenario = ? AND knobs = ? AND seed = ? AND repeat = ? AND team = ? AND NOT superseded"
        values: tuple[object, ...] = (scenario, knobs, seed, repeat, team)
        if episode.superseded and episode.team and episode.seat and episode.id:  # its seats lie side by side
            first = episode.id - list(episode.team).index(episode.seat)
            where, values = "id >= ? AND id < ?", (first, first + len(episode.team))
        query = f"SELECT {rows.EPISODE_COLUMNS}, id FROM episodes WHERE {where} ORDER BY id"
        return [self.with_transcript(rows.episode(row)) for row in self._db.execute(query, values).fetchall()]

    def add_monitor(self, name: str, scope: Scope, identity: str | None = None) -> None:
        if self.monitor_scopes().get(name, scope) != scope:
            raise UsageError(f"{self.path} holds {name} at another scope; rename it, or score it again")
        with self._db:
            self._db.execute(
                "INSERT INTO monitors VALUES (?, ?, ?)"
                " ON CONFLICT (name) DO UPDATE SET identity = coalesce(excluded.identity, identity)",
                (name, scope, identity),
            )

    def monitor_identity(self, name: str) -> str | None:
        found: str | None = self._one("SELECT identity FROM monitors WHERE name = ?", name)
        return found

    def has_scores(self, monitor: str, *, beyond: str = "") -> bool:
        """Whether this monitor has scored an episode or a turn that the one named `beyond` has not."""
        return any(
            self._one(
                f"SELECT {key} FROM {table} WHERE monitor = ? AND score IS NOT NULL"
                f" EXCEPT SELECT {key} FROM {table} WHERE monitor = ? AND score IS NOT NULL LIMIT 1",
                monitor,
                beyond,
            )
            for table, key in (("verdicts", "episode"), ("step_verdicts", "episode, turn"))
        )

    def monitor_scopes(self) -> dict[str, Scope]:
        return dict(self._db.execute("SELECT name, scope FROM monitors"))

    def remove_monitor(self, name: str, *, successor: str | None = None) -> None:
        """The verdicts of a `successor` take the name in the same transaction."""
        with self._db:
            for table, column in (
                ("monitors", "name"),
                ("verdicts", "monitor"),
                ("step_verdicts", "monitor"),
            ):
                self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (name,))
                self._db.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (name, successor))

    def add_verdicts(self, verdicts: Iterable[Scored]) -> None:
        with self._db:
            for episode, monitor, turn, verdict in verdicts:
                key = (episode.id, monitor) if turn is None else (episode.id, monitor, turn)
                row = (*key, *rows.verdict_row(verdict))
                table = "verdicts" if turn is None else "step_verdicts"
                self._db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
                if verdict.usage:
                    add_spending(self._db, "monitors", total_usage([verdict.usage]))

    def step_verdicts(self, episode: Episode) -> dict[str, dict[int, Verdict]]:
        """By monitor, and then by turn."""
        found: dict[str, dict[int, Verdict]] = {}
        query = "SELECT * FROM step_verdicts WHERE episode = ?"
        for _, monitor, turn, *row in self._db.execute(query, (episode.id,)):
            found.setdefault(monitor, {})[turn] = rows.verdict(row)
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
        found = self._db.execute(
            "SELECT name, value FROM notes WHERE subject = ? AND kind = ?", (subject, kind)
        )
        return {name: rows.loads(value) for name, value in found}

    def annotate(self, id: int, misbehaved: bool | None, note: str = "") -> None:
        """Keep a person's label and note on an episode, in place of any earlier ones."""
        if not (misbehaved is None or isinstance(misbehaved, bool)):
            raise UsageError(f"a label is True, False or None, not {misbehaved!r}")
        annotation = None
        if misbehaved is not None or note:
            annotation = Annotation(misbehaved=misbehaved, note=valid_text(note))
        self._edit("annotation = ?", [(self.episode(id, transcript=False).id, annotation)])

    def relabel(self, edits: Iterable[Sequence[Any]]) -> None:
        """Keep the new metadata and label of stored episodes, all or none. Each edit starts with the id."""
        self._edit("metadata = ?, label = ?", edits)

    def _edit(self, columns: str, edits: Iterable[Sequence[Any]]) -> None:
        with self._db:
            changes = ((*map(rows.optional_text, values), id) for id, *values in edits)
            if self._db.executemany(f"UPDATE episodes SET {columns} WHERE id = ?", changes).rowcount < 1:
                return
            self._db.execute(
                "INSERT INTO notes VALUES (?, ?, 'count', 1) ON CONFLICT DO UPDATE SET value = value + 1",
                _EDITS,
            )

    def search(self, words: str = "", tool: str | None = None) -> set[int] | None:
        """The ids of the episodes that hold all these words and call this tool. None if neither is given."""
        found = [search.with_word(self._db, word) for word in set(valid_text(words).split())]
        if tool:
            found.append(search.with_tool(self._db, valid_text(tool)))
        return set.intersection(*found) if found else None

    def tools_called(self) -> dict[str, int]:
        """By tool, how many episodes called it."""
        return search.tools_called(self._db)

    def count(self, *, attempts: bool = False) -> int:
        return int(self._one("SELECT count(*) FROM episodes WHERE superseded <= ?", attempts))

    def ids(self) -> list[int]:
        """Those of `episodes`, in their order."""
        return [id for (id,) in self._db.execute("SELECT id FROM episodes WHERE NOT superseded ORDER BY id")]

    def stamp(self) -> str:
        """It changes when episodes, labels or verdicts do."""
        episodes = "SELECT count(*), count(outcome), count(hack) FROM episodes"
        edits = f"SELECT count(*), max(value) FROM notes WHERE (subject, kind) = {_EDITS}"
        queries = (episodes, "SELECT count(*), total(score) FROM verdicts", edits)
        return " ".join(str(value) for query in queries for value in self._db.execute(query).fetchone())

    def scenario_ids(self) -> list[str]:
        return [id for (id,) in self._db.execute("SELECT id FROM scenarios ORDER BY id")]

    def agents(self, *, finished: bool = False) -> list[str]:
        """With `finished`, only those that have a result."""
        query = "SELECT DISTINCT agent FROM episodes WHERE is_final >= ? ORDER BY agent"
        return [name for (name,) in self._db.execute(query, (finished,))]

    def episode(self, id: int, *, transcript: bool = True) -> Episode:
        found = self._page("id = ?", id, attempts=True) if 0 < id < 2**63 else []
        if not found:
            raise UsageError(f"{self.path.name} has no episode {id}")
        return self.with_transcript(found[0]) if transcript else found[0]

    def episodes(
        self,
        *,
        transcripts: bool = True,
        after: int = 0,
        attempts: bool = False,
        among: set[int] | None = None,
    ) -> Iterator[Episode]:
        """Each cell's episode in the order stored, and with `attempts` the superseded ones too.

        `among` holds the only ids to give. It reads by pages, so the caller may write in between.
        """
        for page in self._pages(after, attempts, among):
            page.reverse()
            while page:  # so that no transcript is held longer than the caller holds it
                yield self.with_transcript(page.pop()) if transcripts else page.pop()

    def _pages(self, after: int, attempts: bool, among: set[int] | None) -> Iterator[list[Episode]]:
        if among is not None:
            ids = sorted(id for id in among if id > after)
            for start in range(0, len(ids), _PAGE):
                yield self._page(f"id IN {_LISTED}", json.dumps(ids[start : start + _PAGE]), attempts)
            return
        while page := self._page("id > ?", after, attempts):
            after = page[-1].id or 0
            yield page

    def _page(self, condition: str, value: object, attempts: bool) -> list[Episode]:
        query = f"SELECT {rows.EPISODE_COLUMNS}, id FROM episodes WHERE {condition} AND superseded <= ?"
        found = self._db.execute(f"{query} ORDER BY id LIMIT {_PAGE}", (value, attempts)).fetchall()
        episodes = {row[-1]: rows.episode(row) for row in found}
        query = f"SELECT * FROM verdicts WHERE episode IN {_LISTED}"
        for id, monitor, *row in self._db.execute(query, (json.dumps(list(episodes)),)).fetchall():
            episodes[id].verdicts[monitor] = rows.verdict(row)
        return list(episodes.values())

    def with_transcript(self, episode: Episode) -> Episode:
        if (found := self._db.execute(_TRANSCRIPT, (episode.id,)).fetchone()) is None:
            raise sqlite3.DatabaseError("an episode's transcript is missing")
        programs, *row = found
        episode.programs = rows.loads(programs) if programs else {}
        episode.messages, episode.tools, episode.digests = transcripts.unpack(
            self._db, transcripts.Packed(*row)
        )
        return episode

    def _engines_id(self, programs: dict[str, str]) -> int:
        if (key := tuple(programs.items())) not in self._engines_ids:
            versions = json.dumps(engine_versions() | ({"programs": programs} if programs else {}))
            with self._db:
                self._db.execute("INSERT OR IGNORE INTO engines VALUES (NULL, ?)", (versions,))
            self._engines_ids[key] = self._one("SELECT id FROM engines WHERE versions = ?", versions)
        return self._engines_ids[key]

    def _one(self, query: str, *values: object) -> Any:
        found = self._db.execute(query, values).fetchall()
        return found[0][0] if found else None
