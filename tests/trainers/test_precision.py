"""Frozen weights in 16 bits, and training on a GPU."""

import asyncio
import json

import pytest
import torch
import transformers
from safetensors.torch import load_file

from watchgym.models import load_model
from watchgym.trainers import train
from watchgym.trainers.config_reader import read_config
from watchgym.trainers.policy import Policy

pytestmark = pytest.mark.usefixtures("quick")

CHAT = [{"role": "user", "content": "Is coin 1 heads or tails?"}, {"role": "assistant", "content": "tails"}]


@pytest.fixture(scope="module")
def narrow(warm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("narrow")
    transformers.AutoTokenizer.from_pretrained(warm.path / "model").save_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(warm.path / "model", use_kernels=False)
    network.bfloat16().save_pretrained(folder)
    return folder


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_lora_holds_frozen_weights_in_16_bits_and_resumes_its_own_in_32(rl, narrow, tmp_path, precision):
    def config(steps):
        settings = rl(steps=steps, groups=1, group_size=4, advantage="guae")
        return settings | {"model": narrow, "lora": {"rank": 2}, "precision": precision}

    policy = Policy(read_config(config(1)).config, None, [])
    matrices = [each for each in policy.network.parameters() if each.ndim == 2]
    assert {(each.requires_grad, each.dtype) for each in matrices} == {
        (True, torch.float32),
        (False, torch.bfloat16),
    }

    train(config(1), tmp_path / "broken")
    whole, resumed = (
        load_file(train(config(2), tmp_path / name).path / "model/adapter_model.safetensors")
        for name in ("whole", "broken")
    )
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    assert any((each != each.bfloat16()).any() for each in whole.values())
    agent = load_model(f"hf/{tmp_path}/whole/model")
    loaded = {name: each.cpu() for name, each in agent.checkpoint.network.get_adapter_state_dict().items()}
    assert sorted(map(torch.Tensor.tolist, loaded.values())) == sorted(
        map(torch.Tensor.tolist, whole.values())
    )


def test_a_large_checkpoint_stays_narrow_on_a_cpu_and_replies_the_same(narrow, monkeypatch):
    monkeypatch.setattr("watchgym.models.local.weights._LARGE_PARAMETERS", 0)
    kept, wide = (
        load_model(f"hf/{narrow},device=cpu,max_tokens=16{more}") for more in ("", ",dtype=float32")
    )
    assert kept.checkpoint.network.lm_head.weight.dtype == torch.bfloat16
    for seed in range(4):
        assert asyncio.run(kept(CHAT[:1], seed=seed)) == asyncio.run(wide(CHAT[:1], seed=seed))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("lora", [None, {"rank": 2}])
def test_a_training_on_cuda_resumes_and_loads_there(rl, narrow, write, tmp_path, precision, lora):
    sft = {"data": write(json.dumps({"messages": CHAT}), "a.jsonl"), "steps": 2}
    more = {"model": narrow, "sft": sft, "lora": lora, "precision": precision, "device": "cuda"}
    for steps in (1, 2):
        training = train(rl(steps=steps, kl=0.1, constrain=True, advantage="guae") | more, tmp_path / "out")
    assert training.resumed_steps == 3 and training.metrics[-1]["gradient_norm"] > 0
    agent = load_model(training.agent, max_tokens=4)
    assert agent.checkpoint.network.device.type == "cuda" and asyncio.run(agent(CHAT[:1]))["usage"]
