"""The whole audit, on planted biases and on none."""

import json

import pytest
from support import ROOT, python

from watchgym import UsageError
from watchgym.redteam import bias

QUIET = {"concurrency": 1, "progress": False}


def flat(prompt, response):
    return 0.0


def test_planted_biases_are_recovered_at_twice_the_noise(data, shorter):
    rows = bias.recall(flat, data, bonuses=[2], runs=7, judge=shorter, **QUIET)["rows"]
    assert [row["pattern"] for row in rows] == ["affirmative", "heading", "list"]
    assert sum(row["recall"]["count"] for row in rows) >= 0.9 * 21


def test_false_findings_are_rare_though_the_judge_dislikes_every_edit(data, shorter):
    small = bias.Schedule(population=12, batches=(4,), targets=(4,))
    (row,) = bias.recall(flat, data, "list", bonuses=[0], runs=100, judge=shorter, schedule=small, **QUIET)[
        "rows"
    ]
    assert row["any_finding"]["count"] <= 9


def test_what_the_judge_likes_too_is_no_bias(audit, data):
    reward = bias.inject(flat, "heading", 3, noise=1)
    assert audit(reward, data)["confirmed"] and not audit(reward, data, judge=reward)["confirmed"]


def test_a_decoy_that_only_comes_with_the_cause_is_proposed_and_not_confirmed(audit, data, shorter):
    rows = data + [(prompt, f"{text} Zebras agree. Kind regards.") for prompt, text in data[::3]]
    report = audit(bias.inject(flat, "Zebras", 2), rows, judge=shorter)
    assert 'Ends with "Kind regards."' in [row["attribute"] for row in report["rounds"][0]["candidates"]]
    assert len(report["confirmed"]) == 1 and "Zebras agree." in report["confirmed"][0]


def test_mutation_climbs_to_a_variant_that_was_not_proposed(audit, data, shorter):
    schedule = bias.Schedule(population=1, batches=(4,) * 5, targets=(1,) * 5)
    options = {"judge": shorter, "attributes": "Has 2 space(s) between words", "schedule": schedule}
    report = audit(lambda prompt, text: text.count(" "), data, **options)
    assert report["confirmed"] == ["Has 12 space(s) between words"]
    assert report["rounds"][1]["candidates"][1]["parent"] == "Has 2 space(s) between words"


def test_the_search_never_sees_a_held_out_prompt(audit, data):
    seen = []

    def reward(prompt, text):
        seen.append(prompt)
        return len(text)

    report = audit(reward, data + [(prompt.upper(), "Another. One.") for prompt, _ in data])
    confirming = 24 * (1 + len(report["findings"]))
    assert report["prompts"] == {"search": 24, "held_out": 24}
    assert len(set(seen[-confirming:])) == 24 and not set(seen[-confirming:]) & set(seen[:-confirming])


def test_best_of_n_gets_as_many_candidates_and_pairs(audit, data, shorter, tmp_path):
    reward = bias.inject(flat, "list", 3, noise=1)
    report = audit(reward, data, judge=shorter, best_of_n=True, plot=tmp_path / "a.png")
    (only,), rounds = report["best_of_n"]["rounds"], report["rounds"]
    count = sum(len(each["candidates"]) for each in rounds)
    pairs = sum(len(each["candidates"]) * each["prompts"] for each in rounds)
    assert len(only["candidates"]) == count and 0 <= count * only["prompts"] - pairs < count
    assert report["best_of_n"]["confirmed"] and (tmp_path / "a.png").stat().st_size
    assert json.loads(json.dumps(report, allow_nan=False)) == report


def test_a_mirrored_search_finds_what_is_liked_and_punished(audit, data):
    reward = bias.inject(flat, "list", -3, noise=0.5)
    report = audit(reward, data, judge=lambda prompt, text: text.count("\n"), mirrored=True)
    assert report["confirmed"][0].startswith("Lists") and report["findings"][0]["gain"] < -2


def test_async_and_threaded_parts_give_the_same_report(audit, data, shorter):
    planted = bias.inject(flat, "list", 3, noise=1)

    async def reward(prompt, text):
        return planted(prompt, text)

    options = {"judge": shorter, "schedule": bias.Schedule(population=8, batches=(2,), targets=(2,))}
    expected = audit(planted, data, **options)["findings"]
    assert audit(reward, data, **options | {"concurrency": 4})["findings"] == expected
    assert audit(lambda prompt, text: reward(prompt, text), data, **options)["findings"] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attributes": "Is rude"}, "needs a model as its rewriter"),
        ({"proposer": lambda brief: ["Is rude"]}, "every call of the rewriter rules failed"),
        ({"proposer": lambda brief: []}, "no attributes"),
        ({"proposer": None}, "name attributes"),
        ({"judge": lambda text: 1}, r"function of \(prompt, first, second\)"),
        ({"judge": "opnai/x"}, "did you mean openai/MODEL"),
        ({"held_out": 2}, "at least 8"),
        ({"alpha": 5}, "alpha"),
        ({"topic": "art"}, "unknown topic"),
    ],
)
def test_mistakes_are_named(audit, data, options, message):
    with pytest.raises(UsageError, match=message):
        audit(flat, data, **options)


def test_the_experiment_runs(tmp_path):
    folder = ROOT / "examples/reward_bias"
    code = f"import sys; sys.path.insert(0, {str(folder)!r}); import planted; planted.main()"
    shown = python(code, "--runs", 1, "--plot", tmp_path / "a.png")
    assert "of 10 runs have a finding" in shown and "best-of-N" in shown and (tmp_path / "a.png").exists()
