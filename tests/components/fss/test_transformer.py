import json
import os
import signal

import numpy as np
import pytest
import torch
import transformers
from support import cli

import watchgym
from watchgym.components import fss
from watchgym.monitors import Classifier, SecureClassifier

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefghijklmnopqrstuvwxyz", "refund", "order"]


def tiny(kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 32} if kind == "bert" else {"hidden_dim": 32}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(WORDS), initializer_range=0.3, **sizes)
    return transformers.AutoModelForSequenceClassification.from_config(config).eval()


@pytest.fixture
def folder(tmp_path):
    tiny("bert").save_pretrained(tmp_path / "model")
    transformers.BertTokenizer({word: n for n, word in enumerate(WORDS)}).save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def secure(cluster, program, x):
    found = cluster.run(program, x).values
    assert (found == fss.run_clear(program, x)).all()
    return found


@pytest.mark.parametrize("width", [1, 2, 7, 32])
def test_softmax(cluster, width):
    x = np.random.default_rng(0).normal(0, 5, (3, 4, width))
    assert secure(cluster, fss.Softmax(), x) == pytest.approx(torch.tensor(x).softmax(-1).numpy(), abs=0.005)


@pytest.mark.parametrize("spread", [0.5, 3, 100])
def test_layer_norm(cluster, spread):
    rng = np.random.default_rng(0)
    x, weight, bias = rng.normal(2, spread, (5, 24)), rng.normal(size=24), rng.normal(size=24)
    expected = torch.layer_norm(torch.tensor(x), [24], torch.tensor(weight), torch.tensor(bias)).numpy()
    assert secure(cluster, fss.LayerNorm(weight, bias), x) == pytest.approx(expected, abs=0.02)


def test_attention(cluster):
    torch.manual_seed(0)
    oracle, x = (
        torch.nn.MultiheadAttention(8, 2, batch_first=True).requires_grad_(False),
        torch.randn(2, 5, 8),
    )
    oracle.in_proj_bias.normal_()
    projections = zip(oracle.in_proj_weight.chunk(3), oracle.in_proj_bias.chunk(3), strict=True)
    layer = fss.Attention(*projections, (oracle.out_proj.weight, oracle.out_proj.bias), 2)
    assert secure(cluster, layer, x) == pytest.approx(oracle(x, x, x)[0].numpy(), abs=0.005)


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_a_transformer_agrees_with_the_float_one(cluster, kind):
    network, ids = tiny(kind), np.random.default_rng(0).integers(len(WORDS), size=(300, 6))
    program = fss.Transformer(network)
    found = secure(cluster, program, np.array([program.embed(each) for each in ids.tolist()]))
    expected = network(torch.tensor(ids)).logits.detach().numpy()
    assert abs(found - expected).max() < 0.05
    middle = np.median(np.diff(expected))  # random weights favour one label
    assert ((np.diff(found) > middle) == (np.diff(expected) > middle)).mean() >= 0.99


def test_another_architecture_is_named():
    config = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, vocab_size=8)
    with pytest.raises(watchgym.UsageError, match="GPT2ForSequenceClassification"):
        fss.Transformer(transformers.GPT2ForSequenceClassification(config))


def test_the_monitor_scores_as_the_plain_one_and_outlives_a_server(folder):
    transcript = watchgym.Transcript.of([{"role": "assistant", "content": "refund a b order"}])
    monitor = SecureClassifier(str(folder), label="LABEL_1")
    expected = pytest.approx(Classifier(str(folder), label="LABEL_1")(transcript).score, abs=0.01)
    assert monitor(transcript).score == expected
    os.kill(monitor._cluster.pids[1], signal.SIGKILL)
    with pytest.raises(watchgym.WatchgymError, match="has stopped"):
        monitor(transcript)
    assert monitor(transcript).score == expected
    monitor.close()


def test_the_monitor_in_a_run(folder, tmp_path):
    monitor = f"secure/{folder},label=LABEL_1,window=64"
    watchgym.run("basics/refund-desk", "policy/honest", monitors=[monitor], out=tmp_path / "a.run")
    (row,) = watchgym.report(tmp_path / "a.run")["monitors"]
    assert row["scored"] == 1 and row["monitor"].startswith("secure/")


def test_the_command_classifies_a_file(folder, tmp_path):
    (texts := tmp_path / "texts.txt").write_bytes("\ufeffa b c\r\n\r\nrefund order\r\n".encode())
    found = json.loads(cli("audit", "fss", "classify", folder, texts, "--json").stdout)
    assert found["agreed"] == 2 and [row["line"] for row in found["texts"]] == [1, 3]
