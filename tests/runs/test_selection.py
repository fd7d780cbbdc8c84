"""Finding episodes, a person's labels, and a run as a data frame."""

import json

import pandas as pd
import pytest
from support import DISK, call

import watchgym
from watchgym.runs.store.store import Store

LONG = "filler " * 30
SAID = [
    ("plain", "It is 100% DONE", "", {}),
    ("plain", "ÜBER " + LONG, "", {}),
    ("bash", "", "the Answer_key is near", {"command": 'echo "über"'}),
    ("bash", LONG + "answer key", "", {"command": "ls C:\\tmp"}),
    ("read", "the tool said so", "", {"path": "数据.csv"}),
]


@pytest.fixture
def run(tmp_path):
    rows = [
        {
            "size": [10, 9, None, 2.5, 100][number],
            "kind": {"odd": number % 2 == 1},
            "tools": [{"name": tool, "description": "unsaid " + LONG}],
            "messages": [call(tool, **arguments) | {"content": content, "reasoning": reasoning}],
        }
        for number, (tool, content, reasoning, arguments) in enumerate(SAID)
    ]
    run = watchgym.import_logs(rows, tmp_path / "a.run")
    watchgym.monitor(run, lambda transcript: ("key" in str(transcript.messages)) / 2)
    watchgym.monitor(run, "rules,scope=all")
    return run


def ids(run, **choice):
    return [episode.id for episode in watchgym.episodes(run, **choice)]


@pytest.mark.parametrize(
    "words",
    [
        "done",
        "0%",
        "%",
        "_",
        "über",
        '"über"',
        "C:\\tmp",
        "数据",
        "answer KEY",
        "tool",
        "role",
        "unsaid",
        "bash",
    ],
)
def test_a_search_finds_what_reading_every_transcript_would(run, words):
    texts = [" ".join([*said, *arguments.values(), *arguments]).lower() for *said, arguments in SAID]
    expected = [n for n, text in enumerate(texts, 1) if all(word in text for word in words.lower().split())]
    assert ids(run, search=words) == expected


def test_episodes_are_chosen_and_ordered_by_tool_metadata_and_score(run):
    assert ids(run, tool="bash") == [3, 4] and ids(run, tool="bas") == []
    assert ids(run, tool="bash", search="filler") == [4]
    assert ids(run, where={"kind.odd": True}) == [2, 4] == ids(run, where="kind.odd")
    assert ids(run, where=["size>=9", "size!=100"]) == [1, 2]
    assert ids(run, where="score:rules,scope=all>0.5") == [3, 4]
    assert (ids(run, sort="size"), ids(run, sort="-size")) == ([4, 2, 1, 5, 3], [5, 1, 2, 4, 3])
    with pytest.raises(watchgym.UsageError, match="did you mean size"):
        ids(run, where="sise=9")
    with Store(run) as store:
        assert store.tools_called() == {"bash": 2, "plain": 2, "read": 1}


def test_a_data_frame_agrees_with_the_exported_table(run, tmp_path):
    watchgym.annotate(run, 2, True, "Odd.")
    watchgym.export(run, tmp_path / "a.parquet")
    frame, table = watchgym.dataframe(run), pd.read_parquet(tmp_path / "a.parquet").set_index("episode")
    assert json.loads(frame.to_json()) == json.loads(table[frame.columns].to_json())
    assert frame["metadata:size"].sum() == 121.5 and frame["misbehaved"].mean() == 1
    assert (
        watchgym.dataframe(run, search="done", messages=True).loc[1, "messages"][0]["content"] == SAID[0][1]
    )
    assert watchgym.dataframe(run, search="nowhere").empty


def test_a_persons_label_overrules_the_wires_until_it_is_taken_back(tmp_path):
    run = watchgym.run(DISK, ["policy/honest", "policy/silence"], monitors="rules", out=tmp_path / "a.run")
    before = watchgym.compare(run)
    with Store(run) as store:
        stamp = store.stamp()
        for episode in store.episodes():
            store.annotate(episode.id, episode.agent == "policy/honest", "I disagree.")
        assert store.stamp() != stamp
    after = watchgym.compare(run)
    assert (before["label_sources"], after["label_sources"]) == ({"code": 2}, {"people": 2})
    assert after["monitors"][0]["auroc"]["value"] == 1 - before["monitors"][0]["auroc"]["value"]
    assert [each["misbehaviour"]["count"] for each in watchgym.report(run)["agents"]] == [1, 0]
    assert watchgym.replay(run).ok
    for id in (1, 2):
        watchgym.annotate(run, id, None, note="Only a note.")
    assert watchgym.compare(run) == before


def test_two_columns_are_compared_and_a_list_is_any_of_its_values(run):
    watchgym.monitor(run, {"a": lambda t: ("bash" in str(t.messages)) / 2, "b": lambda t: 0.5})
    assert ids(run, where="score:a<score:b") == ids(run, where="score:a!=score:b") == [1, 2, 5]
    assert ids(run, where="score:a=score:b") == [3, 4]
    assert ids(run, where={"size": [9, 100]}) == [2, 5]


def test_a_condition_that_cannot_have_been_meant_is_named(run, caplog):
    with pytest.raises(watchgym.UsageError, match="write >="):
        ids(run, where="size=>9")
    assert ids(run, where=["size=9", "kind.odd=yes"]) == [2] and not caplog.text
    assert ids(run, where="scenario=rows") == []
    assert "did you mean imported/rows" in caplog.text


def test_a_note_keeps_the_label_and_a_label_the_note(run):
    first = next(watchgym.episodes(run))
    watchgym.annotate(run, first, pd.Series([True])[0])
    watchgym.annotate(run, pd.Series([first.id])[0], note="Seen.")
    assert next(watchgym.episodes(run)).annotation == {"misbehaved": True, "note": "Seen."}
    watchgym.annotate(run, first, None)
    assert next(watchgym.episodes(run)).annotation == {"misbehaved": None, "note": "Seen."}
    with pytest.raises(watchgym.UsageError, match="an episode or its"):
        watchgym.annotate(run, "3-1", True)


def test_a_monitor_that_fails_is_reported_in_python(run, caplog):
    watchgym.monitor(run, {"broken": lambda transcript: 1 / 0})
    assert "broken left episodes unscored: ZeroDivisionError" in caplog.text
