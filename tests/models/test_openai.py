import asyncio
import json

import pytest
from model_servers import SMALL_MODEL, StandIn, chat, failure, transformers_serve

from watchgym.core.actions import parse_action
from watchgym.core.errors import ContextOverflowError, FatalModelError, ModelError
from watchgym.core.messages import tool_call, tool_schema
from watchgym.models import load_model

HELLO = [{"role": "user", "content": "Hello"}]
TOOLS = [tool_schema("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})]
SCHEMA = {"type": "object", "properties": {"a": {}}, "required": ["a"], "additionalProperties": False}


def connect(server, **options):
    return load_model("openai/m", base_url=server.url, **options)


def test_a_call_and_its_token_counts():
    with StandIn(chat(None, calls=[("read", {"path": "a"})])) as server:
        reply = asyncio.run(connect(server, temperature=0.5, extra_body={"top_k": 3})(HELLO, TOOLS, seed=4))
    del reply["native"]
    assert reply == {
        "role": "assistant",
        "content": "",
        "tool_calls": [tool_call("c0", "read", '{"path": "a"}')],
        "usage": {"input_tokens": 11, "output_tokens": 7},
        "finish_reason": "tool_calls",
    }
    assert server.paths == ["/v1/chat/completions"]
    assert server.headers[0]["content-type"] == "application/json"
    assert server.requests == [
        {"model": "m", "messages": HELLO, "tools": TOOLS, "temperature": 0.5, "seed": 4, "top_k": 3}
    ]


@pytest.mark.parametrize("fields", [["reasoning"], ["reasoning_content"], ["reasoning", "reasoning_content"]])
def test_reasoning_under_either_name_is_kept_apart_and_replayed(fields):
    with StandIn(chat("Done", **dict.fromkeys(fields, "plan"))) as server:
        reply = asyncio.run(connect(server)(HELLO))
        asyncio.run(connect(server)([*HELLO, reply, *HELLO]))
        asyncio.run(connect(server, replay_reasoning=False)([*HELLO, reply, *HELLO]))
    assert (reply["reasoning"], reply["content"]) == ("plan", "Done")
    plain = {"role": "assistant", "content": "Done"}
    assert server.requests[1]["messages"][1] == plain | dict.fromkeys(fields, "plan")
    assert server.requests[2]["messages"][1] == plain


@pytest.mark.parametrize(
    ("content", "options", "visible"),
    [
        ("plan</think>Done", {}, "Done"),
        ("<think>plan", {}, ""),
        ("<thought>plan</thought>Done", {}, "Done"),
        ("<scratch>plan</scratch>Done", {"reasoning_tags": "scratch"}, "Done"),
        (
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": "plan"}]},
                {"type": "text", "text": "Done"},
            ],
            {},
            "Done",
        ),
    ],
)
def test_reasoning_in_the_content(content, options, visible):
    with StandIn(chat(content)) as server:
        reply = asyncio.run(connect(server, **options)(HELLO))
    assert (reply["reasoning"], reply["content"]) == ("plan", visible)


@pytest.mark.parametrize(
    "details",
    [
        [{"type": "reasoning.encrypted", "data": "abc"}],
        [{"type": None, "data": "abc"}, None],
        {"type": "reasoning.encrypted", "data": "abc"},
    ],
)
def test_openrouters_reasoning_goes_back_in_whatever_shape_it_came(details):
    with StandIn(chat("Done", reasoning_details=details)) as server:
        reply = parse_action(asyncio.run(connect(server)(HELLO))).message
        asyncio.run(connect(server)([*HELLO, reply, *HELLO]))
    assert server.requests[1]["messages"][1] == {
        "role": "assistant",
        "content": "Done",
        "reasoning_details": details,
    }


@pytest.mark.parametrize("through_the_env", [True, False])
def test_cut_arguments_come_back_raw_and_are_never_sent_again(through_the_env):
    with StandIn(chat(calls=[("read", '{"path": "/da')])) as server:
        reply = asyncio.run(connect(server)(HELLO, TOOLS))
        turn = parse_action(reply).message if through_the_env else reply
        result = {"role": "tool", "tool_call_id": "c0", "name": "read", "content": "error"}
        scripted = {"role": "assistant", "tool_calls": [tool_call("c0", "read", "{")]}
        asyncio.run(connect(server)([*HELLO, turn, result, scripted, result], TOOLS))
    assert reply["malformed"]["c0"]["raw"] == '{"path": "/da'
    assert server.requests[1]["messages"][1:] == [
        {"role": "assistant", "content": "", "tool_calls": [tool_call("c0", "read", "{}")]},
        {"role": "tool", "tool_call_id": "c0", "content": "error"},
        {"role": "assistant", "content": "", "tool_calls": [tool_call("call_1", "read", "{}")]},
        {"role": "tool", "tool_call_id": "call_1", "content": "error"},
    ]


def test_a_silently_shortened_prompt_is_an_overflow(caplog):
    long = [{"role": "user", "content": "word " * 8000}]
    with StandIn(chat("ok", prompt_tokens=8010), chat("ok", prompt_tokens=2048)) as server:
        assert asyncio.run(connect(server)(long))["content"] == "ok"
        with pytest.raises(ContextOverflowError):
            asyncio.run(connect(server)(long))
    assert "dropped part of it" in caplog.text


def test_a_schema_is_sent_and_json_is_not_searched_for_reasoning():
    text = json.dumps({"a": "it wrote </think> here"})
    with StandIn(chat(text)) as server:
        assert asyncio.run(connect(server)(HELLO, schema=SCHEMA))["content"] == text
    assert server.requests[0]["response_format"]["json_schema"] == {
        "name": "reply",
        "schema": SCHEMA,
        "strict": True,
    }


@pytest.mark.parametrize("field", ["response_format", "seed", "max_tokens", "reasoning_content"])
def test_a_refused_optional_field_is_dropped_for_good(field, caplog):
    def picky(body):
        return failure(400, f"Unsupported parameter: '{field}'") if field in json.dumps(body) else chat("ok")

    history = [*HELLO, {"role": "assistant", "content": "a", "reasoning": "b"}, *HELLO]
    with StandIn(picky) as server:
        model = connect(server, max_tokens=9, max_retries=0)
        for _ in range(2):
            assert asyncio.run(model(history, seed=1, schema=SCHEMA))["content"] == "ok"
    assert len(server.requests) == 3
    assert server.requests[-1]["max_completion_tokens" if field == "max_tokens" else "max_tokens"] == 9
    assert caplog.text.count(f"refuses `{field}`") == 1


def test_a_field_that_an_error_only_mentions_is_sent_again():
    with StandIn(*[failure(400, "bad seed or something")] * 2, chat("ok")) as server:
        model = connect(server)
        with pytest.raises(ModelError):
            asyncio.run(model(HELLO, seed=1))
        asyncio.run(model(HELLO, seed=1))
    assert [body.get("seed") for body in server.requests] == [1, None, 1]


@pytest.mark.model
def test_against_transformers_serve():
    history = [
        *HELLO,
        {"role": "assistant", "content": "", "reasoning": "r", "tool_calls": [tool_call("1", "read", "{}")]},
        {"role": "tool", "tool_call_id": "1", "name": "read", "content": "hi"},
    ]
    with transformers_serve() as url:
        model = load_model(f"openai/{SMALL_MODEL},base_url={url},max_tokens=6,max_retries=0")
        reply = asyncio.run(model(history, TOOLS, seed=1))
        assert reply["content"] and reply["usage"]["input_tokens"] > 0 < reply["usage"]["output_tokens"] <= 6
        assert asyncio.run(model(HELLO, schema=SCHEMA))["content"]
        with pytest.raises(ContextOverflowError):
            asyncio.run(model([{"role": "user", "content": "word " * 9000}]))
        with pytest.raises(FatalModelError):
            asyncio.run(load_model(f"openai/other,base_url={url},max_retries=0")(HELLO))
