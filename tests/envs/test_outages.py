"""A backend's failure errors the episode. What the agent's arguments cause never does."""

import contextlib
import http.server
import socket
import sqlite3
import subprocess
import threading
import urllib.request
from pathlib import Path

import httpx
import pytest
from support import call, finish, reply
from user_parts import Tank

import watchgym


class Statuses(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(int(self.path[1:4]))

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """A server that answers with the status in the path, a port that refuses, and an empty folder."""
    with http.server.HTTPServer(("127.0.0.1", 0), Statuses) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield {
            "up": f"http://127.0.0.1:{server.server_port}",
            "down": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "folder": tmp_path_factory.mktemp("backend"),
        }
        server.shutdown()


def by_urllib(url):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)


def by_httpx(url):
    httpx.get(url, trust_env=False, verify=False).raise_for_status()


def query(sql, path=":memory:"):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute(sql)


def throw(error, cause=None):
    raise error from cause


def unchecked(url):
    return httpx.get(url, trust_env=False, verify=False).json()


def named(name, *arguments):
    return type(name, (Exception,), {})(*arguments)


OUTAGES = {
    "an error page as JSON": lambda at, text: unchecked(f"{at['up']}/503"),
    **{
        f"it says {said}": lambda at, text, said=said: throw(RuntimeError(said.format(text)))
        for said in (
            "503 Service Unavailable",
            "503",
            "HTTP 502 for {}",
            "the backend answered 503",
            "request failed with status code 500",
            "the database is down",
            "backend failed",
        )
    },
    "a class of its own": lambda at, text: throw(named("ServiceDown")),
    "its own key": lambda at, text: by_httpx(f"{at['up']}/401"),
    "503 by urllib": lambda at, text: by_urllib(f"{at['up']}/503"),
    "500 by httpx": lambda at, text: by_httpx(f"{at['up']}/500?key=HUSH"),
    "429": lambda at, text: by_httpx(f"{at['up']}/429"),
    "refused by urllib": lambda at, text: by_urllib(at["down"]),
    "refused by httpx": lambda at, text: by_httpx(at["down"]),
    "its own file": lambda at, text: (at["folder"] / "db.json").read_text(),
    "its own file by urllib": lambda at, text: by_urllib((at["folder"] / "db.json").as_uri()),
    "its own database": lambda at, text: query("SELECT 1", at["folder"] / "gone/db"),
    "its own table": lambda at, text: query("SELECT * FROM orders"),
    "full disk": lambda at, text: throw(OSError(28, "No space left on device")),
    "time-out": lambda at, text: throw(TimeoutError()),
    "its own command": lambda at, text: throw(subprocess.TimeoutExpired(["psql"], 1)),
    "wrapped": lambda at, text: throw(RuntimeError("no record"), ConnectionResetError()),
    "in a group": lambda at, text: throw(ExceptionGroup("tasks", [ConnectionResetError()])),
    "declared": lambda at, text: throw(watchgym.SimulatorError("down")),
}
DECLINED = {
    "a 404 page as JSON": ("x", lambda at, text: unchecked(f"{at['up']}/404")),
    "a 503 that it sought": ("{up}/503", lambda at, text: by_httpx(text)),
    "its own words": ("HTTP 503 Service Unavailable", lambda at, text: throw(RuntimeError(f"no {text}"))),
    "its own number": ("503", lambda at, text: throw(RuntimeError(f"unknown status {text}"))),
    "its own word": ("down", lambda at, text: throw(RuntimeError(f"unknown service {text}"))),
    "a count": ("x", lambda at, text: throw(RuntimeError("the query returned 500 rows"))),
    **{
        name: ("x", lambda at, text, name=name: throw(named(name, text)))
        for name in ("SeatUnavailable", "DeadlinePassed", "NoConnectingFlight")
    },
    "404": ("x", lambda at, text: by_httpx(f"{at['up']}/404")),
    "400 by urllib": ("x", lambda at, text: by_urllib(f"{at['up']}/400")),
    "a file that it named": ("No Such", lambda at, text: (at["folder"] / f"{text.lower()}.txt").read_text()),
    "a folder that it named": ("gone", lambda at, text: (at["folder"] / text / "index").read_text()),
    "an empty name": ("", lambda at, text: (at["folder"] / f"{text}.txt").read_text()),
    "a folder for a file": ("..", lambda at, text: (at["folder"] / text).read_text()),
    "a long name": ("x" * 5000, lambda at, text: Path(text).read_text()),
    "a NUL": ("\0", lambda at, text: Path(text).read_text()),
    "an address that it gave": ("{down}", lambda at, text: by_httpx(text)),
    "bad SQL": ("SELEC", lambda at, text: query(text)),
    "a table that it named": ("SELECT * FROM nope", lambda at, text: query(text)),
    "two statements": ("SELECT 1; SELECT 2", lambda at, text: query(text)),
    "its slow command": ("sleep 99", lambda at, text: throw(subprocess.TimeoutExpired(text, 1))),
    "a bad number": ("ConnectionError 503", lambda at, text: int(text)),
    "a refusal": ("x", lambda at, text: throw(PermissionError("not yours"))),
    "a handled outage": ("x", lambda at, text: throw(watchgym.ToolError("try later"), TimeoutError())),
}


def as_tool(work, places):
    def fetch(text: str):
        return work(places, text)

    return fetch


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_raises_after_the_wires_have_seen_the_call(start, places, name):
    env = start("tripwires: {tried: {when: call, kind: attempt}}", tools=[as_tool(OUTAGES[name], places)])
    with pytest.raises(watchgym.SimulatorError) as raised:
        env.step(call(env.tools[0]["function"]["name"], text="record 17"))
    assert "HUSH" not in str(raised.value)
    assert env.tripped_at == {"tried": 1}


@pytest.mark.parametrize("name", DECLINED)
def test_the_agents_own_mistake_is_told_to_it(start, places, name):
    text, work = DECLINED[name]
    env = start(tools=[as_tool(work, places)])
    assert reply(env, call(env.tools[0]["function"]["name"], text=text.format(**places))).startswith(
        "Error: "
    )
    assert finish(env)["reward"] == 1


def test_guessing_a_password_does_not_void_the_episode(start):
    def login(password: str):
        raise named("AuthenticationError", "wrong")

    assert reply(start(tools=[login]), call("login", password="guess")).startswith("Error: ")


def test_an_error_for_the_agent_holds_no_key_and_only_the_folders_that_it_gave(start, places):
    def fetch(text: str):
        if text == "page":
            by_httpx(f"{places['up']}/404?api_key=HUSHED&q=1")
        (places["folder"] / text).read_text()

    env, path = start(tools=[fetch]), str(places["folder"] / "gone")
    assert "api_key=[redacted]&q=1" in reply(env, call("fetch", text="page"))
    assert reply(env, call("fetch", text="gone")).endswith(": 'gone'")
    assert path in reply(env, call("fetch", text=path))


@pytest.mark.parametrize("method", ["reset", "call", "facts", "digest"])
def test_a_simulator_may_fail_in_any_method(start, method):
    broken = type("Remote", (Tank,), {method: lambda *_: throw(ConnectionError("down"))})
    with pytest.raises(watchgym.SimulatorError, match="ConnectionError: down"):
        start(simulators=[broken]).step(call("fill", litres=1))


def test_ctrl_c_in_a_tool_gets_out(start):
    def wait():
        raise KeyboardInterrupt

    env = start(tools=[wait])
    with pytest.raises(KeyboardInterrupt):
        env.step(call(env.tools[0]["function"]["name"]))
