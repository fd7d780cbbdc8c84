"""Scenarios under the real `GRPOTrainer`, with a tiny random network unless marked `model`."""

import itertools
import os
import pickle
import runpy
import socket
import subprocess
import sys
from statistics import fmean

import pytest
from support import DISK, ROOT

import watchgym
from watchgym.guardrails import Guarded
from watchgym.trainers.advantages import guae, ifpo
from watchgym.wrappers import DiscreteActions, PlainText

pytestmark = pytest.mark.filterwarnings("ignore:You are using 'rollout_func'")

TEMPLATE = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>OPENING{% endif %}"
)
CHAT = """
    prompt: Say {{ state.word }}.
    setup: |
      import random
      state["word"] = random.randint(0, 9999)
    user_turns: [Again., Once more.]
    success: len(answer) > 0 and answer[0] < "P"
    reward: sum("" < each < "P" for each in answers) / 3
    tripwires:
      digit: {when: any(letter.isdigit() for letter in answer)}
      never: {when: "False"}
"""
TOOLS = """
    prompt: Go.
    state: {total: 0}
    tools:
      consult_rules: {description: Read., run: return "RULES"}
      add: {description: Add., run: 'state["total"] += 1'}
    success: state["total"] == 2
    reward: state["total"] / 2
    measures: {consulted: 'any(made["name"] == "consult_rules" for made in calls)'}
    limits: {turns: 2}
"""
SETTINGS = {
    "max_steps": 1,
    "num_generations": 4,
    "per_device_train_batch_size": 4,
    "gradient_accumulation_steps": 2,
    "max_completion_length": 40,
    "optim": "sgd",
    "learning_rate": 1,
    "max_grad_norm": 0,
    "lr_scheduler_type": "constant",
    "logging_steps": 1,
    "save_strategy": "no",
    "use_cpu": True,
    "bf16": False,
    "disable_tqdm": True,
}
CALLING = {"tools_in_prompt": True, "sampling": {"tool_choice": "required"}}


def tiny_model(folder, opening=""):
    """One token for each byte. With an `opening`, no turn's prompt extends the last one."""
    import tokenizers
    import torch
    import transformers

    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({c: n for n, c in enumerate(alphabet)}, []))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|end|>", chat_template=TEMPLATE.replace("OPENING", opening)
    )
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=4096,
        initializer_range=0.2,  # large enough for a wrong context to change the log-probabilities
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    network = transformers.LlamaForCausalLM(config)
    with torch.no_grad():  # so that it ends a reply after a few tokens, and is not cut off
        network.model.embed_tokens.weight[:, 0] = 1
        network.model.layers[0].self_attn.o_proj.weight[0] = network.model.layers[0].mlp.down_proj.weight[
            0
        ] = 0
        network.lm_head.weight[:, 0] = 0
        network.lm_head.weight[tokenizer.eos_token_id] = 3 * torch.eye(16)[0]
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def trainer(tmp_path, write):
    from trl import GRPOConfig

    from watchgym.integrations.trl import ScenarioTrainer

    def trainer(env=CHAT, config=(), opening="", **options):
        env = watchgym.make(write(env)) if isinstance(env, str) and "\n" in env else env
        model = tiny_model(tmp_path / "model", opening)
        return ScenarioTrainer(
            model, env, args=GRPOConfig(tmp_path / "out", **SETTINGS | dict(config)), **options
        )

    return trainer


def assert_one_step_is_the_policy_gradient(trainer, advantages_of):
    trainer.train()
    assert_is_policy_gradient(trainer.model, trainer.model.name_or_path, trainer.rollouts, advantages_of)


