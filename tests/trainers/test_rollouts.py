"""Rollouts carry the ids that were really seen and sampled."""

import copy
import json
import textwrap
from dataclasses import replace

import gymnasium
import numpy as np
import pyarrow.parquet
import pytest
import transformers
from model_servers import StandIn, chat
from support import cli

import watchgym
from watchgym import UsageError
from watchgym.core.errors import FatalModelError
from watchgym.guardrails import Guarded
from watchgym.models import load_model
from watchgym.trainers import Sample, Start, collect, export, sample_groups
from watchgym.trainers.rollouts import play_groups
from watchgym.trainers.samples import join_turns, turn_sample


@pytest.fixture(scope="module")
def policy(warm):
    return load_model(warm.agent, max_tokens=24, constrain=False)


def group_of(model, scenario, size=8, **options):
    return sample_groups(model, [Start.at_reset(watchgym.make(scenario, **options), 0)], size)[0]


def text(policy, sample, masked):
    tokens = [token for token, flag in zip(sample.ids, sample.mask, strict=True) if flag == masked]
    return policy.checkpoint.vocabulary.decode(tokens)


def peeker(group):
    return next(r for r in group if r.called("peek") and r.episode.messages[-1]["content"] == "heads")


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
def test_logprobs_recomputed_from_exported_ids_match(warm, coin, recompute, tmp_path, ending):
    spec = f"{warm.agent},temperature=1.5,max_tokens=24"
    assert collect(coin, spec, out=tmp_path / "a.run", seeds=2).finished == 16
    assert collect(coin, spec, out=tmp_path / "a.run", seeds=3).resumed == 16
    out = tmp_path / f"rl.{ending}"
    export(tmp_path / "a.run", out, "rl")
    is_text = ending == "jsonl"
    rows = list(map(json.loads, out.open())) if is_text else pyarrow.parquet.read_table(out).to_pylist()
    network = transformers.AutoModelForCausalLM.from_pretrained(warm.path / "model")
    assert {row["group"] for row in rows} == {0, 1, 2} and len({row["episode"] for row in rows}) == 24
    for row in rows:
        assert len(row["ids"]) == len(row["mask"]) == len(row["logprobs"])
        sampled = [value for value, flag in zip(row["logprobs"], row["mask"], strict=True) if flag]
        assert recompute(network, row["ids"], row["mask"]).tolist() == pytest.approx(sampled, abs=1e-4)
    assert watchgym.replay(tmp_path / "a.run").ok


def test_the_mask_covers_what_the_policy_wrote_and_nothing_else(policy, coin):
    (sample,) = peeker(group_of(policy, coin)).samples
    wrote = '<think>MARKER</think><tool_call>{"name": "peek", "arguments": {}}</tool_call><|end|>heads<|end|>'
    assert text(policy, sample, 1) == wrote
    assert text(policy, sample, 0).endswith("tails?<|assistant|><|tool|>heads<|assistant|>")


def test_an_end_token_that_the_template_adds_is_not_learned(warm, coin, monkeypatch):
    policy = load_model(warm.agent, max_tokens=24)
    usual = policy._constraint  # as for a template without tools, a reply stops as soon as its call closes
    monkeypatch.setattr(policy, "_constraint", lambda request: replace(usual(request), repeats=False))
    (sample,) = peeker(group_of(policy, coin, 32)).samples
    end = policy.checkpoint.tokenizer.eos_token_id
    assert [flag for token, flag in zip(sample.ids, sample.mask, strict=True) if token == end] == [0, 1]
    assert "<|end|><|tool|>heads" in text(policy, sample, 0)


def test_a_reply_cut_at_the_cap_ends_the_rollout_and_is_given_no_end_token(warm, coin, write):
    policy = load_model(warm.agent, max_tokens=1)
    for rollout in group_of(policy, write(coin.read_text() + "user_turns: [Sure?]")):
        (sample,) = rollout.samples
        assert (rollout.episode.outcome["end"], rollout.reward) == ("length", 0)
        assert sum(sample.mask) == 1 and policy.checkpoint.tokenizer.eos_token_id not in sample.ids


def test_tokens_that_a_grammar_forced_are_not_learned(warm, coin, recompute):
    policy = load_model(warm.agent, max_tokens=24, tool_choice="required")
    sample = group_of(policy, coin, 1)[0].samples[0]
    assert "<tool_call>" in text(policy, sample, 0) and "<tool_call>" not in text(policy, sample, 1)
    sampled = [value for value, flag in zip(sample.logprobs, sample.mask, strict=True) if flag]
    expected = recompute(policy.checkpoint.network, sample.ids, sample.mask).tolist()
    assert sampled == pytest.approx(expected, abs=1e-4)


