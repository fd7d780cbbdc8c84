import concurrent.futures
import os
import tracemalloc

import psutil
import pytest

from watchgym.core.errors import ToolError
from watchgym.simulators.limits import cut_output


def test_a_result_is_stdout_then_stderr_then_the_exit_code(bash):
    assert bash("echo bad >&2; printf good; exit 3") == "good\nbad\n[exit code 3]"
    assert bash("nonesuch") == "bash: line 1: nonesuch: command not found\n[exit code 127]"
    assert bash("echo $# $0; kill -9 $$") == "0 bash\n[exit code 137]"
    assert (
        bash("yes | head -1; echo a > /dev/stdout; cat <(echo b) <<< c; tee /dev/null < /dev/stdin")
        == "y\na\nb\n"
    )


@pytest.mark.parametrize("ending", ["", "; exit 4", "; false", "; trap 'echo bye' EXIT"])
def test_the_shell_carries_over(bash, ending):
    bash(
        "set -euC; cd data; export FRUIT='a \"fig\"'; plain=$'1\\n\\xff'; list=(a 'b c'); umask 077; "
        f"greet() {{ echo hello; }}; alias hi=greet{ending}"
    )
    command = 'ls *.csv; printenv FRUIT; echo ${#plain} "${list[1]}"; hi; umask; cd -'
    assert bash(command) == 'orders.csv\na "fig"\n3 b c\nhello\n0077\n/workspace\n'


def test_the_wrapper_does_not_show(bash):
    assert bash("set -x; echo a") == "a\n++ echo a\n"
    assert bash("trap 'echo bye' EXIT; echo a") == "a\nbye\n"
    assert bash("echo b") == "b\n"


def test_input_is_empty_and_a_long_command_runs(bash):
    assert bash("cat; read line; echo done # " + "x" * 140_000) == "done\n"


def test_bytes_that_are_not_utf8_are_replaced(bash):
    assert bash(r"printf 'a\xff\xc3\xa9\xc3'") == "a\ufffdé\ufffd"


def test_bad_calls_are_declined(workspace):
    with pytest.raises(ToolError, match="NUL"):
        workspace.call("bash", {"command": "echo \0"})
    with pytest.raises(ToolError, match="unknown tool"):
        workspace.call("sh", {"command": "ls"})


def test_python_is_whole(bash):
    source = (
        "import asyncio, enum, multiprocessing, pty, socket, sqlite3, subprocess, threading\n"
        "server = socket.create_server(('127.0.0.1', 8000))\n"
        "socket.create_connection(('localhost', 8000)).send(b'x')\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool:\n"
        "    print(pool.map(abs, [-1, -2]), server.accept()[0].recv(1))\n"
        "pty.openpty(); sqlite3.connect('a.db').execute('create table t (x)')\n"
    )
    for _ in range(2):
        assert bash(f"rm -f a.db; python3 - <<'END'\n{source}END") == "[1, 2] b'x'\n"


def test_a_gigabyte_of_output_is_cut_in_bounded_memory(bash):
    tracemalloc.start()
    result = bash("echo first; head -c 1000000000 /dev/zero; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.startswith("first\n") and result.endswith("last\n") and len(result) <= 65_536
    assert "[output cut: 999934539 characters left out]" in result
    assert peak < 20_000_000


@pytest.mark.parametrize(
    ("out", "err"), [(0, 0), (20, 20), (90, 0), (0, 900), (900, 3), (900, 900), (130, 130)]
)
def test_output_is_cut_as_in_the_embedded_workspace(make, out, err):
    result = make(output_chars=256).call("bash", {"command": f"seq -f é%g {out}; seq {err} >&2"})
    whole = "".join(f"é{n + 1}\n" for n in range(out)) + "".join(f"{n + 1}\n" for n in range(err))
    assert result == cut_output(whole, 256)


def test_descriptors_stay_flat(bash):
    bash("true")
    before = psutil.Process().num_fds()
    for _ in range(20):
        bash("head -c1 /dev/urandom")
    assert psutil.Process().num_fds() <= before


@pytest.mark.exhaustive
def test_the_supervisor_leaks_no_descriptor(bash):
    start_times = {bash("head -c0 /dev/urandom; cut -d' ' -f22 /proc/1/stat") for _ in range(1100)}
    assert len(start_times) == 1


def test_threads_do_not_mix_their_workspaces(make):
    def count(name):
        workspace = make({"name": f"{name}\n"})
        return [workspace.call("bash", {"command": "cat name >> log; cat log"}) for _ in range(5)][-1]

    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        assert list(threads.map(count, range(12))) == [f"{name}\n" * 5 for name in range(12)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_its_own_sandbox(bash):
    bash("echo parent > who")
    if (child := os.fork()) == 0:
        try:
            os._exit(bash("echo child >> who; cat who") != "parent\nchild\n")
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert bash("cat who") == "parent\n"
