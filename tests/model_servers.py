"""Model servers on loopback: a scripted stand-in, and a real `transformers serve`.

    with StandIn(chat("", calls=[("bash", {"command": "ls"})]), chat("Done.")) as server:
        model = load_model(f"openai/any,base_url={server.url}")

Use `server.origin` as the base URL of an `anthropic/` or `google/` model. `strict_servers` has stand-ins
that check what they are sent.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Response:
    """`body` is JSON, or bytes to send as they are. `None` drops the connection."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def chat(content="", *, calls=(), finish_reason=None, prompt_tokens=11, **fields):
    """A Chat Completions response. Each call is `(name, arguments)`; string arguments are sent raw."""
    message = {"role": "assistant", "content": content, **fields}
    for number, (name, arguments) in enumerate(calls):
        function = {
            "name": name,
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        }
        message.setdefault("tool_calls", []).append(
            {"id": f"c{number}", "type": "function", "function": function}
        )
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": finish_reason or ("tool_calls" if calls else "stop"),
    }
    return Response({"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 7}})


def claude(*blocks, stop_reason="end_turn", **usage):
    """A Messages response. A string stands for a text block."""
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    usage = {"input_tokens": 11, "output_tokens": 7, **usage}
    return Response({"role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage})


def gemini(*parts, finish_reason="STOP", **candidate):
    """A `generateContent` response. A string stands for a part of text."""
    content = {
        "role": "model",
        "parts": [{"text": part} if isinstance(part, str) else part for part in parts],
    }
    usage = {"promptTokenCount": 11, "candidatesTokenCount": 7}
    candidate |= {"content": content, "finishReason": finish_reason}
    return Response({"candidates": [candidate], "usageMetadata": usage})


def failure(status, message, retry_after="0", **error):
    """An error response that by default asks for an immediate retry, so that tests do not wait."""
    return Response({"error": {"message": message, **error}}, status, {"Retry-After": retry_after})


class StandIn(ThreadingHTTPServer):
    """Answers with each step of the script in turn, and with the last one from then on.

    A step is a `Response`, or a function from the request's body to one. `requests` holds the bodies
    received, and `headers` their headers, with names in lower case.
    """

    request_queue_size = 1024

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.requests, self.headers, self.paths = [], [], []
        self._script = script
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def respond(self, path, headers, body):
        with self._lock:
            step = self._script[min(len(self.requests), len(self._script) - 1)]
            self.requests.append(body)
            self.headers.append({name.lower(): value for name, value in headers.items()})
            self.paths.append(path)
        return step(body) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the client gave up
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])).decode())
        response = self.server.respond(self.path, self.headers, body)
        if response.body is None:
            self.close_connection = True
            return
        payload = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(payload), **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def transformers_serve(model=SMALL_MODEL, startup_seconds=300):
    """Run `transformers serve` for `model` on a free loopback port, and yield its base URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--device", "cpu", "--dtype", "float32", "--log-level", "warning"]
    # One thread is nearly as fast for a model this small, and far faster when the cores are shared.
    settings = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryFile() as log:
        server = psutil.Popen(command, env=os.environ | settings, stdout=log, stderr=subprocess.STDOUT)
        try:
            deadline = time.monotonic() + startup_seconds
            while not _is_healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"transformers serve did not start:\n{log.read().decode()[-4000:]}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            _end_with_children(server)


def _is_healthy(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
    except OSError:
        return False


def _end_with_children(server):
    if server.poll() is None:
        for process in [*server.children(recursive=True), server]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    server.wait()
