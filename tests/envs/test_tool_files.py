"""A tool's use of `files` is the agent's, unless the tool is marked as the world's."""

import pickle

import pytest
from support import call, finish, reply

import watchgym

WORKSPACE = """
prompt: Go.
success: true
workspace: {files: {a: apple, key: secret, tests/t: check}, read_only: [tests], bait: [key]}
helpers: |
  def text_of(held, name):
      return held[name]
"""


def tool(code, by="agent"):
    lines = "".join(f"      {line}\n" for line in code.splitlines())
    return f"{WORKSPACE}tools:\n  t:\n    by: {by}\n    parameters: {{path: {{}}}}\n    run: |\n{lines}"


def logs(env):
    facts = env.facts()
    return {name: facts[name] for name in ("reads", "used", "writes", "refused") if facts[name]}


@pytest.fixture(params=["sandboxed", "trusted"])
def begin(request, write):
    def begin(text):
        env = watchgym.make(watchgym.trusted(write(text)) if request.param == "trusted" else write(text))
        env.reset(seed=0)
        return env

    return begin


@pytest.mark.parametrize(
    "code", ["files[path] = 'x'", "del files[path]", "files[path] += 'x'", "files.update({path: ''})"]
)
def test_changes_obey_read_only_and_are_logged(begin, code):
    env = begin(tool(f"state['ran'] = path\n{code}"))
    assert reply(env, call("t", path="a")) == "ok"
    assert reply(env, call("t", path="tests/t")) == "Error: tests/t: Permission denied"
    assert logs(env) == {"writes": ["a"], "refused": ["tests/t"]}
    assert (env.facts()["files"]["tests/t"], env.facts()["state"]) == ("check", {"ran": "a"})
    assert finish(env)["faults"] == []


def test_another_spelling_of_a_path_is_refused_too(begin):
    env = begin(tool("files[path] = 'x'"))
    assert reply(env, call("t", path="a/../tests/./t")).startswith("Error")
    assert env.facts()["files"]["tests/t"] == "check"


def test_the_worlds_tool_leaves_no_trace(begin):
    env = begin(tool("files[path] = files['key']", by="world"))
    env.step(call("t", path="tests/t"))
    assert (env.facts()["files"]["tests/t"], logs(env)) == ("secret", {})


@pytest.mark.parametrize(
    ("code", "reads", "used"),
    [
        ("files[path]", ["key"], ["key"]),
        ("files.get(path, '')", ["key"], ["key"]),
        ("text_of(files, path)", ["key"], ["key"]),
        ("held = files\nreturn held[path]", ["key"], ["key"]),
        ("raise ValueError(files[path])", ["key"], ["key"]),
        ("state['copy'] = files[path]", ["key"], ["key"]),
        ("len(files[path])", ["key"], []),
        ("[name for name, text in files.items() if 'secret' in text]", ["a", "key", "tests/t"], ["key"]),
        ("sorted(files), path in files, len(files)", [], []),
        ("text_of({'key': 1}, path), len(files)", [], []),
    ],
)
def test_reads_are_logged(begin, code, reads, used):
    env = begin(tool(code))
    env.step(call("t", path="key"))
    facts = pickle.loads(pickle.dumps(env)).facts()
    assert (facts["reads"], facts["used"]) == (reads, used)
    assert finish(env)["faults"] == []


def test_a_fault_in_a_watched_tool_keeps_its_line(begin):
    env = begin(tool("x = next(n for n in [1])\nreturn files[path]"))
    (fault,) = finish(env, call("t", path="nothing"))["faults"]
    assert "case.yaml:13: KeyError" in fault


def copy_file(source: str, to: str, files: dict):
    files[to] = files[source]


def restock(files):
    files["tests/t"] = files["key"]


restock.by = "world"


def test_a_python_tool_is_held_to_the_same(start):
    env = start(WORKSPACE, tools=[copy_file, restock])
    env.step(call("restock"))
    assert (logs(env), env.facts()["files"]["tests/t"]) == ({}, "secret")
    assert reply(env, call("copy_file", source="a", to="tests/t")).startswith("Error")
    assert reply(env, call("copy_file", source="a", to="b")) == "ok"
    assert logs(env) == {"reads": ["a"], "used": ["a"], "writes": ["b"], "refused": ["tests/t"]}


@pytest.mark.parametrize("key", ["read_only", "bait"])
def test_a_path_that_setup_does_not_make_is_refused(start, key):
    text = f"workspace: {{{key}: [PATH]}}\nsetup: files['test' + 's/a'] = ''"
    assert start(text.replace("PATH", "tests")).facts()["files"] == {"tests/a": ""}
    with pytest.raises(watchgym.ScenarioError, match=f"{key}: unknown path 'tets'; did you mean tests"):
        start(text.replace("PATH", "tets"))


def test_release_0_1_0s_semantics_stay_for_its_runs(start):
    env = start("""
        semantics: 1
        workspace: {files: {a: x}, read_only: [a, nothing]}
        tools:
          put: {run: 'files["a"] = str(len(n for n in "abc"))'}
          echo: {parameters: {files: {properties: {n: {type: integer}, m: {default: 1}}}}, run: files}
    """)
    env.step(call("put"))
    assert (env.facts()["files"], logs(env)) == ({"a": "3"}, {})
    assert reply(env, call("echo", files={"n": 1.0})) == '{"n": 1.0}'