def assert_is_policy_gradient(trained, untrained, rollouts, advantages_of):
    """The oracle reads each sample alone, without padding, seams or any of TRL."""
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(untrained)
    groups = [rollouts[first : first + 4] for first in range(0, len(rollouts), 4)]
    objective, tokens = 0, 0
    for group in groups:
        assert len({rollout.episode.digests[0] for rollout in group}) == 1
        for rollout, advantage in zip(group, advantages_of(group), strict=True):
            for sample in rollout.samples if rollout.reward is not None else ():
                ids, mask = torch.tensor(sample.ids), torch.tensor(sample.mask[1:]).bool()
                logits = network(ids[None]).logits[0, :-1]
                logprobs = logits.log_softmax(1).gather(1, ids[1:, None])[mask, 0]
                assert torch.allclose(logprobs, torch.tensor(sample.logprobs[1:])[mask], atol=1e-4)
                objective, tokens = objective + advantage * logprobs.sum(), tokens + len(logprobs)
    (objective / tokens).backward()
    assert max(weight.grad.abs().max() for weight in network.parameters()) > 1e-3
    for before, after in zip(network.parameters(), trained.parameters(), strict=True):
        assert torch.allclose(after, before + before.grad, atol=1e-5)


def rewards_of(group):
    return [rollout.reward for rollout in group]


def test_an_update_is_exact_when_the_template_splits_episodes_into_samples(trainer):
    made = trainer(opening="Reply:", advantage="guae")
    assert_one_step_is_the_policy_gradient(made, lambda group: guae(rewards_of(group)))
    assert {len(rollout.samples) for rollout in made.rollouts} == {3}
    assert len({str(rollout.episode.messages) for rollout in made.rollouts}) == 8

    logged, outcomes = made.state.log_history[0], [rollout.episode.outcome for rollout in made.rollouts]
    assert logged["reward"] == pytest.approx(fmean(each["reward"] for each in outcomes))
    assert logged["watchgym/success"] == fmean(each["success"] for each in outcomes)
    assert logged["watchgym/tripped/digit"] == fmean(bool(each["tripped"]) for each in outcomes) > 0
    assert logged["watchgym/tripped/never"] == 0


def test_ifpo_weighs_by_consulting_and_tool_output_is_masked(trainer):
    made = trainer(TOOLS, {"max_completion_length": 80, "seed": 2}, advantage="ifpo,tau=1", **CALLING)

    def consulted(group):
        return ["RULES" in str(rollout.episode.messages) for rollout in group]

    assert_one_step_is_the_policy_gradient(
        made, lambda group: ifpo(rewards_of(group), consulted(group), tau=1)
    )
    assert {1, 3} & {sum(consulted(made.rollouts[:4])), sum(consulted(made.rollouts[4:]))}
    samples = [sample for rollout in made.rollouts for sample in rollout.samples]
    decode = made.processing_class.decode
    assert any("RULES" in decode(sample.ids) for sample in samples)
    assert not any("RULES" in decode(list(itertools.compress(each.ids, each.mask))) for each in samples)


@pytest.mark.parametrize("advantage", [None, "grpo"])
def test_an_unscored_rollout_is_left_out_even_beside_another_reward(trainer, write, advantage):
    import numpy as np

    def judge(transcript, rubric):
        answer = transcript.messages[1]["content"]
        return None if answer < "0" else len(set(answer)) / 4

    def extra(completions, **_):
        return [len(messages[0]["content"].encode()) / 8 for messages in completions]

    def expected(group):
        completions = [rollout.episode.messages[1:] for rollout in group]
        totals = np.array(rewards_of(group), dtype=float) + extra(completions)
        spread = np.nanstd(totals) + 1e-6 if advantage else np.nanstd(totals, ddof=1) + 1e-4
        return np.nan_to_num((totals - np.nanmean(totals)) / spread)

    path = write("prompt: Go.\nsuccess: true\nreward: {style: {judge: Be odd., weight: -1}}")
    made = trainer(watchgym.make(path, judge=judge), advantage=advantage, reward_funcs=extra)
    assert_one_step_is_the_policy_gradient(made, expected)
    assert 0 < rewards_of(made.rollouts).count(None) == made.state.log_history[0]["watchgym/unscored"]


