"""The HTTP side: routes, statuses, progress streams and hijacked connections."""

import contextlib
import hashlib
import io
import json
import re
import secrets
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from docker_workspace.stand_in import reference
from docker_workspace.stand_in.containers import Container, hang_up, relay

_ROUTES = []


class Refusal(Exception):
    """An error response: a status and a message."""


class StandIn(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, image):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"tcp://127.0.0.1:{self.server_port}"
        self.images = {}
        self.registry = set()
        self.containers = {}
        self.execs = {}
        self.builds = []
        self.requests = []
        self.mistakes = []
        self.warnings = []
        self.failures = {}  # by handler name: a Refusal, or None to drop the connection
        self.add_image(image)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add_image(self, name, **config):
        self.images[name] = {"Id": f"sha256:{hashlib.sha256(name.encode()).hexdigest()}", "Config": config}

    def remove(self, container):
        container.remove()
        self.containers.pop(container.id, None)

    def stop(self):
        self.shutdown()
        for container in list(self.containers.values()):
            self.remove(container)
        self.server_close()


def _route(method, path, query="", body=None):
    def register(handler):
        _ROUTES.append((method, re.compile(path), set(query.split()), body, handler))
        return handler

    return register


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _dispatch(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            handler, arguments = self._match(url.path)
            self.server.requests.append(handler.__name__)
            if handler.__name__ in self.server.failures:
                raise self.server.failures[handler.__name__] or ConnectionAbortedError
            handler(self, *arguments)
        except Refusal as refusal:
            self._reply(refusal.args[0], {"message": refusal.args[1]})
        except ConnectionError:
            self.close_connection = True
        except Exception as mistake:
            self.server.mistakes.append(f"{self.command} {self.path}: {mistake!r}")
            self._reply(400, {"message": str(mistake)})

    do_GET = do_POST = do_DELETE = _dispatch

    def _match(self, path):
        prefix = f"/v{reference.VERSION}"
        assert path == "/version" or path.startswith(f"{prefix}/"), "no version in the path"
        for method, pattern, query, body, handler in _ROUTES:
            if method == self.command and (match := pattern.fullmatch(path.removeprefix(prefix))):
                assert self.query.keys() <= query, "unknown query parameter"
                if body:
                    assert self.headers["Content-Type"] == "application/json"
                    self.body = json.loads(self.body)
                    reference.check_shape(self.body, body)
                return handler, match.groups()
        raise AssertionError("no such route")

    @_route("GET", "/version")
    def version(self):
        self._reply(200, {"ApiVersion": reference.VERSION, "Os": "linux"})

    @_route("GET", "/_ping")
    def ping(self):
        self._send(200, "text/plain", b"OK")

    @_route("GET", "/images/(.+)/json")
    def inspect_image(self, name):
        if name not in self.server.images:
            raise Refusal(404, f"No such image: {name}")
        self._reply(200, self.server.images[name])

    @_route("POST", "/images/create", "fromImage tag")
    def pull(self):
        name = f"{self.query['fromImage']}:{self.query['tag']}"
        if name not in self.server.registry:
            raise Refusal(404, f"pull access denied for {name}, repository does not exist")
        self.server.add_image(name)
        self._progress({"status": "Pulling fs layer"}, {"status": "Download complete"})

    @_route("POST", "/build", "t q nocache rm forcerm pull")
    def build(self):
        assert self.headers["Content-Type"] == "application/tar"
        with tarfile.open(fileobj=io.BytesIO(self.body)) as context:
            self.server.builds.append({entry.name: context.extractfile(entry).read() for entry in context})
        if b"RUN false" in self.server.builds[-1]["Dockerfile"]:
            message = "The command '/bin/sh -c false' returned a non-zero code: 1"
            self._progress({"stream": "Step 1/2\n"}, {"errorDetail": {"code": 1, "message": message}})
        else:
            self.server.add_image(self.query["t"])
            self._progress(
                {"stream": "Step 1/2\n"}, {"aux": {"ID": self.server.images[self.query["t"]]["Id"]}}
            )

    @_route("GET", "/containers/json", "all limit size filters trunc_cmd")  # the last is the SDK's own
    def list_containers(self):
        filters = json.loads(self.query.get("filters", "{}"))
        reference.check_shape(filters, {"label": [str]})
        wanted = {tuple(label.split("=")) for label in filters.get("label", [])}
        found = [
            {"Id": container.id, "Labels": labels}
            for container in list(self.server.containers.values())
            if wanted <= (labels := container.config.get("Labels", {})).items()
            and (container.keeper or self.query["all"] == "1")
        ]
        self._reply(200, found)

    @_route("POST", "/containers/create", body=reference.CREATE_CONTAINER)
    def create_container(self):
        name = self.body["Image"]
        if not any(name in (tag, image["Id"]) for tag, image in self.server.images.items()):
            raise Refusal(404, f"No such image: {name}")
        container = Container(self.body)
        self.server.containers[container.id] = container
        self._reply(201, {"Id": container.id, "Warnings": self.server.warnings})

    @_route("POST", "/containers/([0-9a-f]+)/attach", "stream stdin stdout stderr")
    def attach(self, container_id):
        container = self._container(container_id)
        assert set(self.query.values()) == {"1"} and len(self.query) == 4
        assert container.config["OpenStdin"] and container.config["StdinOnce"], "its input would never end"
        with self._hijacked():
            self.connection.recv(1, socket.MSG_PEEK)  # the client speaks once the container has started
            if container.keeper:
                relay(container.keeper, self.connection)
                if container.config["HostConfig"]["AutoRemove"]:
                    self.server.remove(container)

    @_route("POST", "/containers/([0-9a-f]+)/start")
    def start(self, container_id):
        self._container(container_id).start()
        self._send(204)

    @_route("GET", "/containers/([0-9a-f]+)/top")
    def top(self, container_id):
        processes = self._container(container_id, running=True).processes()
        self._reply(200, {"Titles": ["PID"], "Processes": [[str(pid)] for pid in processes]})

    @_route("DELETE", "/containers/([0-9a-f]+)", "v link force")
    def remove(self, container_id):
        container = self._container(container_id)
        if container.keeper and self.query["force"] != "True":
            raise Refusal(409, "cannot remove a running container")
        self.server.remove(container)
        self._send(204)

    @_route("POST", "/containers/([0-9a-f]+)/exec", body=reference.CREATE_EXEC)
    def create_exec(self, container_id):
        self._container(container_id, running=True)
        assert not self.body["Tty"] and not self.body["Privileged"]
        assert self.body["AttachStdin"] and self.body["AttachStdout"] and self.body["AttachStderr"]
        exec_id = secrets.token_hex(32)
        status = {"ID": exec_id, "ContainerID": container_id, "Running": False, "ExitCode": None}
        self.server.execs[exec_id] = (self.body, status)
        self._reply(201, {"Id": exec_id})

    @_route("POST", "/exec/([0-9a-f]+)/start", body=reference.START_EXEC)
    def start_exec(self, exec_id):
        assert self.body == {"Detach": False, "Tty": False}
        request, status = self._exec(exec_id)
        container = self._container(status["ContainerID"], running=True)
        status["Running"] = True
        with self._hijacked():
            status.update(ExitCode=container.execute(request, self.connection), Running=False)

    @_route("GET", "/exec/([0-9a-f]+)/json")
    def inspect_exec(self, exec_id):
        self._reply(200, self._exec(exec_id)[1])

    def _container(self, container_id, *, running=False):
        if (container := self.server.containers.get(container_id)) is None:
            raise Refusal(404, f"No such container: {container_id}")
        if running and not container.keeper:
            raise Refusal(409, f"container {container_id} is not running")
        return container

    def _exec(self, exec_id):
        if exec_id not in self.server.execs:
            raise Refusal(404, f"No such exec instance: {exec_id}")
        return self.server.execs[exec_id]

    @contextlib.contextmanager
    def _hijacked(self):
        assert (self.headers["Connection"], self.headers["Upgrade"]) == ("Upgrade", "tcp")
        self.wfile.write(
            b"HTTP/1.1 101 UPGRADED\r\nContent-Type: application/vnd.docker.multiplexed-stream\r\n"
            b"Connection: Upgrade\r\nUpgrade: tcp\r\n\r\n"
        )
        self.close_connection = True
        try:
            yield
        finally:
            hang_up(self.connection)

    def _progress(self, *events):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in [*(json.dumps(event).encode() + b"\r\n" for event in events), b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _reply(self, status, value):
        self._send(status, "application/json", json.dumps(value).encode())

    def _send(self, status, content_type=None, body=b""):
        self.send_response(status)
        if content_type:
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format, *arguments):
        """Keep the tests' output clean."""