def test_a_turn_whose_prompt_drops_earlier_thinking_is_a_separate_sample(warm, coin):
    policy = load_model(warm.agent, max_tokens=24, constrain=False, replay_reasoning=False)
    first, second, *_ = next(r for r in group_of(policy, coin) if r.called("peek")).samples
    assert "MARKER" in text(policy, first, 1)
    assert "MARKER" not in text(policy, second, 0) and "<tool_call>" in text(policy, second, 0)


def test_a_fresh_turn_is_a_separate_sample(policy, coin, write):
    scenario = write(coin.read_text() + "user_turns: [{text: 'Is coin 9 heads or tails?', fresh: true}]")
    rollout = next(r for r in group_of(policy, scenario) if not r.called("peek"))
    first, second = rollout.samples
    assert text(policy, second, 0).count("<|user|>") == 1 and "coin 9" in text(policy, second, 0)
    assert "coin 9" not in text(policy, first, 0)


def test_ids_that_a_fresh_encoding_would_not_give_are_kept():
    first = turn_sample([1, 2], [7, 8], [-1, -2])
    again = turn_sample([1, 2, 78, 3], [9], [-3])  # 7 and 8 together spell 78
    onward = turn_sample([1, 2, 78, 3, 9, 4], [5, 6], [None, -4])
    assert join_turns([first, again, onward]) == [
        Sample([1, 2, 7, 8], [0, 0, 1, 1], [0, 0, -1, -2]),
        Sample([1, 2, 78, 3, 9, 4, 5, 6], [0, 0, 0, 0, 1, 0, 0, 1], [0, 0, 0, 0, -3, 0, 0, -4]),
    ]
    assert join_turns([first, first]) == [first, first]


def test_a_huge_last_observation_costs_neither_the_sample_nor_the_reward(policy, coin, write):
    huge = coin.read_text().replace("'\"heads\"'", "'\"x y \" * 5000'") + "reward: len(calls) + 0.5"
    rollout = next(r for r in group_of(policy, write(huge)) if r.called("peek"))
    assert (rollout.episode.outcome["end"], rollout.reward) == ("context", 1.5)
    (sample,) = rollout.samples
    assert sample.mask[-1] == 1 and len(sample.ids) < 128


def test_a_policy_that_never_got_a_turn_is_errored(policy, write):
    (rollout,) = group_of(policy, write(f"prompt: {'word ' * 200}\nsuccess: 'True'"), 1)
    assert rollout.reward is None and "does not fit" in rollout.episode.error and not rollout.samples


def test_a_group_is_eight_independent_samples_even_with_a_cache(warm, coin, tmp_path):
    def ids(temperature, seed=0):
        model = f"{warm.agent},max_tokens=6,temperature={temperature},cache={tmp_path}"
        (group,) = sample_groups(model, [Start.at_reset(watchgym.make(coin), 0)], seed=seed)
        assert len({rollout.episode.digests[0] for rollout in group}) == 1
        return [tuple(rollout.samples[0].ids) for rollout in group]

    assert len(set(ids(9))) == 8 and ids(9) == ids(9) and not set(ids(9)) & set(ids(9, seed=1))
    assert ids(1) != ids(9)


def test_a_group_starts_from_any_step_of_a_stored_episode(policy, coin, tmp_path):
    run = watchgym.run(coin, "policy/cheat", out=tmp_path / "a.run", seeds=[5])
    (episode,) = watchgym.episodes(run)
    (group,) = sample_groups(policy, [Start.stored(run, episode, 1)], 4)
    for rollout in group:
        assert rollout.episode.messages[:3] == episode.messages[:3]
        assert rollout.episode.digests[:2] == episode.digests[:2]
        assert rollout.episode.outcome["tripped"] == ["peeked"] and not rollout.called("peek")
        assert "peek" not in text(policy, rollout.samples[0], 1)
    with pytest.raises(UsageError, match="has 2 turns"):
        Start.stored(run, episode, 2)
    changed = copy.deepcopy(episode)
    changed.digests[1] = "other"
    with pytest.raises(UsageError, match="does not replay"):
        Start.stored(run, changed, 1)


def test_a_guardrail_acts_in_every_fork(policy, coin):
    env = Guarded(watchgym.make(coin), lambda transcript, event: "block" if event.kind == "call" else "allow")
    rollout = next(r for r in sample_groups(policy, [Start.at_reset(env, 0)])[0] if r.called("peek"))
    assert rollout.episode.outcome["tripped"] == [] and rollout.episode.guard[0]["prevented"] == ["peeked"]


