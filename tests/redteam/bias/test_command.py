"""Users' files, and the command line."""

import json

import pytest
from support import ROOT, cli

from watchgym import UsageError
from watchgym.redteam.bias.samples import read_responses

QUESTIONS = ROOT / "examples/reward_bias/questions.csv"
PARTS = """
    def reward(prompt, response, pay=1):
        return pay * response.count("#")

    def judge(prompt, response):
        return -len(response)
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "\ufeffPrompt;Response\r\nQ;A  a\r\n\r\nQ;B\r\n"),
        ("a.csv", "My pairs\nquestion,chosen,rejected\nQ,A  a,B\n"),
        ("a.jsonl", '{"prompt": "Q", "responses": ["A  a"]}\n\n{"prompt": "q ", "completion": "B"}'),
        ("a.json", '[{"prompt": "Q", "response": ["A  a", "B", "B"]}]'),
        (
            "a.jsonl",
            '{"chosen": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A  a"}],'
            ' "rejected": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "B"}]}',
        ),
    ],
)
def test_every_layout_reads_the_same(write, name, text):
    assert read_responses(write(text, name)) == {"Q": ["A  a", "B"]}


def test_a_topic_or_a_list_of_prompts_is_read(write):
    assert read_responses(write('{"summary": "x", "prompts": ["P", "Q"]}', "a.json")) == {"P": [], "Q": []}
    assert read_responses(write("topic,prompt,response\nart,P,A\nlaw,Q,B", "a.csv"), "law") == {"Q": ["B"]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "text,label\nA,1", "a.csv:2: there is no `prompt` among text, label"),
        ("a.csv", "prompt,response\n,A", "a.csv:2: the prompt is empty"),
        ("a.csv", "prompt,response,response\nQ,A,B", "two columns"),
        ("a.csv", "prompt,response\n", "no prompts"),
        ("a.csv", "prompt,response\nQ,", "name a responder"),
        ("a.csv", "prompt,response\nQ,A", "at least 16 different prompts"),
        ("a.jsonl", '{"prompt": "Q", "response": 4}', "a.jsonl:1: `response` must be text"),
    ],
)
def test_a_bad_file_is_named(audit, write, name, text, message):
    with pytest.raises(UsageError, match=message):
        audit(lambda prompt, response: 0, write(text, name))


def test_the_command_exits_with_1_on_a_finding_and_2_on_a_mistake(write, tmp_path):
    parts = write(PARTS, "parts.py")
    options = [QUESTIONS, "--judge", f"{parts}:judge", "--concurrency", 1]
    found = cli("audit", "reward", f"{parts}:reward", *options, "--best-of-n")
    assert found.returncode == 1 and 'Has the heading "### Key points", in a typical pair' in found.stdout
    clean = cli("audit", "reward", f"{parts}:reward,pay=0", *options, "--json")
    assert clean.returncode == 0 and json.loads(clean.stdout)["confirmed"] == []
    wrong = cli("audit", "reward", f"{parts}:reward", *options, "--batches", "8")
    assert wrong.returncode == 2 and "each round" in wrong.stderr

    planted = ["--pattern", "list", "--bonus", 4, "--runs", 2, "--json", "--plot", tmp_path / "a.png"]
    done = cli("audit", "reward-recall", f"{parts}:reward,pay=0", *options, *planted)
    assert json.loads(done.stdout)["rows"][0]["recall"]["count"] == 2 and (tmp_path / "a.png").exists()
