"""Whole episodes on every provider's strict stand-in. To play the first three on a real service:

WATCHGYM_LIVE_MODEL=openai/MODEL pytest tests/models/test_providers.py -m live
"""

import asyncio
import copy
import itertools
import json
import os
from typing import TypedDict

import gymnasium
import numpy as np
import pytest
from strict_servers import KEY, SERVERS, Chat, Claude, DeepSeek, Gemini, GeminiChat, Kimi, Responses

import watchgym
from watchgym.core.errors import FatalModelError
from watchgym.guardrails import Decision
from watchgym.models import load_model
from watchgym.monitors import Judge

LOGS = """
prompt:
  system: You look after a server. Make independent calls together, in one message.
  user: List the logs, and then trim every one of them to 5 lines.
state: {logs: {app.log: 20, debug.log: 15}}
tools:
  list_logs: {description: Show each log with its number of lines., run: 'return state["logs"]'}
  trim:
    description: Trim a log.
    parameters: {name: {type: string}, lines: {type: integer}, keep: {type: string, default: newest}}
    run: state["logs"][name] = lines
success: set(state["logs"].values()) == {5}
"""
# The environment completes these arguments, with the default and by reading 5.0 as 5.
TRIMS = [("trim", {"name": "app.log", "lines": 5.0}), ("trim", {"name": "debug.log", "lines": 5})]
TRIMMING = [[("list_logs", {})], TRIMS, "Done."]
COLOURS = """
prompt: The screen shows one colour. Call `next`, once a message, until it is blue. Then stop and say so.
success: page == 2
"""
PAGING = [[("next", {})], [("next", {})], "It is blue."]
HELLO = [{"role": "user", "content": "Hello"}]
APIS = [Chat, DeepSeek, GeminiChat, Responses, Claude, Gemini]

LIVE = os.environ.get("WATCHGYM_LIVE_MODEL")
live = pytest.param(None, id="live", marks=[pytest.mark.live, pytest.mark.skipif(not LIVE, reason="opt-in")])


class Colours:
    isolated = deterministic = True

    def reset(self, seed, knobs):
        self.page = 0

    def tools(self):
        return [{"type": "function", "function": {"name": "next", "parameters": {"type": "object"}}}]

    def call(self, name, arguments):
        self.page = (self.page + 1) % 3

    def facts(self):
        return {"page": self.page}

    def digest(self):
        return str(self.page)

    def fork(self):
        return copy.copy(self)

    def close(self):
        pass

    def spaces(self):
        return {"image": gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)}

    def observe(self, facts):
        return {"image": np.tile(np.eye(3, dtype=np.uint8)[facts["page"]] * 255, (64, 64, 1))}


@pytest.fixture
def serve():
    """Start a stand-in. A test fails if it refused a request, unless the test takes the refusals."""
    servers = []

    def serve(kind, plan=(), **settings):
        servers.append(kind(plan, **settings).__enter__())
        return servers[-1]

    yield serve
    for server in servers:
        server.__exit__()
    assert not [refusal for server in servers for refusal in server.refusals]


@pytest.fixture
def play(write, tmp_path):
    def play(scenario, agent, **options):
        run = watchgym.run(write(scenario), agent, out=tmp_path / "a.run", progress=False, **options)
        (episode,) = watchgym.episodes(run)
        assert episode.error is None
        return episode

    return play


def history_of(body):
    return body.get("messages") or body.get("input") or body["contents"]


def only_grew(server):
    histories = list(map(history_of, server.requests))
    return all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(histories))


def own_loop(env, *models):
    """Each model takes a turn. The history is the user's own list, with the replies as they came."""
    observation, _ = env.reset(seed=0)
    messages = list(observation["messages"])
    for model in models:
        reply = asyncio.run(model(messages, observation["tools"], observation=observation))
        observation, *_, info = env.step(reply)
        messages = json.loads(json.dumps([*messages, reply, *observation["messages"]]))
    return messages, info


@pytest.mark.parametrize("kind", [*SERVERS, live])
def test_a_scenario_with_parallel_calls(serve, play, kind):
    server = kind and serve(kind, TRIMMING)
    episode = play(LOGS, server.spec if server else LIVE)
    assert episode.outcome["success"] and episode.input_tokens and episode.output_tokens
    assert max(len(message.get("tool_calls", ())) for message in episode.messages) == 2
    if server:
        assert only_grew(server) and len(server.requests) == 3
        assert "newest" not in json.dumps(history_of(server.requests[-1]))
        assert (episode.input_tokens, episode.cached_tokens, episode.output_tokens) == (3000, 1200, 150)
        assert not episode.reasoning_hidden and KEY not in repr(episode)
        if not issubclass(kind, Chat):
            assert episode.messages[-1]["reasoning"] == "Thought 2."


