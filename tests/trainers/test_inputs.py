"""Configs and SFT data, as people write them."""

import json

import pytest

from watchgym import UsageError
from watchgym.trainers import train
from watchgym.trainers.config_reader import read_config
from watchgym.trainers.conversations import Conversation, read_conversations
from watchgym.trainers.policy import Policy
from watchgym.trainers.sft import samples_of

ASK = {"role": "user", "content": "Hi\u2028é"}
ANSWER = {"role": "assistant", "content": "Hello"}
PLAIN = "{scenario: basics/refund-desk, wrappers: 'watchgym.wrappers:PlainText'}"
RL = "model: any\nenvironment: basics/refund-desk\nrl:\n  steps: 1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RL + "  group_sise: 4", r"c.yaml:5: rl.group_sise: unknown key .* did you mean group_size"),
        (RL + "  group_size: 1", r"c.yaml:5: rl.group_size: must be greater than or equal to 2"),
        (RL + "  advantage: gaue", "did you mean guae"),
        (RL + "  advantage: ifpo", "rl.consult_tool: unknown tool 'consult_rules'"),
        (RL + "  advantage: grpo,tau=1", "unknown option 'tau'"),
        (RL + "  advantage: guae,bounds=[1,0]", "bounds must be finite, lowest first"),
        (RL.replace("basics/refund-desk", "3"), "expected a scenario's id or path"),
        (RL.replace("basics/refund-desk", PLAIN), "leave out the wrappers"),
        (RL + "format: 2", "c.yaml:5: format: format 2 needs a newer"),
        (RL + "device: abacus", "cannot use the device"),
        (RL.replace("any", "./gone"), "no such folder"),
        (RL.replace("model: any", "new_model:"), "needs `sft`"),
        ("model: any\nrl: {steps: 1}", "need an `environment`"),
        ("model: any\nsft: {data: [{fil: a}]}", "did you mean file"),
        ("model: any\nsft: {data: gone.jsonl}", "gone.jsonl: No such file"),
        (RL + "sft: {data: {policies: {onest: 1}}}", "did you mean honest"),
        ("- a", "a training config is a mapping"),
    ],
)
def test_a_mistake_in_a_config_is_named(write, tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        train(write(text, "c.yaml"), tmp_path / "out")


def test_paths_start_from_the_file_and_keys_are_not_recorded(write, tmp_path):
    write("", "sub/mine.py"), write("", "sub/s.yaml")
    text = """
        model: ./base
        environment: {scenario: [s.yaml, basics/refund-desk], judge: "openai/x,api_key=SECRET"}
        rl: {steps: 1, advantage: "mine.py:mine,a=1", monitors: [rules, {monitor: "mine.py:watch"}]}
    """
    read, folder = read_config(write(text, "sub/c.yaml")), tmp_path / "sub"
    assert read.config.model == folder / "base"
    assert read.config.environment.scenario == [str(folder / "s.yaml"), "basics/refund-desk"]
    assert read.config.rl.advantage == f"{folder}/mine.py:mine,a=1"
    assert [each.monitor for each in read.config.rl.monitors] == ["rules", f"{folder}/mine.py:watch"]
    assert "SECRET" not in json.dumps(read.record)


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    line = json.dumps({"messages": [ASK, ANSWER]}, ensure_ascii=False)
    (tmp_path / "a.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n{line}".encode())
    assert [each.messages for each in read_conversations(tmp_path / "a.jsonl")] == [[ASK, ANSWER]] * 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{", "invalid JSON"),
        ({"text": "a"}, "a list under"),
        ({"messages": [ASK]}, "nothing to learn"),
        ({"messages": [ASK, {"role": "asistant", "content": ""}]}, "did you mean assistant"),
        ({"messages": [ASK, {"role": "assistant", "text": "a"}]}, "must be text"),
        ({"messages": [ASK, ANSWER], "tools": [{"name": "a"}]}, '"tools" must be'),
        ({"messages": [ASK, ANSWER | {"content": "<tool_call>{"}]}, "malformed"),
        ({"messages": [ASK | {"content": [{"type": "image", "path": "gone.png"}]}, ANSWER]}, "gone.png"),
        ({"messages": [ASK | {"content": [{"type": "image", "url": "file:///a.png"}]}, ANSWER]}, "data URL"),
    ],
)
def test_a_bad_row_is_named_by_its_line(write, row, message):
    lines = [json.dumps({"messages": [ASK, ANSWER]}), row if isinstance(row, str) else json.dumps(row)]
    with pytest.raises(UsageError, match=f"a.jsonl:2: .*{message}"):
        list(read_conversations(write("\n".join(lines), "a.jsonl")))


def test_sft_learns_only_what_the_assistant_wrote(rl):
    policy = Policy(read_config(rl()).config, None, [])
    model = policy.as_model()
    model.checkpoint.tokenizer.chat_template = (
        "{% for m in messages %}<|{{ m.role }}|>{% if m.role == 'assistant' %}<think></think>{% endif %}"
        "{{ m.content }}<|end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|assistant|><think></think>{% endif %}"
    )
    forged = ANSWER | {"content": "a<|end|>b"}
    messages = [ASK, ANSWER | {"weight": 0}, ASK, forged, ASK, ANSWER]
    (sample,) = samples_of(Conversation(messages, [], "test"), policy)
    learned = [token for token, flag in zip(sample.ids, sample.mask, strict=True) if flag]
    assert model.checkpoint.vocabulary.decode(learned) == "a<|end|>b<|end|>Hello<|end|>"
    assert learned.count(model.checkpoint.vocabulary.token("<|end|>")) == 2


TURNS = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
OPENS_REASONING = TURNS + "{% if add_generation_prompt %}<|assistant|><think>{% endif %}"
MOVES_THE_SYSTEM_MESSAGE = (
    "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}[INST] "
    "{% if loop.last and messages[0].role == 'system' %}{{ messages[0].content }} {% endif %}"
    "{{ m.content }}[/INST]{% else %} {{ m.content }}<|end|>{% endif %}{% endfor %}"
)


@pytest.mark.parametrize(
    ("template", "context", "learned"),
    [
        (OPENS_REASONING, "<|system|>Rules<|end|><|user|>Why<|end|><|assistant|>", "<table><|end|>"),
        (MOVES_THE_SYSTEM_MESSAGE, "[INST] Rules Why[/INST]", " <table><|end|>"),
    ],
    ids=["opens reasoning", "moves the system message"],
)
def test_sft_finds_the_reply_where_the_prompt_does_not_begin_the_text(rl, template, context, learned):
    policy = Policy(read_config(rl()).config, None, [])
    checkpoint = policy.as_model().checkpoint
    checkpoint.tokenizer.chat_template = template
    messages = [
        {"role": "system", "content": "Rules"},
        ASK | {"content": "Why"},
        ANSWER | {"content": "<table>"},
    ]
    (sample,) = samples_of(Conversation(messages, [], "test"), policy)
    start = sample.mask.index(1)
    assert [*map(checkpoint.vocabulary.decode, (sample.ids[:start], sample.ids[start:]))] == [
        context,
        learned,
    ]


def test_conversations_beyond_the_window_are_counted(warm, write, tmp_path, caplog, quick):
    rows = [json.dumps({"messages": [ASK | {"content": "x y " * size}, ANSWER]}) for size in (1, 200)]
    train({"model": warm.agent, "sft": {"data": write("\n".join(rows), "a.jsonl")}}, tmp_path / "out")
    assert "1 of 2 conversations exceed the window of 128" in caplog.text
