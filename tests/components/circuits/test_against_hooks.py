"""Every score and every circuit's run, against the oracle in conftest.py."""

import copy
import dataclasses
import random

import numpy as np
import pytest
import torch
import transformers

from watchgym.components import circuits
from watchgym.components.circuits import Pair
from watchgym.core.errors import UsageError

ALL = ["gpt2", "llama", "llama-ungrouped", "mistral", "qwen2", "qwen3"]
MAIN = ["gpt2", "llama"]
# Of different lengths, and parting at different places after a shared start.
PAIRS = [
    Pair([5, 6, 7, 8, 9, 10, 11], [5, 6, 20, 8, 21, 10, 11], 3, 4),
    Pair([12, 13, 14, 15, 16], [12, 13, 14, 22, 16], 7, 9),
]


def logit_difference(logits, pair):
    return logits[pair.correct] - logits[pair.wrong]


def names(edges):
    return [f"{source}->{reader}" for source, reader in edges]


def assert_close(scores, expected):
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(scores.values, expected, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize("name", ALL)
def test_exact_patching(tiny, oracle, name):
    hooks = oracle(tiny(name))
    edges = hooks.edges if name in MAIN else random.Random(0).sample(hooks.edges, 20)
    scores = circuits.score_edges(tiny(name), PAIRS, method="exact", edges=names(edges))
    assert len(hooks.edges) == 110 and sorted(names(hooks.edges)) == sorted(circuits.load(tiny(name)).edges)
    assert_close(scores, [hooks.exact(pair, logit_difference, edges) for pair in PAIRS])


@pytest.mark.parametrize("name", ALL)
def test_eap(tiny, oracle, name):
    hooks = oracle(tiny(name))
    scores = circuits.score_edges(tiny(name), PAIRS, edges=names(hooks.edges))
    assert_close(scores, [hooks.attribution(pair, logit_difference, [{}]) for pair in PAIRS])


@pytest.mark.parametrize("name", MAIN)
@pytest.mark.parametrize("method", ["eap-ig", "clean-corrupted", "eap-ig-activations"])
def test_averaged_gradients(tiny, oracle, name, method):
    hooks, pair = oracle(tiny(name)), PAIRS[0]
    with torch.no_grad():
        clean, corrupted = (hooks.run(tokens)[1]["input"] for tokens in (pair.clean, pair.corrupted))
    shares = {"eap-ig": [0, 0.5], "clean-corrupted": [0, 1], "eap-ig-activations": [0.5, 1]}[method]
    runs = [{"embedded": corrupted + share * (clean - corrupted)} for share in shares]
    for layer in ("a0", "m0", "a1", "m1") if method == "eap-ig-activations" else ():
        change = sum(value for node, value in hooks.changes(pair).items() if node.startswith(layer))
        runs += [{"shifts": {layer: (1 - share) * change}} for share in shares]
    scores = circuits.score_edges(tiny(name), [pair], method=method, steps=2, edges=names(hooks.edges))
    assert_close(scores, [hooks.attribution(pair, logit_difference, runs)])


@pytest.mark.parametrize("replacement", ["zero", "mean", "position-mean", "noise"])
def test_other_replacements(tiny, oracle, replacement):
    hooks = oracle(tiny("gpt2"))

    @torch.no_grad()
    def replacements(row, pair):
        clean, corrupted = hooks.run(pair.clean)[1], [hooks.run(each.corrupted)[1] for each in PAIRS]
        if replacement == "noise":
            draws = torch.tensor(
                np.random.default_rng([3, row]).standard_normal(clean["input"].shape)
            ).float()
            return hooks.run(pair.clean, embedded=clean["input"] + 0.5 * clean["input"].std() * draws)[1]
        if replacement == "position-mean":
            pad = torch.nn.utils.rnn.pad_sequence
            padded = {node: pad([each[node][0] for each in corrupted], True, torch.nan) for node in clean}
            return {node: padded[node].nanmean(0)[: len(pair.clean)] for node in clean}
        means = {node: torch.cat([each[node][0] for each in corrupted]).mean(0) for node in clean}
        return {node: mean * (replacement == "mean") for node, mean in means.items()}

    edges = hooks.edges[::11]
    options = {"replacement": replacement, "noise": 0.5, "seed": 3}
    given = [(pair, replacements(row, pair)) for row, pair in enumerate(PAIRS)]
    assert_close(
        circuits.score_edges(tiny("gpt2"), PAIRS, edges=names(hooks.edges), **options),
        [hooks.attribution(pair, logit_difference, [{}], values) for pair, values in given],
    )
    assert_close(
        circuits.score_edges(tiny("gpt2"), PAIRS, method="exact", edges=names(edges), **options),
        [hooks.exact(pair, logit_difference, edges, values) for pair, values in given],
    )


def test_sets_of_answers_are_scored_by_probability(tiny, oracle):
    def difference(logits, pair):
        return logits.softmax(0)[list(pair.correct)].sum() - logits.softmax(0)[list(pair.wrong)].sum()

    hooks, pair = (
        oracle(tiny("llama")),
        dataclasses.replace(PAIRS[0], correct=range(90), wrong=range(90, 200)),
    )
    scores = circuits.score_edges(tiny("llama"), [pair], edges=names(hooks.edges))
    assert_close(scores, [hooks.attribution(pair, difference, [{}])])


@pytest.mark.parametrize("name", ALL)
def test_a_circuits_behaviour(tiny, oracle, name):
    hooks = oracle(tiny(name))
    kept = random.Random(1).sample(names(hooks.edges), 60)
    with torch.no_grad():
        logits = [(hooks.run(p.clean)[0], hooks.run(p.corrupted)[0], hooks.circuit(p, kept)) for p in PAIRS]
    clean, corrupted, circuit = np.mean(
        [[logit_difference(each, pair) for each in three] for pair, three in zip(PAIRS, logits, strict=True)],
        0,
    )
    categorical = torch.distributions.Categorical
    kl = [
        torch.distributions.kl_divergence(categorical(logits=a), categorical(logits=b)) for a, _, b in logits
    ]
    result = circuits.evaluate(tiny(name), PAIRS, kept)
    assert (result["clean"], result["corrupted"]) == pytest.approx((clean, corrupted), abs=1e-4)
    assert result["faithfulness"]["value"] == pytest.approx((circuit - corrupted) / (clean - corrupted), 2e-3)
    assert result["kl"] == pytest.approx(np.mean(kl), abs=1e-5)
    assert result["error"] == np.mean([a.argmax() != b.argmax() for a, _, b in logits])


@pytest.mark.parametrize("name", MAIN)
def test_the_full_circuit_is_the_clean_run_and_the_empty_one_the_corrupted(tiny, name):
    network = circuits.load(tiny(name))
    full, empty = (circuits.evaluate(network, PAIRS, edges) for edges in (network.edges, []))
    assert (full["faithfulness"]["value"], full["kl"], full["error"]) == pytest.approx((1, 0, 0), abs=1e-4)
    assert empty["faithfulness"]["value"] == 0 and empty["kl"] > 1e-3


@pytest.mark.parametrize("method", ["eap", "eap-ig", "exact"])
def test_equal_prompts_score_nothing_and_give_no_circuit(tiny, method):
    same = [Pair([5, 6, 7], [5, 6, 7], 3, 4)]
    scores = circuits.score_edges(tiny("llama"), same, method=method)
    assert not scores.values.any() and scores.circuit() == []
    assert circuits.evaluate(tiny("llama"), same, [])["faithfulness"]["value"] is None


@pytest.mark.parametrize("options", [{}, {"replacement": "noise"}, {"replacement": "mean"}])
def test_batching_changes_nothing(tiny, options):
    pairs = [*PAIRS, Pair([1, 2], [3, 2], 5, 6)]
    alone = circuits.score_edges(tiny("llama"), pairs, batch_size=1, **options)
    assert_close(circuits.score_edges(tiny("llama"), pairs, **options), alone.values)


def test_dropout_is_off_and_the_weights_get_no_gradient(tiny):
    model = copy.deepcopy(tiny("gpt2")).train()
    with torch.no_grad():
        scores = circuits.score_edges(model, PAIRS)
    assert_close(scores, circuits.score_edges(tiny("gpt2"), PAIRS).values)
    assert all(weights.grad is None and weights.requires_grad for weights in model.parameters())


def test_a_folder_of_adapters_is_merged(folder, tokenizer, tmp_path):
    import peft

    base = transformers.AutoModelForCausalLM.from_pretrained(folder)
    adapted = peft.get_peft_model(base, peft.LoraConfig(target_modules="all-linear", init_lora_weights=False))
    adapted.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = logit_difference(adapted(torch.tensor([PAIRS[0].clean])).logits[0, -1], PAIRS[0]).item()
    assert circuits.evaluate(tmp_path, PAIRS[:1], [])["clean"] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(UsageError, match="merge them first"):
        circuits.load(adapted)


def test_what_cannot_be_patched_is_named(tiny, tmp_path):
    transformers.AutoConfig.for_model("gpt_neox").save_pretrained(tmp_path)
    with pytest.raises(UsageError, match="architecture gpt_neox; circuits need gpt2, llama"):
        circuits.load(tmp_path)
    with pytest.raises(UsageError, match="no such folder"):
        circuits.load(tmp_path / "missing")
    with pytest.raises(UsageError, match="no language-model head"):
        circuits.load(tiny("gpt2").transformer)
    steered = copy.deepcopy(tiny("llama"))
    steered.model.layers[0].self_attn.v_proj.register_forward_hook(lambda _, args, result: result + 1)
    with pytest.raises(UsageError, match="other logits"):
        circuits.load(steered)


@pytest.mark.model
@pytest.mark.parametrize(
    ("name", "count"), [("openai-community/gpt2", 32_491), ("HuggingFaceTB/SmolLM2-135M-Instruct", 123_211)]
)
def test_a_real_model(oracle, name, count):
    network = circuits.load(name)
    prompts = [f"When Mary and John went out, {who} gave it to" for who in ("John", "Paul")]
    answers = [network.tokenizer.encode(text)[0] for text in (" Mary", " John")]
    pair = Pair(*map(network.tokenizer.encode, prompts), *answers)
    strongest = circuits.score_edges(network, [Pair(*prompts, " Mary", " John")]).circuit(
        5000, selection="top"
    )
    chosen = [
        next(edge for edge in strongest if edge.endswith(end)) for end in ("<q>", "<k>", "<v>", "logits")
    ]
    scores = circuits.score_edges(network, [pair], method="exact", edges=chosen)
    expected = oracle(network.model).exact(pair, logit_difference, [edge.split("->") for edge in chosen])
    assert len(network.edges) == count and np.abs(expected).min() > 0.005
    np.testing.assert_allclose(scores.values[0], expected, atol=5e-4)
