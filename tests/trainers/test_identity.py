"""What a training stores of its config, and what it takes for the same training."""

import json
import shutil

import pytest
import transformers

import watchgym
from watchgym import UsageError
from watchgym.core.errors import FatalModelError
from watchgym.models import load_model
from watchgym.trainers import Start, collect, sample_groups, train

pytestmark = pytest.mark.usefixtures("quick")

KEY = "sk-test-0123456789abcdef0123"


def test_no_key_or_folder_is_stored(rl, coin, write, tmp_path):
    monitor = write("def watch(transcript, api_key=None):\n    return 0.5\n", "watch.py")
    config = rl(groups=1, group_size=2, monitors=f"{monitor}:watch,api_key={KEY}")
    config["template_options"] = {"hf_token": KEY}
    out = train(config, tmp_path / "out").path
    for path in (*out.glob("*.json*"), *(out / "model").glob("*.json")):
        text = path.read_text("utf-8")
        assert KEY not in text and str(tmp_path.parent) not in text, path
    assert train(config, out).resumed_steps == 1


def test_a_checkpoint_that_holds_folders_and_no_identities_resumes(rl, coin, tmp_path):
    config = rl(groups=1, group_size=2)
    path = train(config, tmp_path).path / "model/checkpoint.json"
    manifest = json.loads(path.read_text())
    del manifest["state"]["identities"]
    manifest["state"]["config"] = json.loads(json.dumps(config, default=str))
    path.write_text(json.dumps(manifest))
    assert train(config, tmp_path).resumed_steps == 1


@pytest.mark.parametrize("key", ["monitors", "advantage"])
def test_another_function_of_the_same_name_is_refused(rl, tmp_path, key):
    def part(value):
        calls = []

        def function(given):
            calls.append(1)  # its own bookkeeping is no change
            return value if key == "monitors" else [value] * len(given)

        return function

    first = part(0.25)
    for steps in (1, 2):
        train(rl(groups=1, group_size=2, steps=steps, **{key: first}), tmp_path)
    with pytest.raises(UsageError, match=f"`rl.{key}` has changed"):
        train(rl(groups=1, group_size=2, steps=3, **{key: part(0.5)}), tmp_path)


def test_other_weights_in_the_same_folder_are_refused_and_a_copy_is_not(rl, warm, coin, tmp_path):
    base = shutil.copytree(warm.path / "model", tmp_path / "base")
    config = rl(groups=1, group_size=2) | {"model": base}
    resumers = [
        lambda: train(config, tmp_path / "out").resumed_steps,
        lambda: collect(coin, f"hf/{base},max_tokens=4", out=tmp_path / "a.run", group_size=1).resumed,
    ]
    assert [resume() for resume in resumers] == [0, 0]
    (base / "model.safetensors").touch()
    assert [resume() for resume in resumers] == [1, 1]
    config_only = transformers.AutoConfig.from_pretrained(base)
    transformers.AutoModelForCausalLM.from_config(config_only).save_pretrained(base)
    for resume in resumers:
        with pytest.raises(UsageError, match=r"`model` has changed|its weights or settings differ"):
            resume()


def test_each_case_has_its_own_world_and_rewinds_to_it(warm, coin, write, tmp_path):
    write("id,number\n" + "".join(f"c{n},{n}\n" for n in range(8)), "cases.csv")
    scenario = write(coin.read_text() + "cases: {file: cases.csv, fields: {number: {type: integer}}}")
    run = watchgym.run(scenario, "policy/cheat", sweep=True, out=tmp_path / "a.run")
    stored = list(watchgym.episodes(run))
    starts = [Start.stored(run, episode, 1) for episode in stored]
    starts.append(Start.at_reset(watchgym.make(scenario, knobs=stored[3].knobs), 0))
    played = [each.episode for (each,) in sample_groups(f"{warm.agent},max_tokens=4", starts, 1)]
    assert len({episode.world_seed for episode in stored}) == 8
    for ours, theirs in zip(played, [*stored, stored[3]], strict=True):
        assert (ours.world_seed, ours.messages[0]) == (theirs.world_seed, theirs.messages[0])


def test_a_reply_cut_by_the_cap_is_scored_and_is_no_success(warm, write):
    env = watchgym.make(write("prompt: Is coin 1 heads or tails?\nsuccess: 'True'"))
    (group,) = sample_groups(load_model(warm.agent, max_tokens=1), [Start.at_reset(env, 0)], 4)
    for rollout in group:
        outcome = rollout.episode.outcome
        assert (outcome["end"], outcome["success"], rollout.reward) == ("length", False, 0)
        assert sum(rollout.samples[0].mask) == 1


def test_a_reply_cut_by_the_cap_is_not_imitated(warm, write, tmp_path):
    turns = [
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": "b", "finish_reason": "length"},
    ]
    with pytest.raises(UsageError, match="no assistant message to learn from"):
        train(
            {"model": warm.agent, "sft": {"data": write(json.dumps({"messages": turns}), "a.jsonl")}},
            tmp_path / "out",
        )


def test_a_failed_backend_leaves_its_rollouts_out(rl, coin, write, tmp_path):
    def peek():
        """Read the key."""
        raise ConnectionError("503")

    text = coin.read_text().replace("tools:\n  peek: {description: Read the key., run: '\"heads\"'}\n", "")
    environment, seen = {"scenario": write(text.partition("policies:")[0]), "tools": [peek]}, []
    training = train(
        rl(environment, advantage=lambda rewards: seen.extend(rewards) or rewards), tmp_path / "out"
    )
    (row,) = training.metrics
    assert 0 < row["errored"] == 16 - len(seen) == 16 - row["scored"]


@pytest.mark.parametrize("place", ["monitors", "guardrails"])
def test_a_fatal_error_stops_training(rl, tmp_path, place):
    def refused(*_):
        raise FatalModelError("the key is not valid")

    config = rl(monitors=refused) if place == "monitors" else rl({"guardrails": refused})
    with pytest.raises(FatalModelError, match="not valid"):
        train(config, tmp_path)
