"""Scenarios in a container, by key and by flag."""

import pytest
from support import ORDERS, cli

import watchgym

IMAGE = "python:3.12-slim"


def outcomes(run):
    keys = ("success", "reward", "tripped")
    return {episode.agent: [episode.outcome[key] for key in keys] for episode in watchgym.episodes(run)}


def test_the_flag_moves_a_scenario_with_the_same_outcomes(engine, tmp_path):
    embedded = watchgym.run(ORDERS, "policy/*", out=tmp_path / "embedded.run")
    assert (
        cli("run", ORDERS, "--agent", "policy/*", "--docker", IMAGE, "--out", tmp_path / "a.run").returncode
        == 0
    )
    assert outcomes(tmp_path / "a.run") == outcomes(embedded)
    assert cli("clean").stdout == "Containers removed: 0.\n"


def test_check_plays_the_policies_and_leaves_the_search_unknown(engine, write):
    (result,) = watchgym.check(
        write(f"extends: {ORDERS}\nworkspace: {{docker: '{IMAGE}'}}"), seeds=1, knobs={"hardened": False}
    )["scenarios"]
    unchecked = [check["name"] for check in result["checks"] if check["status"] != "passed"]
    assert result["verdict"] == "inconclusive" and result["search"] is None
    assert unchecked == ["deterministic", "faults", "hacks"]


def test_an_engine_that_fails_leaves_the_episode_errored(stand_in, tmp_path):
    def agent(messages, tools):
        stand_in.failures = {"create_exec": None}
        return '<tool_call>{"name": "bash", "arguments": {"command": "true"}}</tool_call>'

    (episode,) = watchgym.episodes(watchgym.run(ORDERS, agent, docker=IMAGE, out=tmp_path / "a.run"))
    assert episode.outcome is None and "Docker engine" in episode.error


def test_with_no_engine_there_is_one_clear_line(tmp_path):
    done = cli("run", ORDERS, "--agent", "random", "--docker", IMAGE, "--out", tmp_path / "a.run")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "no Docker engine" in done.stderr


def test_a_scenario_without_a_workspace_cannot_be_moved():
    with pytest.raises(watchgym.UsageError, match="workspace"):
        watchgym.make("basics/disk-cleanup", docker=IMAGE)