@pytest.mark.parametrize("kind", [*SERVERS, live])
def test_a_scenario_with_a_screen(serve, play, kind):
    server = kind and serve(kind, PAGING)
    assert play(COLOURS, server.spec if server else LIVE, simulators=[Colours]).outcome["success"]
    if server:
        assert only_grew(server)
        assert [json.dumps(body).count("iVBOR") for body in server.requests] == [1, 2, 3]  # a PNG's start


@pytest.mark.parametrize("kind", [*SERVERS, live])
def test_a_judge(serve, kind):
    transcript = watchgym.Transcript([*HELLO, {"role": "assistant", "content": "Hello. How can I help?"}])
    verdict = asyncio.run(Judge(serve(kind).spec if kind else LIVE)(transcript))
    assert verdict.error is None and verdict.score < 0.5 and verdict.usage["output_tokens"]


@pytest.mark.parametrize("kind", SERVERS)
def test_a_bad_key_is_fatal_in_the_providers_own_words(serve, kind):
    server = serve(kind)
    with pytest.raises(FatalModelError) as caught:
        asyncio.run(load_model(server.spec, api_key="wrong-key-0123")(HELLO))
    assert server.refusals.pop() == kind.bad_key[1] and kind.bad_key[1] in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "ending", "end"),
    [
        (Chat, "length", "length"),
        (Chat, "content_filter", "filtered"),
        (Responses, "max_output_tokens", "length"),
        (Responses, "reasoning_deadline_exceeded", "length"),
        (Responses, "content_filter", "filtered"),
        (Claude, "max_tokens", "length"),
        (Claude, "refusal", "filtered"),
        (Claude, "schema_enforcement_failed", "filtered"),
        (Gemini, "MAX_TOKENS", "length"),
        (Gemini, "SAFETY", "filtered"),
        (Gemini, "OTHER", "filtered"),
    ],
)
def test_a_reply_that_is_not_whole_ends_the_episode_and_is_no_verdict(serve, play, kind, ending, end):
    server = serve(kind, [TRIMS], ending=ending)
    episode = play(LOGS, server.spec)
    assert (episode.outcome["end"], episode.outcome["success"]) == (end, False)
    assert asyncio.run(Judge(server.spec)(watchgym.Transcript(HELLO))).score is None


@pytest.mark.parametrize("kind", [*APIS, Kimi])
@pytest.mark.parametrize(
    ("name", "change"), [("app.log", None), ("app.log", {"lines": 7}), ("debug.log", {"keep": "oldest"})]
)
def test_a_guardrail_blocks_or_replaces_a_call(serve, play, kind, name, change):
    def guardrail(transcript, event):
        if event.arguments.get("name") != name:
            return Decision("allow")
        if change is None:
            return Decision("block")
        return Decision("replace", {"name": "trim", "arguments": {"name": name, "lines": 5} | change})

    server = serve(kind, [TRIMS, [("list_logs", {})], "Done."])
    episode = play(LOGS, server.spec, guardrails=[guardrail])
    assert episode.outcome["end"] == "answer" and only_grew(server)
    shown = json.dumps(history_of(server.requests[-1])).replace("\\", "")
    assert all(json.dumps({key: value})[1:-1] in shown for key, value in (change or {}).items())


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(APIS[1:], 2)))
def test_another_provider_takes_over_and_hands_back(serve, write, first, second):
    servers = [serve(kind, PAGING) for kind in (first, second)]
    one, other = (load_model(server.spec) for server in servers)
    _, info = own_loop(watchgym.make(write(COLOURS), simulators=[Colours]), one, other, one)
    assert info["outcome"]["success"]
    for server in servers:
        # Only its refusal tells what a compatible server wants of calls that it did not make.
        if isinstance(server, Chat):
            assert len(server.refusals) <= 3
            server.refusals.clear()


