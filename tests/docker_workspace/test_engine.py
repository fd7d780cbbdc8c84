import contextlib
import gc
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from docker_workspace.conftest import IMAGE
from docker_workspace.stand_in.server import Refusal
from watchgym.core.errors import ToolError, UsageError
from watchgym.simulators.docker.engine import EngineError, connect
from watchgym.simulators.docker.leftovers import clean, labels
from watchgym.simulators.docker.simulator import DockerWorkspace

TRUE = {"command": "true"}


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.02)
    return False


def test_nothing_before_reset_imports_the_sdk():
    code = (
        "import pickle, sys; from watchgym.simulators.docker.simulator import DockerWorkspace\n"
        "twin = pickle.loads(pickle.dumps(DockerWorkspace({'a': 'b'}, image='x').fork()))\n"
        "twin.tools(), twin.digest(), twin.facts()['files']['a'], twin.close()\n"
        "assert 'docker' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_engine_gives_one_line(make):
    for act in (lambda: make().reset(7, {}), clean):
        with pytest.raises(
            UsageError, match=r"^no Docker engine answers; start one, or set DOCKER_HOST to one$"
        ):
            act()


def test_no_sdk_gives_the_install_hint(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "docker", None)
    with pytest.raises(UsageError, match=r"\.\[docker\]"):
        make().reset(7, {})


@pytest.mark.parametrize("source", [{}, {"image": ""}, {"image": "a", "dockerfile": "FROM a"}])
def test_it_needs_exactly_one_source(source):
    with pytest.raises(UsageError, match="either an image or a dockerfile"):
        DockerWorkspace({}, **source)


def test_the_container_asked_for_is_locked_down(stand_in, make, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "hunter2")
    stand_in.add_image(IMAGE, Volumes={"/data/": {}})
    make().call("bash", TRUE)
    (container,) = stand_in.containers.values()
    host = container.config["HostConfig"]
    assert (host["NetworkMode"], host["CapDrop"], host["SecurityOpt"]) == (
        "none",
        ["ALL"],
        ["no-new-privileges"],
    )
    assert host["ReadonlyRootfs"] and host["PidsLimit"] and host["NanoCpus"]
    assert host["Memory"] == host["MemorySwap"] == 512 << 20
    assert host["Tmpfs"].keys() == {"/workspace", "/tmp", "/home/user", "/data"}
    assert all("size=" in options for options in host["Tmpfs"].values())
    assert {request["User"] for request, _ in stand_in.execs.values()} == {"1000:1000"}
    assert int(container.config["User"].partition(":")[0]) > 1000
    assert "hunter2" not in str([container.config, stand_in.execs])


def test_a_live_engine_enforces_it(live, make):
    workspace = make()
    command = "id -u; ls /sys/class/net; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; touch /etc/x"
    result = workspace.call("bash", {"command": command})
    assert result.startswith("1000\n") and "eth0" not in result
    assert "CapBnd:\t0000000000000000\nNoNewPrivs:\t1\n" in result
    assert workspace.facts()["refused"] == ["/etc/x"]


def test_a_limit_that_the_engine_drops_is_a_warning(stand_in, make):
    stand_in.warnings = ["Your kernel does not support memory limit capabilities"]
    with pytest.warns(UserWarning, match="memory limit"):
        make().reset(7, {})


def test_a_missing_image_is_pulled(stand_in, make):
    stand_in.registry.add("tools:1")
    make(image="tools:1").reset(7, {})
    with pytest.raises(UsageError, match="cannot pull the image 'tools:2': pull access denied"):
        make(image="tools:2").reset(7, {})


def test_workspaces_that_start_together_share_one_build_of_the_dockerfile_alone(stand_in, make):
    workspaces = [make(image=None, dockerfile=f"FROM {IMAGE}\n") for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda workspace: workspace.reset(7, {}), workspaces))
    assert stand_in.builds == [{"Dockerfile": f"FROM {IMAGE}\n".encode()}]
    assert len(stand_in.containers) == 8


