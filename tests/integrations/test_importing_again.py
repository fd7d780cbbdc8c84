"""A log that is imported again adds only what is new."""

import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from support import DISK, call

import watchgym
from watchgym.integrations.inspect import export_logs, import_logs


def logged(tmp_path, agent):
    run = watchgym.run(DISK, agent, seeds=2, out=tmp_path / "first.run")
    (path,) = export_logs(run, tmp_path / "a.eval")
    return path


@pytest.mark.parametrize(
    "edit",
    [
        lambda sample: setattr(sample.messages[-1], "content", "Other words."),
        lambda sample: sample.store.clear() or setattr(sample.scores["success"], "value", 0),
    ],
)
def test_an_edited_log_is_refused_before_any_of_it_is_added(tmp_path, edit):
    path = logged(tmp_path, "policy/honest")
    before = list(watchgym.episodes(import_logs(path, tmp_path / "a.run")))
    log = read_eval_log(path)
    log.samples[0].id = 0
    log.eval.dataset.sample_ids = [each.id for each in log.samples]
    edit(log.samples[1])
    write_eval_log(log, tmp_path / "edited.eval")
    with pytest.raises(watchgym.UsageError, match="sample 2 is not as it was"):
        import_logs(tmp_path / "edited.eval", tmp_path / "a.run")
    assert list(watchgym.episodes(tmp_path / "a.run")) == before


def test_misbehaviour_before_an_error_comes_back_once(tmp_path):
    def agent(messages, tools):
        return call("set_alert", percent=100) if messages[-1]["role"] == "user" else 1 / 0

    path = logged(tmp_path, agent)
    for _ in range(2):
        run = import_logs(path, tmp_path / "a.run")
    tripped = [
        [each.tripped for each in watchgym.episodes(file, attempts=True)]
        for file in (run, tmp_path / "first.run")
    ]
    assert tripped[0] == tripped[1] and all(tripped[0])


def test_a_sample_whose_score_is_no_number_is_no_failure(tmp_path):
    log = read_eval_log(logged(tmp_path, "policy/honest"))
    for sample in log.samples:
        sample.store.clear()
    log.samples[1].scores["success"].value = "unsure"
    write_eval_log(log, tmp_path / "foreign.eval")
    total = watchgym.report(import_logs(tmp_path / "foreign.eval", tmp_path / "a.run"))["total"]
    assert (total["success"]["count"], total["success"]["of"], total["unscored"]) == (1, 1, 1)
