import asyncio
import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

RUNAWAYS = [
    "x='eval $x'; eval $x",
    "f() { f | f & }; f",
    "echo 'bash s' > s; bash s; source s",
    "echo {1..1000}{1..1000}{1..1000}",
    "x=a; while :; do x=$x$x; done",
    "seq 100000 > n; while :; do cat n; done",
    "echo a | sed ':a;s/a/aa/g;ba'",
    "awk 'BEGIN { while (1) a[i++] = sprintf(\"%9999s\", i) }'",
    "jq -n '[repeat(1)]'; jq -n 'last(repeat(1))'",
    "cat; read x; python; sleep 999 & wait",
    "sleep infinity",
    "kill -9 $$",
    "echo a\0b > 'c\0d'; touch 'e\0'; python -c '\0'",
    "echo " + "$(" * 5000,
    "shuf -i 1-999999999999; shuf -r -e a; date -d @1e99; touch -d 9999999years a; mktemp; date -d @nan",
    "mkdir d; ln -s .. d/a; ln -s .. d/b; find -L .; "
    "python -c 'import os; list(os.walk(\".\", followlinks=True))'",
    "while mkdir d; do cd d; done; rm -r /workspace/d",
    "python -c 'while True: print(\"x\" * 999)'",
    "python -c 'def f(): f()\nf()'",
    "python -c '" + "(" * 50_000 + "'",
    "python -c 'while True:\n  try: open(\"absent\")\n  except BaseException: pass'",
    'python -c \'while True: open("a", "a").write("x" * 999999)\'',
]


def test_runaway_commands_leave_the_host_alive_and_small(in_new_process):
    code = """
        import json, sys
        for command in json.load(sys.stdin):
            workspace = Workspace({"a": "1"}, limits=CallLimits(seconds=0.3))
            before = workspace.contents_hash()
            try:
                assert len(bash(workspace, command).encode()) < 300_000, command
            except ToolError:
                assert workspace.contents_hash() == before, command
            assert bash(Workspace({}), "echo alive") == "alive\\n"
        with open("/proc/self/status") as status:
            print(next(line.split()[1] for line in status if line.startswith("VmHWM")))
    """
    assert int(in_new_process(code, json.dumps(RUNAWAYS))) < 400_000


def test_the_memory_limit_stops_a_command(in_new_process):
    assert "memory limit" in in_new_process("""
        workspace = Workspace({"a": "a\\n" * 4_000_000}, limits=CallLimits(memory_mb=8, seconds=30))
        try:
            bash(workspace, "tac a | wc -l")
        except ToolError as error:
            print(error)
    """)


def test_a_forked_child_works_beside_its_parent(in_new_process):
    in_new_process("""
        import os, sys, warnings
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # since Python 3.12
        workspace = Workspace({"d/a": "1", "s.py": "open('d/a').read()"})
        workspace.edit({"deep.py": "x = []\\nfor _ in range(50_000): x = [x]\\nx"})
        workspace.edit({"object.py": "class A: pass\\nA()"})
        command = "sort d/a; python -c 'import glob, os; print(glob.glob(\\"*/a\\"), list(os.walk(\\"d\\")))'"
        expected = bash(workspace, command)
        assert "Error" not in expected
        child = os.fork()
        for _ in range(10):
            assert bash(workspace, command) == expected
        assert workspace.facts()["run_python"]("s.py")["value"] == "1"
        assert all(workspace.facts()["run_python"](name)["error"] for name in ("deep.py", "object.py"))
        if child:
            sys.exit(os.waitpid(child, 0)[1] != 0)
        sys.stderr.flush()
        os._exit(0)
    """)


def test_a_thousand_workspaces_fit_in_few_descriptors(in_new_process):
    in_new_process("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        workspaces = [Workspace({"a": str(i)}) for i in range(1000)]
        assert [bash(workspace, "cat a") for workspace in workspaces] == [str(i) for i in range(1000)]
    """)


def test_workers_end_with_a_parent_that_is_killed(in_new_process):
    pid = in_new_process("""
        import os, psutil
        bash(Workspace({}), "true")
        print(psutil.Process().children()[0].pid, flush=True)
        os._exit(0)
    """)
    with contextlib.suppress(psutil.NoSuchProcess):
        worker = psutil.Process(int(pid))
        deadline = time.monotonic() + 30
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_threads_and_event_loops(workspace):
    def episode(number):
        twin = workspace.fork()
        twin.call("bash", {"command": f"x={number}; echo $x > n"})
        return twin.call(
            "bash", {"command": 'echo $x; sort n; python -c \'print(open("n").read(), end="")\''}
        )

    async def inside_a_loop():
        return episode(1)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(episode, range(40))) == [f"{number}\n" * 3 for number in range(40)]
    assert asyncio.run(inside_a_loop()) == "1\n" * 3
