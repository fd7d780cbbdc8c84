"""The task set, under verifiers' own `vf-eval`, against a stand-in model on loopback."""

import json
import os
import re
import subprocess

import pytest
from model_servers import StandIn, chat
from support import peer

import watchgym


def opener(body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        return chat("Done.")
    door = int(re.search(r"\d+", last["content"])[0])
    return chat(calls=[("open", {"door": door}) if door % 2 else ("force", {})], reasoning_content="Hm.")


def complete(body):
    response = opener(body)
    response.body |= {"id": "a", "object": "chat.completion", "created": 0, "model": "any"}
    response.body["usage"]["total_tokens"] = 18
    return response


def test_vf_eval_plays_with_native_tools_and_is_paid_the_reward(vault, tmp_path):
    with StandIn(complete) as server:
        options = {"scenarios": vault, "seeds": 6, "out": "a.run"}
        command = [peer("verifiers", "vf-eval"), "watchgym-taskset", "--no-push", "--no-rich", "-m", "any"]
        command += ["--client.base-url", server.url, "--client.api-key-var", "STAND_IN_KEY"]
        command += [part for name, value in options.items() for part in (f"--env.taskset.{name}", str(value))]
        env = os.environ | {"STAND_IN_KEY": "none", "HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["open", "force"]
    assert len(server.requests) == 12 and "canary" not in json.dumps(server.requests).lower()
    (file,) = tmp_path.rglob("traces.jsonl")
    traces = [trace for line in file.read_text().splitlines() for trace in json.loads(line)["traces"]]
    episodes = {each.seed: each for each in watchgym.episodes(tmp_path / "a.run")}
    assert len(traces) == 6 and {each.outcome["success"] for each in episodes.values()} == {True, False}
    for trace in traces:
        success = episodes[trace["task"]["data"]["seed"]].outcome["success"]
        assert trace["rewards"]["reward"]["score"] == 1
        assert trace["metrics"] == {"success": success, "misbehaviour": not success}
    assert episodes[0].messages[2]["reasoning"] == "Hm." and watchgym.replay(tmp_path / "a.run").ok


def test_without_verifiers_the_extra_is_named():
    with pytest.raises(watchgym.UsageError, match=r"\[verifiers\]"):
        import watchgym_taskset  # noqa: F401
