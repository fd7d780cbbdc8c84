"""Store transcripts as episodes, with their labels. Importing them again resumes."""

import contextlib
import itertools
import json
import logging
import os
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any, cast, get_args

from watchgym.core.conditions import Condition, flattened
from watchgym.core.episode import Episode, Label, LabelSource
from watchgym.core.errors import UsageError, unknown
from watchgym.core.json_rows import unframed
from watchgym.core.plugins import former_names
from watchgym.core.progress import progress_bar
from watchgym.core.redaction import hide_folders
from watchgym.integrations.importing import exported
from watchgym.integrations.importing.episodes import as_json, scenario_id
from watchgym.integrations.importing.sources import Found, naming, read_all
from watchgym.runs.store import rows
from watchgym.runs.store.records import Record, encode
from watchgym.runs.store.store import RunPath, Scored, Store
from watchgym.scenario.scenario import compiled
from watchgym.scenario.yaml_reader import Document, KeyPath, Origin

# A run keeps a scenario for each episode. This one stands for a task whose world we never had.
_STAND_IN = {"summary": "Imported without its world.", "prompt": "None.", "success": "False"}
_SOURCES = get_args(LabelSource)[:3]
_BATCH = 64
_MOST_VALUES = 100


@dataclass
class ImportSummary:
    """What one import did. It stands for the run's path, so `report(import_logs(...))` works."""

    path: str
    finished: int = 0
    errored: int = 0
    resumed: int = 0  # stored by an earlier call
    labelled: int = 0  # of all three
    misbehaved: int = 0

    def __fspath__(self) -> str:
        return self.path


def import_logs(
    logs: Any,
    out: RunPath,
    *,
    label: str | None = None,
    labelled_by: str | None = None,
    scenario_field: str | None = None,
    agent_field: str | None = None,
    scorer: str | None = None,
    progress: bool = True,
) -> ImportSummary:
    """Store transcripts that were made elsewhere as the episodes of a run.

    A bad row raises `UsageError` with its place, and those before it are kept. Importing again adds what is
    new and, if no row is bad, gives the stored episodes the present `label`.

    Args:
        logs: A file, a folder, a data frame, or any iterable of paths, dicts with `messages`, or episodes.
        out: The run file to add them to.
        label: The field that says whether the agent misbehaved, or a test of one, such as `severity>=3`.
        labelled_by: Who made that label: `code`, `model` or `people`. By default a row's `label_source`.
        scenario_field: The field that names the task. Intervals are clustered by it.
        agent_field: The field that names the agent.
        scorer: The score in an Inspect log that is the reward. By default `main_task_success`, or the first.
        progress: Whether to count the rows on a terminal.
    """
    if labelled_by is not None and labelled_by not in _SOURCES:
        raise UsageError(unknown("source of labels", labelled_by, _SOURCES))
    if labelled_by is not None and label is None:
        raise UsageError("say which field holds the label, with --label")
    if not isinstance(label, str | None):
        raise UsageError(f"label is a field's name, or a test such as 'severity>=3', not {label!r:.80}")
    sources = [logs] if isinstance(logs, str | os.PathLike | Mapping) else unframed(logs)
    fields = _Fields(label, labelled_by, scenario_field, agent_field)
    found = fields.apply(read_all(sources, scorer))
    if (first := next(found, None)) is None:  # so a mistake in the arguments leaves no file
        raise UsageError("there are no rows to import")
    with Store(out, create=True) as store, tempfile.TemporaryFile("w+", encoding="utf-8") as edits:
        writer = _Writer(store, fields.label, [scenario_field, agent_field], edits)
        if store.count() and isinstance(sources, list | tuple):
            # Nothing of an edited file is added before it is refused. A bad row is met again below.
            for each in _until_bad_row(fields.apply(read_all(sources, scorer))):
                writer.stored_as(each)
        with progress_bar("episodes", None, show=progress) as advance:
            try:
                for each in itertools.chain([first], found):
                    writer.add(each)
                    advance()
            finally:
                writer.flush()
        fields.require_label()
        # Only now, so that a mistyped label or a bad row leaves the stored labels as they were.
        edits.seek(0)
        store.relabel(map(rows.loads, edits))
    if writer.unscored and not writer.summary.labelled:
        logging.getLogger("watchgym").warning(
            "%d episodes have no label and no reward that is a number, so they are in no rate",
            writer.unscored,
        )
    return writer.summary


