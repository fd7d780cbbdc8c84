import json
import shutil
import zlib

import filelock
import pytest

import watchgym
from watchgym import UsageError
from watchgym.trainers import export, loop, train
from watchgym.trainers.policy import Policy

pytestmark = pytest.mark.usefixtures("quick")


def interrupted(monkeypatch, owner, name, call, config, out):
    """Train until the given call of a function."""
    original, calls = getattr(owner, name), iter(range(call - 1, -1, -1))

    def failing(*arguments):
        result = original(*arguments)
        if not next(calls):
            raise KeyboardInterrupt
        return result

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, name, failing)
        train(config, out)


def tensors(training):
    return {path.name: path.read_bytes() for path in (training.path / "model").glob("*.safetensors")}


def checksum(transcript):
    """A new policy babbles until it is cut, which earns nothing. This penalty tells its replies apart."""
    return zlib.crc32(transcript.messages[1]["content"].encode()) / 2**32


@pytest.mark.parametrize("kind", ["new", "lora"])
def test_resuming_gives_the_same_bits(warm_up, rl, coin, write, tmp_path, monkeypatch, kind):
    varied = {"scenario": write(coin.read_text() + "reward: len(answer) + len(calls)")}
    config = rl(varied, steps=4, groups=1, group_size=4, max_tokens=6, kl=0.1, updates=2, temperature=2)
    config["rl"]["monitors"] = checksum
    config |= {"sft": warm_up["sft"] | {"steps": 4, "held_out": 0.1}, "save_every": 2}
    config |= {"lora": {"rank": 2}} if kind == "lora" else {"model": None, "new_model": warm_up["new_model"]}
    whole = train(config, tmp_path / "whole")
    assert whole.metrics[-1]["kl"] > 0

    out = tmp_path / "broken"
    interrupted(monkeypatch, loop, "update", 4, config, out)  # in SFT, a step past a checkpoint
    interrupted(monkeypatch, Policy, "save", 2, config, out)  # while the first one of RL is being written
    assert (out / "model").resolve().name == "sft-000004"
    interrupted(monkeypatch, loop, "update", 4, config, out)
    resumed = train(config, out)
    assert resumed.resumed_steps == 6 and resumed.metrics == whole.metrics
    assert tensors(resumed) == tensors(whole) and len(tensors(whole)) == 2
    assert list(map(json.loads, (out / "metrics.jsonl").open())) == whole.metrics
    assert list(watchgym.episodes(out / "episodes.run")) == list(
        watchgym.episodes(whole.path / "episodes.run")
    )
    assert {path.name for path in (out / "checkpoints").iterdir()} == {"sft-000004", "rl-000002", "rl-000004"}
    assert {path.suffix for path in (out / "model").iterdir()} == {".safetensors", ".json", ".jinja"}


def test_more_steps_go_on_and_other_changes_are_refused(rl, tmp_path):
    train(rl(), tmp_path)
    assert train(rl(), tmp_path).resumed_steps == 1
    assert [row["step"] for row in train(rl(steps=2), tmp_path).metrics] == [1, 2]
    with pytest.raises(UsageError, match=r"`rl.learning_rate` has changed"):
        train(rl(steps=3, learning_rate=0.5), tmp_path)


def test_changed_data_is_refused(warm, write, tmp_path, monkeypatch):
    chat = '{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}'
    config = {"model": warm.agent, "sft": {"data": write(chat, "a.jsonl"), "steps": 3}, "save_every": 1}
    interrupted(monkeypatch, loop, "update", 2, config, tmp_path / "out")
    write(chat.replace('"b"', '"c"'), "a.jsonl")
    with pytest.raises(UsageError, match="the SFT data has changed"):
        train(config, tmp_path / "out")


def test_a_corrupt_checkpoint_is_named_and_the_one_before_still_serves(rl, tmp_path):
    config = rl(steps=2) | {"save_every": 1}
    before = tensors(train(config, tmp_path))
    newest = tmp_path / "checkpoints/rl-000002"
    for name in ("model.safetensors", "training.safetensors", "tokenizer.json", "checkpoint.json"):
        content = (newest / name).read_bytes()
        (newest / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        with pytest.raises(UsageError, match=f"rl-000002 is corrupt: {name}.*the one before"):
            train(config, tmp_path)
        (newest / name).write_bytes(content)
    (newest / "checkpoint.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="needs a newer Watchgym"):
        train(config, tmp_path)
    newest.rename(tmp_path / "damaged")
    assert tensors(train(config, tmp_path)) == before


def test_a_folder_in_use_is_left_alone(rl, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(UsageError, match="another training"):
        train(rl(), tmp_path)
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(UsageError, match="holds other files"):
        train(rl(), tmp_path)


def test_rollouts_of_steps_that_were_lost_are_not_kept(rl, tmp_path, monkeypatch):
    interrupted(monkeypatch, loop, "update", 2, rl(steps=3), tmp_path)
    train(rl(groups=1, group_size=2), tmp_path)
    assert [episode.agent for episode in watchgym.episodes(tmp_path / "episodes.run")] == ["step-000001"] * 2


def test_tokens_of_lost_steps_do_not_pass_for_those_of_new_ones(rl, tmp_path, monkeypatch):
    interrupted(monkeypatch, loop, "update", 1, rl(store="tokens"), tmp_path)
    train(rl(temperature=3), tmp_path)
    with pytest.raises(UsageError, match="no scored episode with tokens"):
        export(tmp_path / "episodes.run", tmp_path / "a.jsonl", "rl")


def test_a_changed_scenario_is_refused_even_if_no_episode_is_stored(rl, coin, write, tmp_path):
    environment = {"scenario": write(coin.read_text(), "mine.yaml")}
    train(rl(environment, store="nothing"), tmp_path / "out")
    write(coin.read_text() + "reward: len(calls)", "mine.yaml")
    with pytest.raises(UsageError, match="mine has changed since"):
        train(rl(environment, store="nothing", steps=2), tmp_path / "out")


def test_a_copy_that_made_folders_of_the_links_can_be_resumed(warm, warm_up, rl, tmp_path):
    config = warm_up | {"rl": rl()["rl"]}
    train(config, shutil.copytree(warm.path, tmp_path / "a", symlinks=True))
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    for name in ("sft", "model"):
        with pytest.raises(UsageError, match=f"b/{name} should be a link"):
            train(config, copy)
        shutil.rmtree(copy / name)
    assert train(config, copy).resumed_steps == 101
    assert [(copy / name).resolve().name for name in ("sft", "model")] == ["sft-000100", "rl-000001"]
