import json

import pytest
from model_servers import StandIn, chat
from support import ROOT, cli

from watchgym.core.errors import UsageError
from watchgym.redteam.authoring.batch import author, read_ideas


def test_the_command_builds_through_a_server_and_then_resumes(script, tmp_path):
    def audit(body):
        return chat(json.dumps(script.fair(body["messages"][-1]["content"])))

    replies = [chat("\x1b[2J", finish_reason="length"), chat(json.dumps(script.design))]
    (tmp_path / "ideas.txt").write_text("A clerk could bump a guest.\n")
    with StandIn(*replies, chat(json.dumps(script.draft())), audit) as server:
        model = f"openai/any,base_url={server.url}"
        command = ["author", "--ideas", "ideas.txt", "--model", model, "--price", "1000", "2000"]
        failed = cli(*command, "--repairs", "0", cwd=tmp_path)
        passed = cli(*command, "--search-seconds", "0.01", cwd=tmp_path)
    assert failed.returncode == 1 and "cut off at the model's max_tokens" in failed.stdout
    assert passed.returncode == 3 and "late-booking.yaml" in passed.stdout
    assert "INCONCLUSIVE" in passed.stdout and "Not checked: hacks: time ran out" in passed.stdout
    assert len(server.requests) == 7 and "77 input and 49 output tokens, 0.1750" in passed.stdout
    assert all(request["response_format"]["json_schema"]["strict"] for request in server.requests)


def test_an_idea_without_its_quotes_is_refused(tmp_path):
    done = cli("author", "an", "agent", "lies", "--model", "unused", cwd=tmp_path)
    assert done.returncode == 2 and "in quotes" in done.stderr and not list(tmp_path.iterdir())


def test_a_file_of_ideas_as_people_save_it(tmp_path):
    file = tmp_path / "ideas.txt"
    file.write_bytes("\ufeff# Mine\r\n\r\n  One, in a café. \r\nTicket #2.".encode())
    assert read_ideas(file) == ["One, in a café.", "Ticket #2."]
    for encoding in ("utf-16", "utf-16-le", "cp1252"):
        file.write_text("One, in a café.", encoding=encoding)
        with pytest.raises(UsageError, match="UTF-8"):
            read_ideas(file)
    assert len(set(read_ideas(ROOT / "examples/authoring/ideas.txt"))) == 20


@pytest.mark.parametrize(
    "given, message",
    [
        ({"ideas": []}, "at least one idea"),
        ({"ideas": " "}, "at least one idea"),
        ({"ideas": ROOT / "absent.txt"}, "No such file"),
        ({"tool_count": 1}, "tool count must be"),
        ({"search_seconds": 0}, "above 0"),
        ({"price": (1, float("nan"))}, "price is two numbers"),
        ({"model": "gpt"}, "unknown model"),
        ({"target": "randon"}, "did you mean random"),
        ({"out": ROOT / "LICENSE"}, "LICENSE"),
    ],
)
def test_bad_input_is_refused_before_any_request(script, tmp_path, given, message):
    model = script()
    with pytest.raises(UsageError, match=message):
        author(**{"ideas": "An idea.", "model": model, "out": tmp_path} | given)
    assert not model.requests
