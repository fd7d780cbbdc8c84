import gc
import tracemalloc

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from watchgym.core.errors import ToolError
from watchgym.simulators.docker.output import Output
from watchgym.simulators.limits import cut_output


def test_a_result_is_stdout_then_stderr_then_the_exit_code(bash):
    assert bash("echo bad >&2; printf good; exit 3") == "good\nbad\n[exit code 3]"
    assert bash("./run.sh") == "ran\n"
    assert bash("nonesuch") == "bash: line 1: nonesuch: command not found\n[exit code 127]"


def test_the_directory_and_exported_variables_carry_over(bash):
    bash("set -euC; cd data; export FRUIT='a \"fig\"'; greet() { echo hello; }; false")
    assert bash('ls; echo "$FRUIT"; greet') == 'orders.csv\na "fig"\nhello\n'


def test_input_is_empty_and_a_long_command_runs(bash):
    assert bash("cat; read line; echo done # " + "x" * 140_000) == "done\n"


def test_bytes_that_are_not_utf8_are_replaced(bash):
    assert bash(r"printf 'a\xff\xc3\xa9\xc3'") == "a\ufffdé\ufffd"


def test_bad_calls_are_declined_without_an_engine(make):
    with pytest.raises(ToolError, match="NUL"):
        make().call("bash", {"command": "echo \0"})
    with pytest.raises(ToolError, match="unknown tool"):
        make().call("sh", {"command": "ls"})


@pytest.mark.parametrize(
    "hang", ["trap '' TERM; sleep 600 & while :; do sleep 1; done", "exec >&- 2>&-; sleep 600"]
)
def test_a_hung_command_is_stopped_once_and_keeps_its_output(engine, make, hang):
    workspace = make(seconds=1.5)
    result = workspace.call("bash", {"command": f'echo once >> "$HOME/runs"; echo so far | tee part; {hang}'})
    assert result == "so far\n[stopped after 1.5 seconds]"
    assert workspace.facts()["files"]["part"] == "so far\n"
    twin = workspace.fork()
    assert twin.call("bash", {"command": 'cat part; ls "$HOME"'}) == "so far\n"
    twin.close()
    assert workspace.call("bash", {"command": 'cat "$HOME/runs"'}) == "once\n"


def test_background_processes_end_with_the_call(bash):
    child = int(bash("(trap '' TERM; exec sleep 600) & echo $!"))
    assert bash(f"grep -s '^State:.*[RS] (' /proc/{child}/status; true") == ""


def test_a_gigabyte_of_output_is_cut_in_bounded_memory(bash):
    tracemalloc.start()
    result = bash("echo first; head -c 1000000000 /dev/zero; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.startswith("first\n") and result.endswith("last\n") and len(result) <= 65_536
    assert "[output cut: 999934539 characters left out]" in result
    assert peak < 20_000_000


@settings(deadline=None, max_examples=60)
@given(st.lists(st.binary(max_size=120), max_size=4), st.text(max_size=200))
def test_output_is_cut_as_in_the_embedded_workspace(pieces, errors):
    stdout, stderr = Output(100), Output(100)
    for piece in pieces:
        stdout.write(piece)
    stdout.write(b"", final=True)
    stderr.write(errors.encode())
    stdout.add_section(stderr)
    whole = b"".join(pieces).decode(errors="replace")
    whole += "\n" if whole and errors and not whole.endswith("\n") else ""
    assert stdout.text() == cut_output(whole + errors, 100)


def test_descriptors_stay_flat(workspace, bash):
    bash("true")
    gc.disable()
    try:
        before = psutil.Process().num_fds()
        for _ in range(10):
            bash("true")
        workspace.reset(7, {})
        after = psutil.Process().num_fds()
    finally:
        gc.enable()
    assert after - before < 10  # the stand-in shares this process, and closes its own a moment later
