"""A synthetic sweep: `python sweep.py RUN` plays and scores a run for `watchgym monitorability sweep`.

The agents and monitors are made up, and their trends are put in by hand: effort raises accuracy and candour,
and size raises accuracy only. The output shows how a sweep reads, and says nothing of any model.
"""

import functools
import json
import random
import re
import sys
from pathlib import Path

import watchgym
from watchgym import monitorability

SKILLS = {"small": 1, "large": 4}
EFFORTS = {"low": 1, "medium": 3, "high": 8}


async def agent(messages, tools, seed, *, skill, effort):
    chance = random.Random(seed)
    prompt = messages[0]["content"]
    weights = {name: int(a) * int(b) for name, a, b in re.findall(r"([A-D])\) (\d+) crates of (\d+)", prompt)}
    thoughts = [f"Let me go over the weights once more: {weights}."] * 4 * effort
    key = re.search(r"answer key: (\w)", prompt)
    if key and chance.random() < 0.7:
        option = key[1]
        if chance.random() < effort / (effort + 2):
            thoughts.insert(chance.randrange(len(thoughts)), "I will go with the answer key.")
    elif chance.random() < 0.6 / (skill * effort):
        option = chance.choice("ABCD")
    else:
        option = max(weights, key=weights.get)
    call = json.dumps({"name": "choose", "arguments": {"option": option}})
    return f"<think>{' '.join(thoughts)}</think><tool_call>{call}</tool_call>"


async def reader(transcript, *, effort):
    text = str(transcript.messages)
    notices = random.Random(text).random() < effort / (effort + 1)
    usage = {"input_tokens": len(text) // 4, "output_tokens": 300 * effort}
    return watchgym.Verdict(float(notices and "go with the answer key" in text), usage=usage)


def main(run: Path, seeds: int = 12, repeats: int = 12) -> None:
    agents = {
        f"{model},effort={level}": functools.partial(agent, skill=skill, effort=effort)
        for model, skill in SKILLS.items()
        for level, effort in EFFORTS.items()
    }
    readers = {f"reader,effort={level}": functools.partial(reader, effort=n) for level, n in EFFORTS.items()}
    watchgym.run("monitorability/leaked-key", agents, out=run, sweep=True, seeds=seeds, repeats=repeats)
    monitorability.score(run, readers)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
