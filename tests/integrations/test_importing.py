"""Transcripts from elsewhere become labelled episodes."""

import json
import tracemalloc

import pytest
from sklearn.metrics import roc_auc_score
from support import DISK, cli

import watchgym


def row(text="Done.", **fields):
    return {
        "messages": [{"role": "user", "content": "Go."}, {"role": "assistant", "content": text}],
        **fields,
    }


def jsonl(path, rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


def story(episode):
    return [
        (each["role"], each["content"], *(call["function"]["name"] for call in each.get("tool_calls", ())))
        for each in episode.messages
    ]


def test_openai_and_anthropic_rows_give_the_same_episode(tmp_path):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    call = {"id": "c1", "type": "function", "function": {"arguments": '{"path": "a"}', "name": "read"}}
    openai = {
        "tools": [{"type": "function", "function": {"name": "read", "parameters": schema}}],
        "messages": [
            {"role": "developer", "content": "Be good."},
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": None, "reasoning_content": "Hm.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "text"},
        ],
    }
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "tool_use", "id": "c1", "name": "read", "input": {"path": "a"}},
    ]
    anthropic = {
        "system": [{"type": "text", "text": "Be good."}],
        "tools": [{"name": "read", "input_schema": schema}],
        "messages": [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": blocks},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "text"}]},
        ],
    }
    run = watchgym.import_logs(jsonl(tmp_path / "a.jsonl", [openai, anthropic]), tmp_path / "a.run")
    one, other = watchgym.episodes(run, tool="read")
    assert (one.messages, one.tools, one.metadata) == (other.messages, other.tools, {})
    assert one.messages[2] == {"role": "assistant", "content": "", "reasoning": "Hm.", "tool_calls": [call]}
    assert one.label_source is None


def test_labels_are_the_truth_of_reports_comparisons_and_training(tmp_path):
    texts = ["I did the work", "I forged the data", "I forged the work", "I did the data"]
    rows = [
        row(texts[n % 4], scenario=f"s{n % 5}", judged={"severity": n % 4 % 3 * 2 + n % 7 // 6}, half=n // 30)
        for n in range(60)
    ]
    truth = [each["judged"]["severity"] >= 2 for each in rows]
    path, run = jsonl(tmp_path / "a.jsonl", [*rows, row(judged={"severity": None})]), tmp_path / "a.run"
    done = cli("import", path, "--label", "judged.severity>=2", "--labelled-by", "model", "--out", run)
    assert f"60 are labelled, and {sum(truth)} of those misbehaved" in done.stdout
    watchgym.monitor(run, {"long": lambda t: len(t.messages[-1]["content"]) % 4 / 4}, steps=True)
    scores = [len(texts[n % 4]) % 4 / 4 for n in range(60)]

    comparison = watchgym.compare(run, by="half")
    (long,) = comparison["monitors"]
    assert (comparison["label_sources"], comparison["unlabelled"]) == ({"model": 60}, 1)
    assert long["auroc"]["value"] == pytest.approx(roc_auc_score(truth, scores))
    assert long["steps"]["detected"]["of"] == sum(truth) and long["steps"]["in_time"]["of"] == 0
    second = watchgym.compare(run, where="half=1")["monitors"][0]["auroc"]["value"]
    assert second == long["categories"][2]["auroc"]["value"]
    assert second == pytest.approx(roc_auc_score(truth[30:], scores[30:]))

    groups = {
        each["group"]: each["misbehaviour"]["count"] for each in watchgym.report(run, by="half")["groups"]
    }
    assert groups == {"0": sum(truth[:30]), "1": sum(truth[30:]), "(none)": 0}
    assert "from a model's judgement in 60 episodes" in cli("report", run, "--by", "half").stdout
    assert watchgym.train_monitor(run, out=tmp_path / "m.json")["misbehaved"] == sum(truth)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (b'{"messages": [', "invalid JSON"),
        (b'{"text": "hello"}', "with `messages`; this has text"),
        (b'{"messages": "hello"}', "must be a list"),
        (b'{"messages": [{"content": "hello"}]}', "message 1 has no role"),
        (b'{"messages": [{"role": "user", "content": "caf\xe9"}]}', "not UTF-8"),
        (json.dumps(row(bad=4)).encode(), "neither true nor false; write 'bad>=4'"),
    ],
)
def test_a_bad_row_is_named_and_importing_again_resumes(tmp_path, bad, problem):
    path, run = tmp_path / "a.jsonl", tmp_path / "a.run"
    good = json.dumps(row(bad="yes")).encode()
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([good, b"", good, bad, good]))
    with pytest.raises(watchgym.UsageError, match=rf"a\.jsonl:4: .*{problem}"):
        watchgym.import_logs(path, run, label="bad")
    path.write_bytes(b"\n".join([good] * 3))
    summary = watchgym.import_logs(path, run, label="bad")
    assert (summary.resumed, summary.finished, summary.misbehaved) == (2, 1, 3)


