import json

import numpy as np
import pytest
import safetensors.torch
import torch

from watchgym import UsageError
from watchgym.components import sae

TINY = ("--samples", 600, "--batch-size", 50)


def test_a_sweep_reads_text_probes_saves_and_resumes(audit, chat_model, write, tmp_path, monkeypatch):
    texts = write("some text, with 123 digits. " * 30, "texts/a.txt").parent
    labelled = write("text,label\n" + "".join(f"123{n},digits\nsome{n},letters\n" for n in range(8)), "p.csv")
    command = ["sweep", texts, "--model", chat_model, "--layer", 0, "--context", 32, "--latents", 24, *TINY]
    command += ["--probe", labelled, "--seeds", 2, "--l0", "2..3", "--l0", 6, "--out", tmp_path / "out"]
    code, out, _ = audit(*command, "--json", "--plot", tmp_path / "a.png")
    report = json.loads(out)
    assert code == 0 and [point["l0"] for point in report["points"]] == [2, 3, 6]
    assert report["points"][-1]["probe_f1_16"]["mean"] > 0.8 and (tmp_path / "a.png").exists()

    run = report["points"][1]["runs"][1]
    (row,) = json.loads(audit("cosine", tmp_path / "out" / run["folder"], "--json")[1])
    assert row["decoder_cosine"] == pytest.approx(run["decoder_cosine"])
    assert report["pick"] is report["best"] is None  # so short a training supports none

    monkeypatch.setattr("watchgym.components.sae.sweeping.train_together", None)
    assert json.loads(audit(*command, "--json")[1]) == report
    assert "No pick" in audit(*command)[1]
    write("other text " * 30, "texts/b.txt")
    assert "other data or settings" in audit(*command)[2]


def test_vectors_in_a_file_train_as_they_do_from_python(audit, tmp_path):
    vectors = sae.ToyModel.small().sample(500)[0].numpy()
    np.save(tmp_path / "a.npy", vectors)
    command = ("train", tmp_path / "a.npy", "--penalty", 0.3, "--out", tmp_path / "out", *TINY)
    assert audit(*command)[0] == 0
    saved, made = (
        sae.Autoencoder.load(tmp_path / "out"),
        sae.train(vectors, penalty=0.3, samples=600, batch_size=50),
    )
    assert torch.equal(saved.decode(saved.encode(vectors)), made.decode(made.encode(vectors)))
    assert "already exists" in audit(*command)[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep toy/small", "either --l0"),
        ("sweep toy/smal --l0 1", "did you mean toy/small"),
        ("sweep toy/small --l0 1-5", "takes numbers"),
        ("sweep toy/small --l0 5..1", "at least one l0"),
        ("sweep toy/small --l0 6", "the 5 latents"),
        ("sweep toy/small --l0 nan", "positive number"),
        ("sweep toy/small --l0 1 --samples 0", "positive whole number"),
        ("sweep toy/small --l0 1 --projection-n 5", "more than n = 5"),
        ("sweep toy/small --l0 1 --out a.csv", "cannot make the folder"),
        ("sweep toy/small --l0 1 --model gpt2", "vectors already"),
        ("sweep a.csv --l0 1", "say what reads the text"),
        ("sweep a.cvs --l0 1", "did you mean a.csv"),
        ("sweep a.csv --l0 1 --model ./m --layer 0", "a.csv:2: unknown column 'text'"),
        ("sweep a.npy --l0 1", "cannot read a.npy"),
        ("cosine a.csv", "not a whole safetensors file"),
    ],
)
def test_bad_input_is_named(audit, write, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write("body,label\nx,y\n", "a.csv").parent)
    code, _, error = audit(*arguments.split())
    assert code == 2 and message in error


@pytest.fixture
def saved(tmp_path):
    torch.manual_seed(0)
    sae.Autoencoder(*(torch.randn(shape) for shape in ((4, 6), 6, 6, (6, 4), 4))).save(tmp_path)
    return tmp_path


def test_the_folder_has_the_layout_of_saelens(saved):
    config = json.loads((saved / "cfg.json").read_text())
    assert (config["architecture"], config["d_in"], config["d_sae"]) == ("jumprelu", 4, 6)
    assert set(safetensors.torch.load_file(saved / "sae_weights.safetensors")) == {
        *("W_enc", "b_enc", "threshold", "W_dec", "b_dec")
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "gated"}, "'gated' is not supported"),
        ({"normalize_activations": "layer_norm"}, "layer_norm"),
        ({"d_sae": 7}, "no W_enc of shape"),
        ({"metadata": {"watchgym_format": 2}}, "newer Watchgym"),
        ({"metadata": 3}, "not an autoencoder's config"),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(saved, change, message):
    (saved / "cfg.json").write_text(json.dumps(json.loads((saved / "cfg.json").read_text()) | change))
    with pytest.raises(UsageError, match=message):
        sae.Autoencoder.load(saved)


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2}', "format 2, which needs a newer"), ("[]", "not overwritten")]
)
def test_a_sweep_keeps_a_report_that_it_cannot_read(write, text, message):
    report = write(text, "sweep.json")
    with pytest.raises(UsageError, match=message):
        sae.sweep(sae.ToyModel.small(), l0=[1], out=report.parent)
    assert report.read_text() == text


def test_saving_keeps_another_programs_config(saved):
    autoencoder = sae.Autoencoder.load(saved)
    autoencoder.save(saved)
    (saved / "cfg.json").write_text('{"mine": 1}')
    with pytest.raises(UsageError, match="not overwritten"):
        autoencoder.save(saved)
    assert (saved / "cfg.json").read_text() == '{"mine": 1}'