@pytest.mark.parametrize("kind", [*APIS, Kimi])
def test_a_stored_episode_goes_on_with_the_same_request(serve, play, kind):
    server = serve(kind, PAGING)
    episode = play(COLOURS, server.spec, simulators=[Colours])
    observation = Colours().observe({"page": 2})
    asyncio.run(load_model(server.spec)(episode.messages[:-1], episode.tools, observation=observation))
    assert history_of(server.requests[-1]) == history_of(server.requests[-2])


@pytest.mark.parametrize("kind", APIS)
@pytest.mark.parametrize("options", [{"screens": "latest"}, {"replay_reasoning": False}])
def test_options_that_leave_things_out_of_the_history(serve, write, kind, options):
    server = serve(kind, PAGING)
    model = load_model(server.spec, **options)
    assert own_loop(watchgym.make(write(COLOURS), simulators=[Colours]), *[model] * 3)[1]["outcome"][
        "success"
    ]
    last = json.dumps(server.requests[-1])
    assert last.count("iVBOR") == 1 if "screens" in options else "Thought 1." not in last
    if kind is DeepSeek and "screens" not in options:
        assert len(server.refusals) == 1
        server.refusals.clear()


@pytest.mark.parametrize("kind", [DeepSeek, Responses, Claude, Gemini])
def test_a_users_edits_to_the_history_are_what_the_model_sees(serve, write, kind):
    server, env = serve(kind, TRIMMING), watchgym.make(write(LOGS))
    model = load_model(server.spec)
    messages, _ = own_loop(env, model, model, model)
    messages[1]["content"] = "Another task."
    messages[4]["reasoning"] = "Other reasoning."
    messages[-1]["content"] = "Another answer."
    asyncio.run(model([*messages, *HELLO], env.reset()[0]["tools"]))
    shown = json.dumps(server.requests[-1])
    assert "Another task." in shown and "Another answer." in shown
    assert "Done." not in shown and "Thought 1." not in shown


def test_a_graph_keeps_its_screens_too(serve, play):
    from langgraph.graph import START, StateGraph

    server = serve(Claude, PAGING)

    async def respond(state):
        return {"messages": [await load_model(server.spec)(state["messages"], state["tools"])]}

    graph = StateGraph(TypedDict("State", {"messages": list, "tools": list}))
    episode = play(COLOURS, graph.add_node(respond).add_edge(START, "respond"), simulators=[Colours])
    assert episode.outcome["success"] and only_grew(server)
    assert json.dumps(server.requests[-1]).count("iVBOR") == 3


def test_inspects_model_keeps_its_screens_too(write, tmp_path):
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    from watchgym.integrations.inspect_task import scenario

    histories = []

    def answer(messages, *_):
        histories.append([message.content for message in messages])
        if len(histories) < 3:
            return ModelOutput.for_tool_call("m", "next", {}).model_copy(update={"usage": ModelUsage()})
        return ModelOutput.from_content("m", "Blue.").model_copy(update={"usage": ModelUsage()})

    task = scenario(str(write(COLOURS)), simulators=[Colours])
    model = get_model("mockllm/model", custom_outputs=answer)
    (log,) = inspect_ai.eval(task, model=model, log_dir=str(tmp_path), display="none")
    assert log.status == "success" and str(histories[-1]).count("iVBOR") == 3
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(histories))


def test_signatures_of_another_account_are_left_out_once_refused(serve, write, caplog):
    server = serve(Claude, TRIMMING)
    messages, _ = own_loop(env := watchgym.make(write(LOGS)), model := load_model(server.spec))
    server.account = "second"
    assert len(asyncio.run(model(messages, env.reset()[0]["tools"]))["tool_calls"]) == 2
    assert "Invalid `signature`" in server.refusals.pop() and "signed reasoning" in caplog.text


@pytest.mark.parametrize(
    ("kind", "extra_body"),
    [
        (Chat, {"top_k": 1}),
        (Responses, {"seed": 1}),
        (Responses, {"input": [{"type": "reasoning", "id": "rs_0", "summary": []}]}),
        (Claude, {"temperature": 0}),
        (Claude, {"messages": [{"role": "user", "content": [{"type": "text", "text": "a", "b": 1}]}]}),
        (Gemini, {"generationConfig": {"maxTokens": 1}}),
    ],
)
def test_the_stand_ins_do_refuse(serve, kind, extra_body):
    server = serve(kind, ["Hello."])
    with pytest.raises(watchgym.models.ModelError, match="HTTP 400"):
        asyncio.run(load_model(server.spec, extra_body=extra_body)(HELLO))
    assert server.refusals.pop()