def test_a_failed_build_gives_its_reason(engine, make):
    with pytest.raises(UsageError, match=r"cannot build the Dockerfile: .*false"):
        make(image=None, dockerfile=f"FROM {IMAGE}\nRUN false\n").reset(7, {})


def test_an_image_without_python_is_explained_and_leaves_nothing(stand_in, make):
    stand_in.failures["start"] = Refusal(400, 'exec: "python3": executable file not found in $PATH')
    with pytest.raises(UsageError, match="must have bash and python3"):
        make().reset(7, {})
    assert stand_in.containers == {}


@pytest.mark.parametrize("failures", [{"top": Refusal(500, "disk full")}, {"create_exec": None}])
def test_a_failing_engine_is_not_the_agents_failure(stand_in, make, failures):
    workspace = make()
    workspace.call("bash", TRUE)
    stand_in.failures = failures
    with pytest.raises(EngineError, match="the Docker engine"):
        workspace.call("bash", TRUE)
    stand_in.failures = {}
    workspace.reset(7, {})
    assert workspace.call("bash", TRUE) == ""


def test_a_grader_cannot_swallow_an_engine_failure(make):
    workspace = make()
    with pytest.raises(EngineError):
        workspace.facts()["run_python"]("maths.py")
    with pytest.raises(EngineError):
        workspace.digest()


@pytest.mark.parametrize(("failures", "error"), [({}, ToolError), ({"ping": None}, EngineError)])
def test_a_container_lost_in_a_call_undoes_it_if_the_engine_is_well(stand_in, make, failures, error):
    workspace = make()
    workspace.reset(7, {})
    (container,) = stand_in.containers.values()
    stand_in.failures = failures
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(workspace.call, "bash", {"command": "touch begun; sleep 600"})
        assert eventually((container.folder / "workspace/begun").exists)
        stand_in.remove(container)
        assert isinstance(call.exception(), error)
    assert workspace.facts()["writes"] == []


def test_a_container_lost_between_calls_is_rebuilt(stand_in, make):
    workspace = make()
    workspace.call("bash", {"command": "cd data"})
    assert len(clean(everything=True)) == 1
    assert workspace.call("bash", {"command": "ls"}) == "orders.csv\n"


def test_closing_or_dropping_a_workspace_removes_its_container(stand_in):
    closed, dropped = (DockerWorkspace({}, image=IMAGE) for _ in range(2))
    closed.reset(7, {}), dropped.reset(7, {})
    closed.facts()["run_python"]("absent.py")
    closed.close()
    del dropped
    gc.collect()
    assert stand_in.containers == {}


def test_a_container_goes_when_its_process_is_killed_and_not_when_a_child_ends(engine):
    code = (
        "import os, sys; from watchgym.simulators.docker.simulator import DockerWorkspace\n"
        f"workspace = DockerWorkspace({{}}, image={IMAGE!r}); workspace.reset(7, {{}})\n"
        "if os.fork() == 0: workspace.call('bash', {'command': 'true'}); sys.exit()\n"
        "print(os.wait()[1], flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as owner, connect() as client:

        def containers():
            return client.containers(all=True, filters={"label": f"watchgym.process={owner.pid}"})

        assert owner.stdout.readline() == b"0\n"
        assert eventually(lambda: len(containers()) == 1)
        owner.kill()
        assert eventually(lambda: not containers())


def test_only_our_orphans_are_removed(stand_in):
    with subprocess.Popen(["true"]) as ended:
        orphan = labels() | {"watchgym.process": str(ended.pid)}
    kinds = {
        "orphan": orphan,
        "alive": labels() | {"watchgym.process": str(os.getpid())},
        "elsewhere": orphan | {"watchgym.machine": "another"},
        "foreign": {"watchgym.process": str(ended.pid)},
    }
    with contextlib.closing(connect()) as client:
        ids = {
            kind: client.create_container_from_config({"Image": IMAGE, "Labels": marks})["Id"]
            for kind, marks in kinds.items()
        }
    assert clean() == [ids["orphan"]]
    assert clean(everything=True) == [ids["alive"], ids["elsewhere"]]
    assert list(stand_in.containers) == [ids["foreign"]]