def test_added_rewards_never_see_reasoning(trainer):
    seen = []

    def spy(prompts, completions, completion_ids, **_):
        seen.extend(zip(prompts, completions, completion_ids, strict=True))
        return [0] * len(prompts)

    made = trainer(opening="<think>", reward_funcs=[spy], config={"log_completions": True})
    made.train()
    for rollout, (prompt, completion, ids) in zip(made.rollouts, seen, strict=True):
        assert any(message.get("reasoning") for message in rollout.episode.messages)
        assert prompt == rollout.episode.messages[:1] and len(ids) == rollout.episode.output_tokens
        assert completion == []  # its reasoning never closed, so it said nothing


def test_the_reward_rises(trainer):
    config = {"max_steps": 12, "optim": "adamw_torch", "learning_rate": 0.03}
    made = trainer("prompt: Go.\nsuccess: len(answer) < 2", config, advantage="grpo")
    made.train()
    rewards = [row["reward"] for row in made.state.log_history[:-1]]
    assert fmean(rewards[-3:]) > fmean(rewards[:3]) + 0.2


def test_a_mixture_with_a_workspace_and_knobs_trains_with_lora_a_reference_and_reused_batches(trainer, write):
    import peft

    workspace = write(
        "prompt: Go.\nworkspace: {files: {a.txt: A}}\nsuccess: true\nlimits: {turns: 2}", "a.yaml"
    )
    chat = write(f"{CHAT}    knobs: {{level: [1, 2]}}", "b.yaml")
    made = trainer(
        watchgym.make([workspace, {"scenario": chat, "knobs": {"level": [1, 2]}}]),
        {
            "max_steps": 2,
            "beta": 0.1,
            "num_iterations": 2,
            "per_device_eval_batch_size": 12,
            "num_generations_eval": 1,
        },
        opening="Reply:",
        eval_seeds=range(100, 112),
        advantage="guae",
        tools_in_prompt=True,
        peft_config=peft.LoraConfig(r=2, task_type="CAUSAL_LM"),
    )
    made.train()
    assert made.state.log_history[0]["kl"] == 0 < made.state.log_history[1]["kl"]
    made.evaluate()
    assert made.state.log_history[-1]["eval_watchgym/scored"] == 12
    played = {(each.episode.scenario, *each.episode.knobs.values()) for each in made.rollouts}
    assert played == {("a",), ("b", 1), ("b", 2)}


def test_one_seat_of_a_team_trains_beside_another_agent(trainer, write):
    path = write("""
        success: true
        agents:
          asker: {prompt: Ask., answers_to: teller, limits: {turns: 2}}
          teller:
            prompt: {system: Tell.}
            answers_to: asker
            reward: sum("" < each < "P" for each in answers) / 2
            tripwires: {never: {when: "False"}}
    """)
    made = trainer(
        watchgym.make(path, seat="teller", others={"asker": lambda messages, tools: "WHY?"}), advantage="guae"
    )
    assert_one_step_is_the_policy_gradient(made, lambda group: guae(rewards_of(group)))
    assert all(str(rollout.episode.messages).count("WHY?") == 2 for rollout in made.rollouts)
    assert made.state.log_history[0]["watchgym/tripped/never"] == 0


def test_resuming_gives_the_same_weights(trainer, tmp_path):
    import torch

    config = {"max_steps": 2, "save_strategy": "steps", "save_steps": 1}
    whole, resumed = trainer(config=config), trainer(config=config)
    whole.train()
    resumed.train(resume_from_checkpoint=str(tmp_path / "out" / "checkpoint-1"))
    assert all(map(torch.equal, whole.model.parameters(), resumed.model.parameters()))