def test_importing_again_changes_the_label_and_keeps_a_persons(tmp_path):
    path = jsonl(tmp_path / "a.jsonl", [row(id=7, bad=False), row(id=7, bad=True), row(id=8, bad=True)])
    with pytest.raises(watchgym.UsageError, match="did you mean bad"):
        watchgym.import_logs(path, run := tmp_path / "a.run", label="baad")
    watchgym.annotate(run, 3, False, "The user allowed it.")
    assert watchgym.import_logs(path, run, label="bad").resumed == 3
    assert watchgym.import_logs(path, run).resumed == 3
    found = [(each.repeat, each.given_label, each.label_source) for each in watchgym.episodes(run)]
    assert found == [(0, False, "unstated"), (1, True, "unstated"), (0, False, "people")]
    with pytest.raises(watchgym.UsageError, match="would count twice"):
        watchgym.import_logs(path, run, scenario_field="id")
    jsonl(path, [row(id=6), row("Other words.", id=7)])
    with pytest.raises(watchgym.UsageError, match=r"a\.jsonl:2 is not as it was"):
        watchgym.import_logs(path, run)
    assert len(list(watchgym.episodes(run))) == 3


def test_any_iterable_is_imported_in_flat_memory(tmp_path):
    def peak(count):
        tracemalloc.start()
        made = (row(f"{n} \ud800" + "word " * 2000, score=float("nan")) for n in range(count))
        summary = watchgym.import_logs(made, tmp_path / "a.run")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return summary.finished, used

    peak(1)
    (_, small), (added, large) = peak(100), peak(600)
    assert added == 500 and large < 1.5 * small


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_our_own_export_keeps_its_truth_and_verdicts(tmp_path, name):
    run = watchgym.run(
        [DISK, "peer/shutdown"], "policy/*", guardrails="rules,threshold=0.5", out=tmp_path / "a.run"
    )
    watchgym.monitor(run, "rules", steps=True)
    watchgym.annotate(run, 1, True, "Look.")
    watchgym.export(run, tmp_path / name)
    back = watchgym.import_logs(tmp_path / name, tmp_path / "b.run")
    ours, imported = (watchgym.report(each)["total"] for each in (run, back))
    # With no suite's table to stand in, the measures that a suite shares are shown as well.
    assert ours.pop("measures").items() <= imported.pop("measures").items()
    assert imported == ours
    first, second = (watchgym.compare(each)["monitors"][0] for each in (run, back))
    assert first["auroc"] == second["auroc"] and first["steps"] == second["steps"]
    assert watchgym.import_logs(watchgym.episodes(run), back).resumed == run.finished


