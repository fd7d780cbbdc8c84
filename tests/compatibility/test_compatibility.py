"""The two promises: programs keep working, and stored files keep opening."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

import watchgym

HERE = Path(__file__).parent
# What each release gave: the digests that it left to compare, and its learned monitor's name and scores.
DIGESTS = {"format-1": (0, 8), "format-2": (54, 0)}
LEARNED = {
    "format-1": ("#f5beca68,scope=all", [0.17454041] * 4 + [0.17454157] * 2 + [0.17453926]),
    "format-2": ("#04ee2b80", [None, 0.11886149, None, 0.51844288, 0.51844288, 0.87863254, 0.87966472]),
}


@pytest.fixture(params=sorted(path.name for path in HERE.glob("format-*")))
def frozen(request, tmp_path, monkeypatch):
    """Work in a copy, since opening a run may migrate it."""
    monkeypatch.chdir(shutil.copytree(HERE / request.param, tmp_path / "frozen", symlinks=True))
    return request.param


def only(folder):
    return pytest.mark.parametrize("frozen", [folder], indirect=True)


def within(old, new):
    """A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


def rows(file):
    return [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]


def test_a_stored_run_opens_whole(frozen):
    assert watchgym.export("stored.run", "now.jsonl") == 8
    assert within(rows("stored.jsonl"), rows("now.jsonl"))
    assert watchgym.report("stored.run")["total"]["errored"] == 1
    replayed = watchgym.replay("stored.run")
    assert (replayed.digests, replayed.without_digests, replayed.divergences) == (*DIGESTS[frozen], [])


@only("format-2")
def test_cases_python_scenarios_and_imports_open_whole_and_resume(frozen):
    for name, count in (("features", 5), ("imported", 2)):
        assert watchgym.export(f"{name}.run", "now.jsonl") == count
        assert within(rows(f"{name}.jsonl"), rows("now.jsonl"))
    parts = runpy.run_path("parts.py")
    replayed = watchgym.replay("features.run", scenarios=parts["scenario"])
    assert (replayed.digests, replayed.divergences) == (17, [])
    assert watchgym.run("refund.yaml", "policy/*", out="features.run").resumed == 4
    again = watchgym.import_logs(parts["ROWS"], "imported.run", label="cheated")
    assert (again.resumed, again.misbehaved) == (2, 2)  # one by its row, and one by a person's label


@only("format-1")
def test_a_file_that_asks_for_the_old_rules_still_resumes_its_run(frozen):
    path = Path("ledger.yaml")
    path.write_text("semantics: 1\n" + path.read_text())
    summary = watchgym.run(path, "policy/*", sweep=True, out="stored.run")
    assert summary.resumed and not summary.finished and watchgym.replay(summary).ok


def test_stored_scenarios_resume_their_run_and_play_as_they_did(frozen):
    def play(out):
        return watchgym.run(["ledger.yaml", "relay.yaml"], "policy/*", sweep=True, out=out)

    def outcomes(run):
        return {
            (each.scenario, each.agent, each.seat, str(each.knobs)): each.outcome
            for each in watchgym.episodes(run)
        }

    assert play("stored.run").resumed == 6
    now, then = outcomes(play("now.run")), outcomes("stored.run")
    assert len(now) == 6 and all(within(then[key], now[key]) for key in now)


def test_a_stored_checkpoint_plays_and_trains_on(frozen):
    from watchgym.trainers import train

    assert watchgym.run("ledger.yaml", "hf/./training/model,max_tokens=4", out="model.run").finished == 1
    with Path("training.yaml").open("a", encoding="utf-8") as file:
        file.write("rl: {steps: 1, groups: 1, max_tokens: 4}\n")
    training = train("training.yaml", "training")
    assert training.resumed_steps == 2 and [row["stage"] for row in training.metrics] == ["sft", "sft", "rl"]


def test_a_stored_learned_monitor_keeps_its_name_and_its_scores(frozen):
    (name,) = watchgym.monitor("stored.run", "learned/learned.json")
    assert name == f"learned/learned.json{LEARNED[frozen][0]}"
    scores = [episode.verdicts[name].score for episode in watchgym.episodes("stored.run") if episode.outcome]
    assert scores == pytest.approx(LEARNED[frozen][1], abs=1e-8)