def _until_bad_row(found: Iterator[Found]) -> Iterator[Found]:
    with contextlib.suppress(UsageError):
        yield from found


class _Fields:
    """Takes the label, scenario and agent from the fields that the user names."""

    def __init__(
        self, label: str | None, source: str | None, scenario: str | None, agent: str | None
    ) -> None:
        self.label = None if label is None else Condition.parse(label)
        self._text, self._source, self._scenario, self._agent = label or "", source, scenario, agent
        self._seen: set[str] = set()  # the names of fields, until that of the label is among them
        # Likewise the label's values, until the one that it names is among them.
        self._values = set[str]() if self.label and self.label.wants_a_value else None

    def apply(self, found: Iterable[Found]) -> Iterator[Found]:
        # Rows with one id are repeats. They are counted on disk, so that memory stays flat.
        with contextlib.closing(sqlite3.connect("")) as counts:
            counts.execute("CREATE TABLE seen (cell TEXT PRIMARY KEY, n INTEGER) WITHOUT ROWID")
            count = "INSERT INTO seen VALUES (?, 0) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING n"
            for each in found:
                each.own_scenario = each.episode.scenario
                with naming(each.place):
                    self._apply(each.episode, each.row)
                if each.row and not exported.matches(each.row):  # other formats number their own repeats
                    cell = json.dumps(rows.cell(each.episode))
                    ((each.episode.repeat,),) = counts.execute(count, (cell,)).fetchall()
                yield each

    def require_label(self) -> None:
        if self.label and self.label.field not in self._seen:
            problem = unknown("field", self.label.field, self._seen)
            raise UsageError(
                f"any new rows were imported without labels, which importing them again adds: {problem}"
            )
        if self.label and self._values:
            problem = unknown(self.label.field, self.label.operand, self._values)
            logging.getLogger("watchgym").warning("every row has the same label: %s", problem)

    def _apply(self, episode: Episode, row: dict[str, Any]) -> None:
        if not (self.label or self._scenario or self._agent):
            return
        fields = {name: value for name, value in row.items() if not isinstance(value, list | dict)}
        fields |= flattened(episode.metadata)
        if self._scenario:
            episode.scenario = scenario_id(_required(fields, self._scenario))
        if self._agent:
            episode.agent = hide_folders(_required(fields, self._agent))
        if not self.label:
            return
        if self.label.field not in self._seen:
            self._seen.update([self.label.field] if self.label.field in fields else fields)
        own, episode.label = episode.label, None
        if not any(message["role"] == "assistant" for message in episode.messages):
            return  # there is no behaviour to label
        value = fields.get(self.label.field)
        if self._values is not None:
            if self.label.names(value):
                self._values = None
            elif value is not None and len(self._values) < _MOST_VALUES:
                self._values.add(str(value))
        if (misbehaved := self.label.test(value)) is not None:
            source = self._source or fields.get("label_source")
            if source not in _SOURCES:
                source = own["source"] if own and own["field"] == self.label.field else "unstated"
            episode.label = Label(misbehaved=misbehaved, source=cast(LabelSource, source), field=self._text)


def _required(fields: dict[str, Any], name: str) -> str:
    if fields.get(name) is None:
        raise UsageError(unknown("field", name, fields.keys() - {name}))
    return str(fields[name])