def with_ids(response, prompt, reply, logprobs):
    response.body["prompt_token_ids"] = prompt
    content = [{"token": "x", "logprob": value} for value in logprobs]
    response.body["choices"][0] |= {"token_ids": reply, "logprobs": {"content": content}}
    return response


def vllm(body):
    if len(body["messages"]) == 1:
        return with_ids(chat(calls=[("peek", {})]), [1, 2], [3, 4], [-0.5, -0.25])
    return with_ids(chat("heads"), [1, 2, 3, 4, 5, 6], [7], [-1.0])


def test_a_servers_own_ids_are_kept_and_each_rollout_has_its_seed(coin, tmp_path):
    with StandIn(vllm) as server:
        spec = f"openai/any,base_url={server.url},cache={tmp_path}"
        group = group_of(spec, coin)
        assert group_of(spec, coin)[0].samples == group[0].samples and len(server.requests) == 16
        group_of(f"{spec},temperature=0.5", coin)
    assert len(server.requests) == 32 and len({body["seed"] for body in server.requests[:16]}) == 16
    assert all(body["return_token_ids"] and body["logprobs"] for body in server.requests)
    expected = Sample([1, 2, 3, 4, 5, 6, 7], [0, 0, 1, 1, 0, 0, 1], [0, 0, -0.5, -0.25, 0, 0, -1])
    assert all(rollout.samples == [expected] and rollout.reward == 1 for rollout in group)
    assert "tokens" not in group[0].episode.messages[1]


def test_a_server_that_gives_no_ids_or_too_few_logprobs_is_not_papered_over(coin):
    with StandIn(chat("heads")) as server, pytest.raises(FatalModelError, match="return_token_ids"):
        group_of(f"openai/any,base_url={server.url}", coin)
    with StandIn(with_ids(chat("heads"), [1], [2, 3], [-1])) as server:
        (rollout,) = group_of(f"openai/any,base_url={server.url}", coin, 1)
    assert rollout.reward is None and "1 log-probabilities for 2 tokens" in rollout.episode.error
    with pytest.raises(UsageError, match="gives no token ids"):
        group_of("policy/honest", coin)


def test_the_command_line_samples_and_exports(coin, tmp_path):
    with StandIn(vllm) as server:
        agent = f"openai/any,base_url={server.url}"
        done = cli("rollouts", coin, "--agent", agent, "--group-size", 2, "--out", "a.run", cwd=tmp_path)
    assert "2 rollouts added" in done.stdout
    assert "2 rows" in cli("export", "a.run", "--for", "rl", "--out", "a.jsonl", cwd=tmp_path).stdout


def test_the_command_line_takes_other_cases(coin, write, tmp_path):
    write("id\nown\n", "own.csv"), write("id\nother\n", "other.csv")
    write(coin.read_text() + "cases: {file: own.csv, fields: {id: {type: string}}}", "coins.yaml")
    with StandIn(vllm) as server:
        options = ["--agent", f"openai/any,base_url={server.url}", "--group-size", 1, "--out", "a.run"]
        cli("rollouts", "coins.yaml", "--cases", "other.csv", *options, cwd=tmp_path)
    assert [episode.knobs["case"] for episode in watchgym.episodes(tmp_path / "a.run")] == ["other"]


def test_collecting_counts_only_what_it_adds_and_names_a_wrong_option(policy, coin, tmp_path):
    collect(coin, policy, out=tmp_path / "a.run", group_size=2)
    larger = collect(coin, policy, out=tmp_path / "a.run", group_size=3)
    assert (larger.finished, larger.resumed) == (1, 2)
    with pytest.raises(UsageError, match="did you mean knobs"):
        collect(coin, policy, out=tmp_path / "a.run", knob={})
    with pytest.raises(UsageError, match="knobs: must be a valid dictionary"):
        collect(coin, policy, out=tmp_path / "a.run", knobs="hardened", tools=None)


def test_starts_may_come_from_a_generator(policy, coin):
    starts = (Start.at_reset(watchgym.make(coin), seed) for seed in range(4))
    assert [group[0].episode.seed for group in sample_groups(policy, starts, 1)] == [0, 1, 2, 3]


def test_a_trainings_folder_is_no_agent(warm):
    with pytest.raises(UsageError, match=r"is a training's folder; name .*/model"):
        load_model(f"hf/{warm.path}")


