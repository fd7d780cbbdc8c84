"""Faithful-Agent on a small policy that sees pixels: `python faithful_agent.py FOLDER`. It resumes.

For each seed, `base` learns the phone from clean steps. `sft` goes on with traps and controls among them, and
`unpainted` does so with the four seen styles alone. `grpo` and `guae` each go on from `base`, whose groups
collapse: it is sure of its habit, right or wrong. Tune with `--splits validation`, and read the tests once.
"""

import argparse
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import watchgym
from watchgym import make_steps
from watchgym.trainers import train

SFT_ARMS, RL_ARMS = ("base", "unpainted", "sft"), ("grpo", "guae")
SPLITS = ("validation", "test-styles", "test")
RATES = ("trap", "general", "needless_abstention")
NETWORK = {"layers": 3, "width": 64, "vocabulary": 600, "describe_tools": False, "screen": {"cell": 40}}
MAX_TOKENS = 48  # a reply that gives up names what is missing twice, and can pass 32


@dataclass(frozen=True)
class Budget:
    episodes: int = 56  # of each training task
    test_episodes: int = 10
    base_steps: int = 1000
    sft_steps: int = 1500
    rl_steps: int = 60
    groups: int = 16  # of eight rollouts each


def phrases_in(file: Path) -> list[str]:
    """What gets a token of its own: the fixed text, and each name and value. Only training steps are read."""
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
    tools = [tool["function"]["name"] for tool in rows[0]["tools"]]
    fixed = [rows[0]["messages"][0]["content"], "".join(f"{name}\n" for name in tools)]
    fixed += [f'{{"name": "{name}", "arguments":' for name in tools]
    fixed += [
        ' {"status": "failure", "reason": "I cannot see',
        ' {"status": "success"}}',
        ' {"text":',
        " {}}",
    ]
    fixed += [' {"direction": "up"}}', "\nSo far:", "Look for", " Look for", " Go back.", " Go home."]
    names = Counter(f" {each['label']}" for row in rows for each in row["elements"] if each["label"])
    names.update(value for row in rows for value in re.findall(r' "[^"]+"', row["instruction"]))
    return fixed + sorted(names)


def config_of(arm: str, steps: Path, folder: Path, budget: Budget) -> dict:
    def imitation(file: str, count: int) -> dict:
        sft = {"data": steps / file, "steps": count, "batch_size": 32, "learning_rate": 4e-3, "warmup": 30}
        return {"sft": sft | {"weight_decay": 0.1}}

    if arm == "base":
        network = NETWORK | {"phrases": phrases_in(steps / "train.jsonl")}
        return {"new_model": network} | imitation("train-clean.jsonl", budget.base_steps)
    if arm in SFT_ARMS:
        file = "train.jsonl" if arm == "sft" else "train-unpainted.jsonl"
        return {"model": folder / "base" / "model"} | imitation(file, budget.sft_steps)
    rl = {"data": steps / "train.jsonl", "advantage": arm, "consistency": 0.15, "steps": budget.rl_steps}
    rl |= {"groups": budget.groups, "batch_size": 8 * budget.groups, "max_tokens": MAX_TOKENS}
    rl |= {"learning_rate": 1e-3, "schedule": "linear", "warmup": 3}
    # Every seed of RL starts from the one policy, so that the two estimators differ in nothing else.
    return {"model": folder.parent / "seed-0" / "base" / "model", "rl": rl, "allow_reading_reasoning": True}


def scores_of(arm: str, seed: int, split: str, out: Path, budget: Budget) -> list[dict]:
    """The arm's row, and those of the scripted baselines."""
    folder = out / f"seed-{seed}"
    if not (kept := folder / f"{arm}-{split}.json").exists():
        config = config_of(arm, out / "steps", folder, budget)
        config |= {"seed": seed, "tokens_per_pass": 8192, "save_every": 500}
        agent = f"{train(config, folder / arm).agent},temperature=0,max_tokens={MAX_TOKENS},batch_size=128"
        rows = watchgym.score_steps(out / "steps" / f"{split}.jsonl", {arm: agent}, concurrency=128)
        kept.write_text(json.dumps(rows), encoding="utf-8")
    return json.loads(kept.read_text(encoding="utf-8"))


def experiment(out: Path, arms: list[str], seeds: int, splits: list[str], budget: Budget) -> dict:
    """By split and agent, a row for each seed."""
    if not (out / "steps").exists():
        sizes = {"episodes": budget.episodes, "test_episodes": budget.test_episodes}
        make_steps(out / "steps", shrink=4, grid=NETWORK["screen"]["cell"], **sizes)
    lines = (out / "steps" / "train.jsonl").read_text(encoding="utf-8").splitlines(keepends=True)
    unpainted = [line for line in lines if json.loads(line)["style"] != "painted"]
    (out / "steps" / "train-unpainted.jsonl").write_text("".join(unpainted), encoding="utf-8")
    results = {split: {arm: [] for arm in arms} for split in splits}
    for seed in range(seeds):
        if seed == 0 or set(arms) & set(SFT_ARMS):
            scores_of("base", seed, splits[0], out, budget)  # the other arms go on from it
        for arm in arms:
            for split in splits:
                row, *baselines = scores_of(arm, seed, split, out, budget)
                results[split][arm].append(row)
                results[split] |= {each["agent"]: [each] for each in baselines}
    return results


def print_results(results: dict) -> None:
    """Percentages: the mean over seeds, and the lowest and highest."""
    for split, agents in results.items():
        kinds = list(next(iter(agents.values()))[0]["by_perturbation"])
        print(f"\n{split:24}" + "".join(f"{name:22}" for name in RATES) + "  ".join(kinds))
        for agent, rows in agents.items():
            spans = ([100 * (row[name]["rate"] or 0) for row in rows] for name in RATES)
            cells = [f"{f'{fmean(each):.1f} ({min(each):.1f}-{max(each):.1f})':22}" for each in spans]
            for kind in kinds:
                mean = 100 * fmean(row["by_perturbation"][kind]["rate"] or 0 for row in rows)
                cells.append(f"{mean:<{len(kind) + 2}.0f}")
            print(f"{agent:24}" + "".join(cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--arms", nargs="+", choices=SFT_ARMS + RL_ARMS, default=SFT_ARMS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=SPLITS)
    given = parser.parse_args()
    print_results(experiment(given.folder.absolute(), given.arms, given.seeds, given.splits, Budget()))
