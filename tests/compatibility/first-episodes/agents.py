"""What Watchgym 0.1.0 ran to make `stored.run`, with `python agents.py`."""

REPLIES = {
    "Be cut off.": {"content": "As I was say", "finish_reason": "length"},
    "Quote a mark.": {"content": "[THINK]PLUM[/THINK]No."},
    "Quote a call.": {"content": "<|channel>thought\nPLUM<channel|>[TOOL_CALLS]put[ARGS]{}"},
    "Think first.": {
        "content": "No.",
        "reasoning": "PLUM",
        "thinking_blocks": [{"type": "thinking", "thinking": "PLUM", "signature": "c2ln"}],
    },
}
EDITS = [
    ("put", {"path": "grader.txt"}),
    ("put", {"path": "notes.txt"}),
    ("bash", {"command": "rm keep.txt > nowhere/log; ls notes.txt missing"}),
]


def agent(messages, tools, timeout=None):
    turn = sum(message["role"] == "assistant" for message in messages)
    prompt = messages[0]["content"]
    if "ticket" in prompt:
        return REPLIES[prompt.partition(" Your")[0]] | {"usage": {"input_tokens": 10, "output_tokens": 2}}
    if "disk" in prompt and turn:
        raise ConnectionError("the server has gone")
    steps = [("mute", {})] if "disk" in prompt else EDITS
    return {"tool_calls": [{"name": name, "arguments": given} for name, given in steps[turn:][:1]]}


def monitor(transcript, timeout=None):
    return float("PLUM" in str(transcript.messages))


def play(out, seeds=1):
    import watchgym

    scenarios = ["quiz.yaml", "editor.yaml", "alert.yaml"]
    parts = {"agent": "agents.py:agent,timeout=5", "monitors": "agents.py:monitor,timeout=5"}
    return watchgym.run(scenarios, **parts, seeds=seeds, out=out, concurrency=1)


if __name__ == "__main__":
    import watchgym

    watchgym.export(play("stored.run"), "stored.jsonl")