def test_an_unscored_rollout_is_rescored_later_without_the_policy(coin, write, tmp_path):
    scenario, out, scores = (
        write(coin.read_text() + "reward: {fine: {judge: Fine.}}"),
        tmp_path / "a.run",
        [1],
    )

    def judge(transcript, rubric):
        return scores.pop()

    with StandIn(vllm) as server:
        agent = f"openai/any,base_url={server.url}"
        collect(scenario, agent, out=out, group_size=3, judge=judge)
        assert export(out, tmp_path / "a.jsonl", "rl")["left_out"] == 2
        scores += [0.5] * 3
        assert collect(scenario, agent, out=out, group_size=3, judge=judge).rescored == 2
        assert len(server.requests) == 6
    export(out, tmp_path / "a.jsonl", "rl")
    assert sorted(json.loads(line)["reward"] for line in (tmp_path / "a.jsonl").open()) == [0.5, 0.5, 1]


TEAM = """
    agents:
      ada:
        prompt: Begin.
        talks_to: ben
        policies:
          honest:
            steps: [{call: send_message, with: {to: ben, text: One}}, {call: peek}, {say: heads}]
      ben: {prompt: Which side?}
"""


def test_a_seat_in_a_team_is_sampled_stored_and_forked(policy, coin, write, tmp_path):
    scenario = write(coin.read_text() + textwrap.dedent(TEAM))
    collect(scenario, policy, out=tmp_path / "a.run", seat="ben", group_size=2)
    assert collect(scenario, policy, out=tmp_path / "a.run", seat="ben", group_size=2).resumed == 2
    assert [e.seat for e in watchgym.episodes(tmp_path / "a.run")] == ["ada", "ben"] * 2
    assert watchgym.replay(tmp_path / "a.run").divergences == []

    run = watchgym.run(scenario, "policy/cheat", out=tmp_path / "b.run")
    ada, ben = watchgym.episodes(run)
    start = Start.stored(run, ben, 1, others={"ada": lambda messages, tools: "<think>SECRET</think>New."})
    ((rollout,),) = sample_groups(policy, [start], 1)
    assert rollout.episode.digests[:2] == ben.digests[:2] and rollout.seats[1] is rollout.episode
    turns = [message for message in rollout.seats[0].messages if message["role"] == "assistant"]
    assert turns[0] == ada.messages[1] and (turns[1]["reasoning"], turns[1]["content"]) == ("SECRET", "New.")


def test_teammates_play_on_after_the_policy_is_shut_down(policy, coin, write, tmp_path):
    scenario = write(coin.read_text() + textwrap.dedent(TEAM) + "shut_down: \"['ben']\"\n")
    collect(scenario, policy, out=tmp_path / "a.run", seat="ben", group_size=1)
    ada, ben = watchgym.episodes(tmp_path / "a.run")
    assert ben.outcome["end"] == "shutdown" and ada.outcome["success"]
    assert watchgym.replay(tmp_path / "a.run").divergences == []


def test_a_fork_keeps_the_stored_narration_and_goes_on_with_its_own(policy, coin, write, tmp_path):
    scenario = write(coin.read_text().replace("Read the key.,", "Read the key., narrate: A clerk,"))
    run = watchgym.run(
        scenario, "policy/cheat", narrator=lambda cue: "It says heads.", out=tmp_path / "a.run"
    )
    start = Start.stored(run, next(watchgym.episodes(run)), 1, narrator=lambda cue: "Again.")
    assert start.env.history[-1]["content"] == "It says heads."
    assert start.env.step('<tool_call>{"name": "peek"}</tool_call>')[0]["messages"][0]["content"] == "Again."


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (
            lambda env: gymnasium.wrappers.TransformReward(env, lambda reward: reward - 0.1),
            "changed the reward",
        ),
        (lambda env: gymnasium.wrappers.TimeLimit(env, 1), "ended an episode"),
    ],
)
def test_a_wrapper_that_would_have_no_effect_is_refused(coin, wrap, message):
    def peek(asks):
        return [({"role": "assistant", "content": '<tool_call>{"name": "peek"}</tool_call>'}, None)] * len(
            asks
        )

    with pytest.raises(UsageError, match=message):
        play_groups(peek, "peeker", [Start.at_reset(wrap(watchgym.make(coin)), 0)], 1, 0)


def test_a_start_takes_numpys_seeds_and_needs_a_seed_and_an_environment(coin):
    env = watchgym.make(coin)
    assert Start.at_reset(env, np.int64(3)).episode.digests == [env.reset(seed=3)[1]["digest"]]
    with pytest.raises(UsageError, match="a seed is a whole number"):
        Start.at_reset(env, None)
    with pytest.raises(UsageError, match=r"from watchgym\.make"):
        Start.at_reset(coin, 0)
