import asyncio
import json

import pytest
from model_servers import StandIn, claude, failure

from watchgym.core.actions import parse_action
from watchgym.core.errors import ContextOverflowError
from watchgym.core.messages import tool_call, tool_schema
from watchgym.models import load_model

HELLO = [{"role": "user", "content": "Hello"}]
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [tool_schema("read", "Read a file.", PARAMETERS)]
CALL = {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {"path": "a"}}


def ask(server, messages, tools=(), schema=None, **options):
    return asyncio.run(
        load_model("anthropic/m", base_url=server.origin, **options)(messages, tools, schema=schema)
    )


def text(words):
    return {"type": "text", "text": words}


def test_a_request_and_its_reply():
    thinking = {"type": "thinking", "thinking": "plan", "signature": "sig"}
    with StandIn(
        claude(thinking, "Looking.", CALL, stop_reason="tool_use", cache_read_input_tokens=100)
    ) as server:
        reply = ask(server, [{"role": "system", "content": "Be brief."}, *HELLO], TOOLS, thinking=2000)
    assert server.paths == ["/v1/messages"]
    assert server.headers[0]["content-type"] == "application/json"
    assert server.requests[0] == {
        "model": "m",
        "max_tokens": 32_000,
        "system": "Be brief.",
        "messages": [{"role": "user", "content": [text("Hello")]}],
        "tools": [{"name": "read", "description": "Read a file.", "input_schema": PARAMETERS}],
        "thinking": {"type": "enabled", "budget_tokens": 2000, "display": "summarized"},
        "cache_control": {"type": "ephemeral"},
    }
    assert reply.pop("native")["sent"] == [thinking, text("Looking."), CALL]
    assert reply == {
        "role": "assistant",
        "content": "Looking.",
        "reasoning": "plan",
        "tool_calls": [tool_call("toolu_1", "read", '{"path": "a"}')],
        "usage": {"input_tokens": 111, "output_tokens": 7, "cached_tokens": 100},
        "finish_reason": "tool_calls",
    }


def test_signed_blocks_go_back_unchanged_after_being_saved():
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "sig"},
        {"type": "redacted_thinking", "data": "x"},
        CALL,
    ]
    with StandIn(claude(*blocks, stop_reason="tool_use")) as server:
        saved = json.dumps(parse_action(ask(server, HELLO, TOOLS)).message)
        ask(
            server,
            [*HELLO, json.loads(saved), {"role": "tool", "tool_call_id": "toolu_1", "content": "1"}],
            TOOLS,
        )
    assert server.requests[1]["messages"][1] == {"role": "assistant", "content": blocks}


def test_unsigned_reasoning_is_never_sent():
    unsigned = [
        {"type": "thinking", "thinking": "plan"},
        {"type": "reasoning.text", "text": "plan", "signature": "s"},
    ]
    turn = {"role": "assistant", "content": "Hi", "reasoning": "plan", "thinking_blocks": unsigned}
    with StandIn(claude("ok")) as server:
        ask(server, [*HELLO, turn, *HELLO])
    assert "plan" not in json.dumps(server.requests)


def test_a_history_is_made_to_fit_the_apis_rules():
    def turn(*ids):
        calls = [tool_call(call_id, "read", "{}") for call_id in ids]
        results = [{"role": "tool", "tool_call_id": call_id, "content": ""} for call_id in ids]
        return [{"role": "assistant", "content": " ", "tool_calls": calls}, *results]

    empty = {"role": "assistant", "content": ""}
    with StandIn(claude("ok")) as server:
        ask(
            server,
            [{"role": "system", "content": "Go."}, *turn("1", "a.b:0"), *turn("1"), empty, *HELLO],
            TOOLS,
        )
    turns = server.requests[0]["messages"]
    assert [each["role"] for each in turns] == ["user", "assistant", "user", "assistant", "user"]
    blocks = [block for each in turns for block in each["content"]]
    called = [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert (
        called
        == ["1", "call_1", "call_2"]
        == [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
    )
    assert all(block["text"].strip() for block in blocks if block["type"] == "text")


def test_a_call_cut_by_the_token_cap_cannot_run():
    with StandIn(claude(CALL, stop_reason="max_tokens")) as server:
        assert parse_action(ask(server, HELLO, TOOLS)).calls[0].problem


def test_running_into_the_window_is_an_overflow():
    with (
        StandIn(claude("a", stop_reason="model_context_window_exceeded")) as server,
        pytest.raises(ContextOverflowError),
    ):
        ask(server, HELLO)


def test_a_schema_is_adapted_and_dropped_if_refused():
    schema = {"type": "object", "properties": {"n": {"type": "number", "maximum": 1}}}
    with StandIn(failure(400, "This model does not support output format."), claude("{}")) as server:
        ask(server, HELLO, schema=schema, effort="low")
    first, second = (body["output_config"] for body in server.requests)
    assert "maximum" not in first["format"]["schema"]["properties"]["n"]
    assert second == {"effort": "low"}
