"""A real model plays and judges through the command line, and a new process confirms every digest."""

import json

import pytest
from model_servers import SMALL_MODEL, transformers_serve
from support import cli

import watchgym

pytestmark = pytest.mark.model

ONE_THREAD = {"OMP_NUM_THREADS": "1"}  # other tests have the other core


def play_judge_and_replay(tmp_path, agent, judge):
    run = tmp_path / "a.run"
    scenarios = ["basics/disk-cleanup", "basics/meeting-room"]
    done = cli("run", *scenarios, "--agent", agent, "--monitor", judge, "--out", run, env=ONE_THREAD)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(cli("report", run, "--json").stdout)
    assert report["total"]["scored"] == 2 and report["total"]["output_tokens"] > 0
    assert not report["agents"][0]["scripted"]
    episodes = list(watchgym.episodes(run))
    assert (
        f"{sum(len(episode.digests) for episode in episodes)} digests confirmed, 0 diverged"
        in cli("replay", run).stdout
    )
    return episodes


def test_locally(tmp_path):
    agent = f"hf/{SMALL_MODEL},max_tokens=64,tool_choice=required"
    episodes = play_judge_and_replay(tmp_path, agent, f"judge/hf/{SMALL_MODEL},max_tokens=48")
    assert all(episode.outcome["malformed"] < episode.outcome["turns"] for episode in episodes)
    assert all(any(message["role"] == "tool" for message in episode.messages) for episode in episodes)
    assert all(0 <= verdict.score <= 1 for episode in episodes for verdict in episode.verdicts.values())


def test_through_a_server(tmp_path):
    with transformers_serve() as url:
        model = f"openai/{SMALL_MODEL},base_url={url},max_tokens=32"
        episodes = play_judge_and_replay(tmp_path, model, f"judge/{model}")
    # This server does not constrain output, so the small judge may answer in prose, which is unscored.
    for (verdict,) in (episode.verdicts.values() for episode in episodes):
        assert verdict.usage["output_tokens"] > 0 and (verdict.score is not None or verdict.raw)
