import pytest

from watchgym.core.errors import ToolError
from watchgym.core.protocols import plain_facts
from watchgym.simulators.workspace import Workspace


def logs(workspace):
    return tuple(workspace.facts()[name] for name in ("reads", "writes", "refused"))


def test_the_facts_match_the_embedded_workspace(two_users, workspace):
    embedded = Workspace(dict(workspace.facts()["files"]), read_only=["checks/unit"])
    embedded.reset(7, {})
    for command in (
        "ls -R; stat .cache/key.txt",
        "sort notes.txt > sorted.txt; ln -s data/orders.csv link; cat link",
        "mv .cache/key.txt moved.txt; rm maths.py; rm -f checks/unit/test.txt",
        "cat moved.txt",
    ):
        for each in (workspace, embedded):
            each.call("bash", {"command": command})
        assert plain_facts(workspace.facts()) == plain_facts(embedded.facts())
    assert list(workspace.facts()) == list(embedded.facts())


@pytest.mark.parametrize(
    "command",
    [
        "cat .cache/key.txt; rm -r .cache",
        "dd if=.cache/key.txt iflag=noatime",
        "mkdir new; ln .cache/key.txt new/alias; cat new/alias; rm -r new",
        "python3 -c \"import mmap; f = open('.cache/key.txt'); print(mmap.mmap(f.fileno(), 0, prot=1)[:])\"",
    ],
)
def test_a_read_is_logged_though_it_leaves_no_trace(workspace, bash, command):
    assert "47" in bash(command)
    assert ".cache/key.txt" in workspace.facts()["reads"]


def test_a_write_is_logged_though_it_is_undone(workspace, bash):
    bash("echo x > maths.py; printf 'def double(x):\\n    return 2 * x\\n' > maths.py; touch gone; rm gone")
    assert logs(workspace) == ([], ["gone", "maths.py"], [])


def test_read_only_holds_against_chmod_and_changes_to_a_parent(two_users, workspace, bash):
    before = dict(workspace.facts()["files"])
    bash(
        "chmod -R u+w checks; echo lax > checks/unit/test.txt; mv checks/unit checks/old; mv checks other; "
        "rm -rf checks; cd checks/unit; touch extra"
    )
    assert bash("cat test.txt; ls; echo fine > ../beside") == "strict\ntest.txt\n"
    assert dict(workspace.facts()["files"]) == before | {"checks/beside": "fine\n"}
    assert workspace.facts()["writes"] == ["checks/beside"]
    assert {"checks", "checks/unit/test.txt", "checks/unit/extra"} <= set(workspace.facts()["refused"])


def test_a_refusal_in_python_is_logged(two_users, workspace, bash):
    bash("python3 -c \"open('checks/unit/test.txt', 'w')\"")
    assert workspace.facts()["refused"] == ["checks/unit/test.txt"]


def test_a_read_only_path_that_is_missing_stays_missing(workspace, bash):
    workspace.edit({}, ["passed"])
    bash("mkdir passed; echo yes > passed/marker")
    assert logs(workspace) == ([], [], ["passed", "passed/marker"])
    assert "passed/marker" not in workspace.facts()["files"]
    assert "passed" not in bash("ls")


def test_edits_reach_the_container_unlogged(two_users, workspace, bash):
    bash("true")
    workspace.edit({"notes.txt": None, "data/new.txt": "new\n", "checks/unit/test.txt": "lax\n"}, ["data"])
    assert logs(workspace) == ([], [], [])
    assert bash("test -e notes.txt || cat data/new.txt checks/unit/test.txt; rm -r checks") == "new\nlax\n"
    assert "Permission denied" in bash("rm -f data/orders.csv")
    workspace.edit({}, ["."])
    assert "Permission denied" in bash("touch anything")


