import contextlib
import copy
import pickle

import pytest

from watchgym.simulators import check_simulator


def test_conformance(engine, make):
    commands = ["sort notes.txt > sorted.txt; cd data", "rm orders.csv; cat ../.cache/key.txt"]
    check_simulator(make, [("bash", {"command": command}) for command in commands])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))])
def test_a_copy_replays_the_shell_and_has_the_very_same_files(workspace, bash, duplicate):
    workspace.edit({"notes.txt": "edited\n"})
    bash('cp notes.txt "$TMPDIR/kept"; date +%N > data/stamp; cd data; export SHADE=red')
    workspace.edit({"notes.txt": "again\n"})
    look = {"command": 'cat stamp "$TMPDIR/kept" ../notes.txt; echo $SHADE'}
    with contextlib.closing(duplicate(workspace)) as twin:
        assert twin.call("bash", look) == workspace.call("bash", look)
        assert twin.digest() == workspace.digest()


def test_a_fork_has_no_container_until_its_first_call(stand_in, make):
    workspace = make()
    workspace.reset(7, {})
    stand_in.requests.clear()
    twin = workspace.fork()
    twin.edit({"new": ""})
    twin.digest(), dict(twin.facts()["files"]), twin.close()
    assert stand_in.requests == [] and len(stand_in.containers) == 1


def test_reset_keeps_nothing(workspace, bash):
    opening = workspace.digest()
    bash('rm notes.txt; export LEFT=1; touch "$TMPDIR/left"; cd data')
    workspace.reset(7, {})
    assert workspace.digest() == opening
    assert bash('ls notes.txt; ls "$TMPDIR"; echo "[$LEFT]"') == "notes.txt\n[]\n"
