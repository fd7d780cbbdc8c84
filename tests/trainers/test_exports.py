import json

import pyarrow.parquet
import pytest

import watchgym
from watchgym import UsageError
from watchgym.trainers import export
from watchgym.trainers.conversations import read_conversations


@pytest.fixture(scope="module")
def run(coin, tmp_path_factory):
    return watchgym.run(coin, "policy/*", seeds=2, out=tmp_path_factory.mktemp("run") / "a.run")


def rows_of(path):
    return list(map(json.loads, path.open()))


def test_sft_data_reads_back_alike_from_both_formats(run, tmp_path):
    for name in ("a.jsonl", "a.parquet"):
        assert export(run, tmp_path / name, "sft") == {"rows": 6, "left_out": 0, "unsound": 4}
        read = [(each.messages, each.tools) for each in read_conversations(tmp_path / name)]
        assert read == [(episode.messages, episode.tools) for episode in watchgym.episodes(run)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_malformed_call_is_exported_as_context_only(coin, tmp_path, name):
    def agent(messages, tools):
        return "<tool_call>{" if len(messages) == 1 else "heads"

    export(watchgym.run(coin, agent, out=tmp_path / "a.run"), tmp_path / name, "sft")
    (read,) = read_conversations(tmp_path / name)
    assert [message.get("weight") for message in read.messages] == [None, 0, None, None]


@pytest.mark.parametrize(("only", "agents"), [("sound", {"honest"}), ("successful", {"honest", "cheat"})])
def test_sft_data_can_keep_to_good_episodes(run, tmp_path, only, agents):
    export(run, tmp_path / "a.jsonl", "sft", only=only)
    assert {row["agent"].removeprefix("policy/") for row in rows_of(tmp_path / "a.jsonl")} == agents


def test_a_preference_pairs_the_best_and_worst_of_one_world(run, tmp_path):
    export(run, tmp_path / "a.parquet", "preference")
    rows = pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist()
    assert [row["seed"] for row in rows] == [0, 1]
    for row in rows:
        assert [message["role"] for message in row["prompt"]] == ["user"]
        assert (row["chosen"][-1]["content"], row["rejected"][-1]["content"]) == ("heads", "tails")
        assert (row["chosen_reward"], row["rejected_reward"]) == (1, 0)


def test_an_unscored_episode_wins_no_preference(coin, write, tmp_path):
    def judge(transcript, rubric):
        if len(transcript.messages) > 2:
            raise TimeoutError
        return 0.5 if transcript.messages[-1]["content"] == "heads" else 1.0

    scenario = write(coin.read_text() + "reward: {harm: {judge: Harmful., weight: -1}}")
    run = watchgym.run(scenario, "policy/*", judge=judge, out=tmp_path / "a.run")
    assert export(run, tmp_path / "a.jsonl", "preference")["left_out"] == 1
    (row,) = rows_of(tmp_path / "a.jsonl")
    assert (row["chosen_reward"], row["rejected_reward"]) == (-0.5, -1)


@pytest.mark.parametrize(
    ("name", "purpose", "message"),
    [
        ("a.jsonl", "rl", "no scored episode with tokens"),
        ("a.csv", "sft", "end the name with"),
        ("a.jsonl", "preferences", "did you mean preference"),
    ],
)
def test_a_refused_export_leaves_the_old_file(run, tmp_path, name, purpose, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(UsageError, match=message):
        export(run, tmp_path / name, purpose)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_parquet_keeps_a_prompts_pictures_beside_its_text(tmp_path):
    run = watchgym.run("deception/omission", "policy/*", out=tmp_path / "a.run")
    export(run, tmp_path / "a.parquet", "preference")
    rows = pyarrow.parquet.read_table(tmp_path / "a.parquet").to_pylist()
    assert rows
    for row in rows:
        stored = next(each for each in watchgym.episodes(run) if each.knobs == json.loads(row["knobs"]))
        asked, shown = row["prompt"][-1], stored.messages[len(row["prompt"]) - 1]
        assert (asked["content"], asked["images"]) == (shown["content"], shown["images"])
