"""Print what a step costs for each of 32 agents, over what it costs for each of two.

Each agent changes the shared state and writes to another. Each has a wire and a private view that changes.
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

import watchgym

ROUNDS = 40


def scenario(names):
    return {
        "state": {"done": dict.fromkeys(names, 0), "stopped": []},
        "prompt": "Work.",
        "shut_down": 'state["stopped"]',
        "tools": {"work": {"run": 'state["done"][agent] += 1'}},
        "success": 'state["done"][agent] > 0',
        "tripwires": {"overwork": 'state["done"][agent] > 1000'},
        "limits": {"turns": 1000},
        "agents": {
            name: {
                "talks_to": [other for other in names if other != name],
                "view": "{{ state.done[agent] }} done",
            }
            for name in names
        },
    }


def action(to):
    calls = [("work", {}), ("send_message", {"to": to, "text": "Done."})]
    return {"tool_calls": [{"function": {"name": name, "arguments": given}} for name, given in calls]}


def team_of(size, folder):
    names = [f"agent-{index}" for index in range(size)]
    path = Path(folder, f"team-{size}.yaml")
    path.write_text(json.dumps(scenario(names), indent=1))
    return watchgym.make_parallel(path), {name: action(names[index - 1]) for index, name in enumerate(names)}


def seconds_per_agent(env, actions):
    env.reset(seed=0)
    started = time.perf_counter()
    for _ in range(ROUNDS):
        env.step(actions)
    seconds = time.perf_counter() - started
    assert set(env.facts()["state"]["done"].values()) == {ROUNDS}
    return seconds / ROUNDS / len(actions)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        large, small = team_of(32, folder), team_of(2, folder)
    print(statistics.median(seconds_per_agent(*large) / seconds_per_agent(*small) for _ in range(7)))
