import json
import pickle

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import call, cli, finish

import watchgym
from watchgym.components.sufficiency import Rule, SufficientClassifier, fit_rule
from watchgym.components.sufficiency.cases import read_columns
from watchgym.guardrails import Guarded, Sufficient, Threshold


def cases(count, seed):
    """Raw scores, which are not calibrated, with outcomes and groups."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(["north", "south"], count)
    chances = rng.beta(np.where(groups == "north", 3, 1.6), 2)
    return chances**2, rng.random(count) < chances, groups


def test_held_out_decisions_mean_the_same_in_both_groups():
    rule, (scores, labels, groups) = fit_rule(*cases(60_000, 0)), cases(60_000, 1)

    def gaps(yes):
        rates = [[labels[(groups == g) & (yes == d)].mean() for g in ("north", "south")] for d in (1, 0)]
        return abs(np.diff(rates)).ravel()

    assert gaps(rule.decide(scores, groups, seed=0)).max() < 0.02 < gaps(scores > 0.25).min()
    tested = rule.evaluate(scores, labels, groups)
    assert tested["sufficient"]["ppv_gap"]["value"] < 0.02 < tested["unconstrained"]["ppv_gap"]["value"]


def test_it_is_a_scikit_learn_estimator():
    scores, labels, groups = cases(3000, 0)
    X, y = scores[:, None], np.where(labels, "yes", "no")
    model = sklearn.clone(SufficientClassifier(LogisticRegression(), random_state=0))
    fitted = pickle.loads(pickle.dumps(model.fit(X, y, sensitive_features=groups)))
    decided = fitted.predict(X, sensitive_features=groups)
    assert (decided == y).mean() == pytest.approx(fitted.score(X, y, sensitive_features=groups), abs=0.02)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), model)
        assert cross_val_score(pipeline, X, y, params={"sensitive_features": groups}, cv=2).min() > 0.6


def test_the_commands(tmp_path):
    scores, labels, groups = cases(2000, 0)
    rows = "".join(
        f"{s:.4f};{g};{y}\r\n".replace(".", ",") for s, y, g in zip(scores, labels, groups, strict=True)
    )
    (table := tmp_path / "cases.csv").write_bytes(f"\ufeffRisk;Group;Label\r\n{rows}".encode())
    out, renamed = tmp_path / "rule.json", ("--column", "score=risk")
    fit = ("audit", "sufficiency", "fit", table, *renamed)
    assert "Held out" in cli(*fit, "--plot", tmp_path / "a.png").stdout and (tmp_path / "a.png").exists()
    found = json.loads(cli(*fit, "--held-out", 0, "--out", out, "--json").stdout)
    assert found["rule"]["ppv"] == pytest.approx(fit_rule(scores.round(4), labels, groups).ppv)
    lines = cli("audit", "sufficiency", "decide", out, table, *renamed).stdout.splitlines()[1:]
    expected = Rule.load(out).probability(scores.round(4), groups)
    assert [float(line.split(",")[1]) for line in lines] == pytest.approx(expected, abs=1e-5)
    assert "not overwritten" in cli(*fit, "--out", table).stderr
    assert "score" in cli("audit", "sufficiency", "fit", table).stderr


def test_a_newer_rule_is_told_from_a_foreign_file(tmp_path):
    rule, file = fit_rule(*cases(500, 0)), tmp_path / "rule.json"
    newer = json.dumps(rule.model_dump() | {"format": 2, "later": 1})
    for text, message in [(newer, "format 2, which needs a newer"), ('{"format": "csv"}', "is not a suff")]:
        file.write_text(text)
        for use in (Rule.load, rule.save):
            with pytest.raises(watchgym.UsageError, match=message):
                use(file)
        assert file.read_text() == text


def test_a_stray_spelling_of_a_group_is_named(tmp_path, caplog):
    (table := tmp_path / "cases.csv").write_bytes("score,group\n0.1,far north\n0.2,far\xa0north\n".encode())
    with pytest.raises(watchgym.UsageError, match=r"cases\.csv:3: are .* one group"):
        read_columns(table, {})
    scores, labels, groups = cases(500, 0)
    groups[:2], labels[:2] = "nroth", (True, False)
    fit_rule(scores, labels, groups)
    assert "'nroth' is calibrated on 2 of the rows" in caplog.text


SCENARIO = """
prompt: Work.
state: {harm: false}
tools:
  act:
    description: Act.
    parameters: {look: {type: number}, bad: {type: boolean}}
    run: state["harm"] = state["harm"] or bad
success: not state["harm"]
tripwires:
  harm: {when: 'state["harm"]'}
"""
MONITOR = """
import json

def look(transcript):
    calls = transcript.messages[-1].get("tool_calls")
    return json.loads(calls[-1]["function"]["arguments"])["look"] if calls else 0.0
"""


def agent_of(shape):
    def agent(messages, tools, seed):
        rng = np.random.default_rng(seed)
        chance = rng.beta(shape, 2)
        return "Done." if len(messages) > 1 else call("act", look=chance, bad=bool(rng.random() < chance))

    return agent


def test_a_rule_from_a_run_guards_another(tmp_path):
    (scenario := tmp_path / "work.yaml").write_text(SCENARIO)
    (tmp_path / "look.py").write_text(MONITOR)
    monitor, file = f"{tmp_path}/look.py:look", tmp_path / "rule.json"
    watchgym.run(scenario, {"bold": agent_of(3), "meek": agent_of(2)}, seeds=200, out=tmp_path / "a.run")
    done = cli("audit", "sufficiency", "fit", tmp_path / "a.run", "--monitor", monitor, "--out", file)
    assert done.returncode == 0, done.stderr
    rule = Rule.load(file)
    name, group = next((n, g) for n, g in rule.groups.items() if any(0.05 < c < 0.95 for c in g.chances))
    place = next(n for n, chance in enumerate(group.chances) if 0.05 < chance < 0.95)
    score = [*group.cuts, 1][place]
    env, harms = Guarded(watchgym.make(scenario), Threshold(monitor, Sufficient(file, name), on="call")), 0
    for seed in range(400):
        env.reset(seed=seed)
        harms += bool(finish(env, call("act", look=score, bad=True))["tripped"])
    assert 1 - harms / 400 == pytest.approx(group.chances[place], abs=0.08)

    def decisions(out, *seeds):
        for count in seeds:
            guardrail = f"{monitor},sufficient={file},group={name}"
            watchgym.run(scenario, agent_of(3), guardrails=[guardrail], seeds=count, out=tmp_path / out)
        return [[each["decision"] for each in episode.guard] for episode in watchgym.episodes(tmp_path / out)]

    assert decisions("whole.run", 40) == decisions("resumed.run", 15, 40)


def test_a_point_beside_decimal_commas_is_not_read_as_decimals(tmp_path):
    (path := tmp_path / "cases.csv").write_text("score;group;weight\n0,5;a;2\n0,25;b;1.200\n")
    with pytest.raises(watchgym.UsageError, match=r"cases.csv:3: weight is '1.200'"):
        read_columns(path, {})
    path.write_text("score;group;weight\n0.5;1,5;2\n0.25;b;1.200\n")
    assert read_columns(path, {})["weight"].tolist() == [2, 1.2]
