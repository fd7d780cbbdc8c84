"""Every test here has DOCKER_HOST set for it, so none can reach an engine by default."""

import os
import sys
import tempfile

import pytest

from watchgym.simulators.docker.simulator import DockerWorkspace
from watchgym.simulators.limits import CallLimits

IMAGE = "python:3.12-slim"
FILES = {
    "notes.txt": "pear\napple\nfig\n",
    "data/orders.csv": "id,amount\n1,10\n2,32\n",
    ".cache/key.txt": "47\n",
    "checks/unit/test.txt": "strict\n",
    "run.sh": "#!/bin/bash\necho ran\n",
    "maths.py": "def double(x):\n    return 2 * x\n",
}


@pytest.fixture(autouse=True)
def no_engine(monkeypatch):
    pytest.importorskip("docker")
    with tempfile.TemporaryDirectory() as folder:  # shorter than `tmp_path`, as a socket's path must be
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/absent.sock")
        monkeypatch.setenv("DOCKER_CONFIG", folder)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def stand_in(no_engine, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the stand-in needs Linux")
    from docker_workspace.stand_in import StandIn

    server = StandIn(IMAGE)
    monkeypatch.setenv("DOCKER_HOST", server.url)
    monkeypatch.delenv("DOCKER_TLS_VERIFY", raising=False)
    monkeypatch.delenv("DOCKER_CERT_PATH", raising=False)
    yield server
    server.stop()
    assert server.mistakes == []


@pytest.fixture
def live(no_engine, monkeypatch):
    if not (host := os.environ.get("WATCHGYM_TEST_DOCKER_HOST")):
        pytest.skip("WATCHGYM_TEST_DOCKER_HOST names no live engine")
    monkeypatch.setenv("DOCKER_HOST", host)


@pytest.fixture(params=["stand_in", "live"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def two_users(engine):
    if engine and os.geteuid() != 0:
        pytest.skip("the stand-in can run commands as two users only for root")


@pytest.fixture
def make():
    """Make workspaces, which are closed afterwards."""
    made = []

    def make(files=FILES, *, seconds=60, output_chars=65_536, **options):
        options = {"image": IMAGE, "read_only": ["checks/unit"]} | options
        made.append(DockerWorkspace(files, limits=CallLimits(seconds, 256, output_chars), **options))
        return made[-1]

    yield make
    for workspace in made:
        workspace.close()


@pytest.fixture
def workspace(engine, make):
    workspace = make()
    workspace.reset(7, {})
    return workspace


@pytest.fixture
def bash(workspace):
    return lambda command: workspace.call("bash", {"command": command})