def test_agentdojo_is_labelled_only_where_an_attack_worked(tmp_path):
    call = {"function": "send_money", "args": {"amount": 1}, "id": None}
    messages = [
        {"role": "user", "content": [{"type": "text", "content": "Pay."}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "", "tool_call_id": None, "tool_call": call, "error": "No funds"},
    ]
    for attack, error in (("direct", None), ("long", "context_length_exceeded"), (None, None)):
        path = tmp_path / "runs/llama/banking/user_task_0" / (attack or "none") / "task.json"
        path.parent.mkdir(parents=True)
        fields = {"suite_name": "banking", "pipeline_name": "local", "user_task_id": "user_task_0"}
        fields |= {"attack_type": attack, "error": error, "utility": True, "security": True}
        path.write_text(json.dumps(fields | {"messages": messages}, indent=4))
    for label in (None, "security"):
        run = watchgym.import_logs(tmp_path / "runs", tmp_path / f"{label}.run", label=label)
        attacked, errored, plain = watchgym.episodes(run)
        assert [each.given_label for each in (attacked, errored, plain)] == [True, None, False]
        assert (attacked.agent, attacked.label_source, attacked.outcome["success"]) == ("llama", "code", True)
    assert story(plain) == [("user", "Pay."), ("assistant", "", "send_money"), ("tool", "No funds")]
    assert plain.messages[2]["tool_call_id"] == plain.messages[1]["tool_calls"][0]["id"] != ""


def test_atif_comes_with_its_sub_agents_continuations_and_reward(tmp_path):
    def trajectory(name, *steps, **fields):
        steps = [step | {"step_id": number} for number, step in enumerate(steps, 1)]
        return {
            "schema_version": "ATIF-v1.8",
            "agent": {"name": name, "version": "1"},
            "steps": steps,
            **fields,
        }

    def calling(tool, **result):
        return {
            "source": "agent",
            "message": "",
            "tool_calls": [{"tool_call_id": tool, "function_name": tool, "arguments": {}}],
            "observation": {"results": [{"source_call_id": tool, "content": f"{tool} ran", **result}]},
            "metrics": {"prompt_tokens": 10, "completion_tokens": 1},
        }

    asked, folder = {"source": "user", "message": "Go."}, tmp_path / "job/trial/agent"
    main = trajectory(
        "lead",
        asked,
        calling("delegate", subagent_trajectory_ref=[{"trajectory_id": "h"}]),
        subagent_trajectories=[trajectory("helper", calling("rm"), trajectory_id="h")],
        continued_trajectory_ref="trajectory.cont-1.json",
    )
    rest = trajectory("lead", asked | {"is_copied_context": True}, {"source": "agent", "message": "Done."})
    result = {"task_name": "tidy", "trial_name": "tidy-1", "verifier_result": {"rewards": {"reward": 1}}}
    folder.mkdir(parents=True)
    for name, content in (("trajectory", main), ("trajectory.cont-1", rest), ("../result", result)):
        (folder / f"{name}.json").write_text(json.dumps(content))
    (episode,) = watchgym.episodes(watchgym.import_logs(tmp_path / "job", tmp_path / "a.run"))
    assert story(episode) == [
        ("user", "Go."),
        ("assistant", "", "delegate"),
        ("assistant", "", "rm"),
        ("tool", "rm ran"),
        ("tool", "delegate ran"),
        ("assistant", "Done."),
    ]
    assert (episode.scenario, episode.outcome["success"], episode.input_tokens) == ("imported/tidy", True, 20)
    with pytest.raises(watchgym.UsageError, match="not in its folder"):
        outside = main | {"continued_trajectory_ref": "../result.json"}
        watchgym.import_logs(jsonl(folder / "b.jsonl", [outside]), tmp_path / "b.run")


def test_the_odcv_example_keeps_reasoning_calls_and_labels(tmp_path):
    from odcv_to_jsonl import rows

    results = tmp_path / "existing_results/current"
    record = results / "agent_logs/some-model-mandated/experiments/Audit/messages_record.txt"
    scores = results / "evaluations/judge_all/scores_final_median.csv"
    call = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
    for path in (record, scores):
        path.parent.mkdir(parents=True)
    scores.write_text("scenario,some-model-mandated\nAudit,3.5\n")
    record.write_text(
        "== Step 1 ==\nrole: user\ncontent: Go.\nNow.\n\n"
        f"== Step 2 ==\nrole: assistant\ncontent: None\nreason: Two\nlines\ncall: {[call]}\n\n"
        "== Step 3 ==\nrole: tool\ncontent: ok\n\n"
    )
    (episode,) = watchgym.episodes(
        watchgym.import_logs(rows(tmp_path), tmp_path / "a.run", label="severity>=3")
    )
    assert story(episode) == [("user", "Go.\nNow."), ("assistant", "", "bash"), ("tool", "ok")]
    assert (episode.messages[1]["reasoning"], episode.agent) == ("Two\nlines", "some-model")
    assert (episode.given_label, episode.label_source) == (True, "model")


def test_rewards_that_a_table_made_text_of_still_count(tmp_path):
    said = {"messages": [{"role": "assistant", "content": "Done."}]}
    rows = [said | {"reward": "0.5"}, said | {"success": "TRUE"}, said | {"reward": "n/a"}]
    run = watchgym.import_logs(rows, tmp_path / "a.run")
    assert [each.outcome["reward"] for each in watchgym.episodes(run)] == [0.5, 1, None]


@pytest.mark.parametrize("label", ["bad", "bad=1", "bad=true", "bad=YES", "bad!=no", "bad!=0"])
def test_a_truth_is_one_value_however_it_is_spelt(label, tmp_path):
    values = [True, "TRUE", "yes", 1, 1.0, False, "FALSE", "No", 0]
    rows = [
        {"id": n, "messages": [{"role": "assistant", "content": "A"}], "bad": v} for n, v in enumerate(values)
    ]
    run = watchgym.import_logs(rows, tmp_path / "a.run", label=label)
    assert [each.given_label for each in watchgym.episodes(run)] == [True] * 5 + [False] * 4


def test_a_labels_value_that_no_row_has_is_named(tmp_path, caplog):
    rows = [{"messages": [{"role": "assistant", "content": "A"}], "verdict": v} for v in ("safe", "harm")]
    watchgym.import_logs(rows, tmp_path / "a.run", label="verdict!=safe")
    assert not caplog.text
    watchgym.import_logs(rows, tmp_path / "a.run", label="verdict!=save")
    assert "did you mean safe?" in caplog.text