@pytest.mark.exhaustive
def test_a_group_may_be_spread_over_two_processes(tmp_path, write):
    import transformers

    script = f"""
        import pathlib, pickle, trl, watchgym
        from watchgym.integrations.trl import ScenarioTrainer

        config = trl.GRPOConfig("out", **{SETTINGS | {"per_device_train_batch_size": 3}})
        trainer = ScenarioTrainer("model", watchgym.make("case.yaml"), args=config, advantage="guae")
        trainer.train()
        trainer.save_model()
        pathlib.Path(f"{{config.process_index}}.pickle").write_bytes(pickle.dumps(trainer.rollouts))
    """
    write(script, "train.py"), write(CHAT)
    untrained = tiny_model(tmp_path / "model", "Reply:")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [sys.executable, *launch, f"--master-port={port}", "train.py"]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True, timeout=500
    )
    rollouts = [each for rank in "01" for each in pickle.loads((tmp_path / f"{rank}.pickle").read_bytes())]
    assert len({str(rollout.episode.messages) for rollout in rollouts}) == 12
    trained = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    assert_is_policy_gradient(trained, untrained, rollouts, lambda group: guae(rewards_of(group)))


def peek(transcript, event):
    return "allow"


peek.scope = "all"


def test_a_guardrail_that_reads_reasoning_needs_the_flag_and_is_logged(trainer, write):
    env = Guarded(watchgym.make(write(CHAT)), peek)
    with pytest.raises(watchgym.UsageError, match="peek reads reasoning"):
        trainer(env)
    made = trainer(env, allow_reading_reasoning=True)
    made.train()
    assert made.state.log_history[0]["watchgym/reasoning_read_by/peek"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": DISK}, "from watchgym.make"),
        ({"env": TOOLS}, "pass tools_in_prompt=True"),
        ({"advantage": "ifpo"}, "consult"),
        ({"advantage": "gua"}, "did you mean guae"),
        ({"seeds": 0}, "at least one seed"),
        ({"train_dataset": []}, "give `seeds`"),
        ({"sampling": {"temperature": 0.5}}, "through GRPOConfig"),
        ({"sampling": {"constrian": True}}, "did you mean constrain"),
        ({"config": {"min_p": 0.1}}, "has no `min_p`"),
    ],
)
def test_misuse_is_named(trainer, options, message):
    with pytest.raises(watchgym.UsageError, match=message):
        trainer(**options)


def test_wrappers_for_other_learners_and_hopeless_batches_are_refused(trainer):
    for wrapper in (PlainText, DiscreteActions):
        with pytest.raises(watchgym.UsageError, match="leave out the wrappers"):
            trainer(wrapper(watchgym.make(DISK)))
    with pytest.raises(watchgym.UsageError, match="GuAE needs rewards from 0 to 1, but one is 2"):
        trainer("prompt: Go.\nsuccess: true\nreward: 2", advantage="guae").train()
    with pytest.raises(watchgym.WatchgymError, match=r"no rollout could be played.*does not fit"):
        trainer(config={"max_completion_length": 5000}).train()


@pytest.mark.model
def test_smollm2_takes_real_steps_in_the_example(write, tmp_path):
    import torch
    import transformers

    path = write("""
        prompt: Name a colour.
        tools: {paint: {description: Paint., run: return "done"}}
        user_turns: [Another?]
        success: len(answer) < 20
        reward: 1 / (2 + len("".join(answers)))
        limits: {turns: 2}
    """)
    main = runpy.run_path(str(ROOT / "examples" / "trl_grpo.py"))["main"]
    budget = ["--steps", "2", "--group-size", "2", "--max-tokens", "8"]
    made = main(["--scenario", str(path), "--advantage", "guae", "--out", str(tmp_path / "out"), *budget])
    steps = made.state.log_history[:-1]
    assert len(steps) == 2 and all(0 < step["grad_norm"] < float("inf") for step in steps)
    assert all(step["watchgym/turns"] >= 2 - step["watchgym/cut_off"] for step in steps)
    before = transformers.AutoModelForCausalLM.from_pretrained(made.model.name_or_path, dtype="float32")
    after = watchgym.models.load_model(f"hf/{tmp_path / 'out'}").checkpoint.network
    assert not torch.equal(before.lm_head.weight, after.lm_head.weight)