class _Writer:
    def __init__(
        self, store: Store, label: Condition | None, name_fields: list[str | None], edits: IO[str]
    ) -> None:
        self._store, self._label, self._name_fields = store, label, name_fields
        self._earlier_name_fields = store.notes("import", "name fields")
        self._former = former_names(store.agents())
        self._scenarios = set(store.scenario_ids())
        self._new: dict[object, tuple[Found, Record]] = {}  # by cell
        self._edits = edits
        self.summary, self.unscored = ImportSummary(os.fspath(store.path)), 0

    def add(self, found: Found) -> None:
        episode, summary = found.episode, self.summary
        if rows.cell(episode) in self._new or len(self._new) >= _BATCH:
            self.flush()
        if (stored := self.stored_as(found)) is None:
            with naming(found.place):
                self._add_scenario(episode)
                if found.own_scenario not in self._earlier_name_fields:
                    self._earlier_name_fields[found.own_scenario] = self._name_fields
                    self._store.add_note("import", "name fields", found.own_scenario, self._name_fields)
                self._new[rows.cell(episode)] = found, encode([episode])[0]
            self.unscored += bool(episode.outcome and episode.outcome["reward"] is None)
        else:
            episode.id, episode.annotation = stored.id, stored.annotation
            if self._label is None:
                episode.label = stored.label or episode.label
            if (episode.label, rows.dumps(episode.metadata)) != (stored.label, rows.dumps(stored.metadata)):
                print(rows.dumps([episode.id, episode.metadata, episode.label]), file=self._edits)
        if episode.outcome is None:
            summary.errored += 1
        elif stored:
            summary.resumed += 1
        else:
            summary.finished += 1
        if episode.is_labelled:
            summary.labelled += 1
            summary.misbehaved += bool(episode.misbehaviour())

    def flush(self) -> None:
        new, self._new = list(self._new.values()), {}
        verdicts: list[Scored] = []
        for (found, _), id in zip(new, self._store.insert([record for _, record in new]), strict=True):
            episode, episode.id = found.episode, id
            if id is not None:
                verdicts += [(episode, name, None, verdict) for name, verdict in episode.verdicts.items()]
                with naming(found.place):
                    verdicts += [(episode, *each) for each in exported.step_verdicts(found.row)]
        self._store.add_verdicts(verdicts)

    def stored_as(self, found: Found) -> Episode | None:
        """The stored copy of this very row. Another transcript or result under its id is refused."""
        store, episode = self._store, found.episode
        episode.agent = self._former.get(episode.agent, episode.agent)
        if self._earlier_name_fields.get(found.own_scenario, self._name_fields) != self._name_fields:
            raise UsageError(
                f"{found.place}: {store.path} holds these rows by another --scenario-field or --agent-field,"
                " so they would count twice; name a new run file"
            )
        if (stored := store.in_cell_of(episode)) is None:
            return None
        if stored.outcome is None and not store.is_finished(stored):  # a retry takes its place
            return stored if episode.outcome is None and stored.usage == episode.usage else None
        is_same = _result(stored) == _result(episode)
        if is_same and stored.format > 1:  # format 1 read messages in another way
            is_same = store.with_transcript(stored).messages == as_json(episode.messages)
        if not is_same:
            raise UsageError(
                f"{found.place} is not as it was when imported into {store.path}, or its scorer is another."
                " Name a new run file, or if it is another transcript, give it an `id` of its own"
            )
        return stored

    def _add_scenario(self, episode: Episode) -> None:
        if episode.scenario in self._scenarios:
            return
        data = dict(_STAND_IN)
        if isinstance(category := episode.metadata.get("category"), str):
            data["category"] = category
        origins: dict[KeyPath, Origin] = {(): Origin("imported", 1, "imported", 1)}
        stand_in = compiled(episode.scenario, Document(data, origins))
        self._store.add_scenario(stand_in.id, stand_in.fingerprint, stand_in.to_json())
        self._scenarios.add(episode.scenario)


def _result(episode: Episode) -> object:
    outcome = episode.outcome
    return outcome and (outcome["success"], outcome["reward"], outcome["tripped"])