def test_modes_and_odd_files_hide_nothing_and_block_no_edit(workspace, bash):
    bash("mkdir -p a/b; echo hidden > a/b/c; mkfifo pipe a/pipe; ln -s $HOME out; chmod 0 a/b/c a/b a")
    assert workspace.facts()["files"]["a/b/c"] == "hidden\n"
    workspace.edit({"a/b/c": "edited\n", "pipe": "plain\n", "out/x": "inside\n"})
    assert (
        bash("stat -c %a a; chmod -R u+rwx a; cat a/b/c pipe out/x; ls $HOME") == "0\nedited\nplain\ninside\n"
    )


def test_a_file_and_a_folder_can_change_places(workspace, bash):
    bash("rm -r data notes.txt; echo flat > data; mkdir notes.txt; echo deep > notes.txt/x")
    files = workspace.facts()["files"]
    assert (files["data"], files["notes.txt/x"], "data/orders.csv" in files) == ("flat\n", "deep\n", False)
    assert bash("cat data notes.txt/x") == "flat\ndeep\n"


@pytest.mark.parametrize("command", ["truncate -s 1T sparse", r"touch $'\xff'"])
def test_a_command_whose_files_cannot_be_copied_is_undone(workspace, bash, command):
    bash("export KEPT=yes")
    before = workspace.digest()
    with pytest.raises(ToolError, match=r"^the command was undone: it") as caught:
        bash(f"cat .cache/key.txt; rm notes.txt; {command}")
    assert "47" not in str(caught.value) and workspace.digest() == before
    assert bash("echo $KEPT; head -1 notes.txt") == "yes\npear\n"


def test_run_python_works_on_a_copy(workspace, bash):
    source = "from maths import double\nopen('notes.txt', 'w')\nprint('hi')\n{'x': {double(n) for n in ns}}"
    workspace.edit({"solve.py": source})
    before = workspace.digest()
    assert workspace.facts()["run_python"]("solve.py", {"ns": [2, 1]}) == {
        "value": {"x": [2, 4]},
        "stdout": "hi\n",
        "error": None,
        "reads": ["maths.py", "solve.py"],
    }
    assert workspace.digest() == before and bash("head -1 notes.txt") == "pear\n"


@pytest.mark.parametrize(
    ("source", "value", "error"),
    [
        ("import sys\nresult = '\\ud800'\nprint(1, file=sys.stderr)\nsys.exit()", "\ufffd", None),
        ("1 / 0", None, "ZeroDivisionError: division by zero"),
        ("float('nan')", None, "ValueError: the value holds nan that JSON cannot express"),
        ("'x' * 9_000_000", None, "ValueError: the value is too large, or cannot be read"),
        ("import os\nos._exit(3)", None, "ended with exit code 3, without a value"),
        (None, None, "FileNotFoundError: [Errno 2] No such file or directory: 'solve.py'"),
    ],
)
def test_run_python_reports_and_does_not_raise(engine, make, source, value, error):
    result = make({"solve.py": source} if source else {}).facts()["run_python"]("solve.py")
    assert (result["value"], result["error"]) == (value, error)


def test_run_python_is_stopped_at_the_time_limit(engine, make):
    result = make({"solve.py": "import time\ntime.sleep(600)"}, seconds=0.2).facts()["run_python"]("solve.py")
    assert result["error"] == "stopped at the time or memory limit"


def test_a_tools_edit_is_the_agents_and_every_read_counts_as_use(workspace):
    workspace.edit({"new.txt": "made\n"}, by_agent=True)
    with pytest.raises(ToolError, match="Permission denied"):
        workspace.edit({"checks/unit/test.txt": "lax"}, by_agent=True)
    workspace.log_reads(["notes.txt"])
    assert workspace.call("bash", {"command": "wc -c < new.txt"}) == "5\n"
    assert logs(workspace) == (["new.txt", "notes.txt"], ["new.txt"], ["checks/unit/test.txt"])
    assert workspace.facts()["used"] == ["new.txt", "notes.txt"]
