import json

import pytest
from support import call, finish, reply

import watchgym

BLOCKS = [
    "return next((n for n in [1, 2] if n > 1), None)",
    "return next((n for n in [] if n > 1), 'none')",
    "return any(1 / n for n in [1, 0]), all(1 / n > 1 for n in [1, 0])",
    "each = (n * n for n in range(4))\nreturn next(each), list(each), list(each)",
    "seen = []\neach = (seen.append(n) for n in range(3))\nnext(each)\nreturn seen",
    "return 2 in (n for n in range(3)), dict.fromkeys(n for n in 'ab')",
    "return next(i for i, n in enumerate('abc') if n == 'b')",
    "return next((a, b) for a in range(3) for b in range(a) if a + b == 3)",
]


@pytest.mark.parametrize("trust", [lambda path: path, watchgym.trusted], ids=["sandboxed", "trusted"])
def test_generators_do_as_in_cpython(write, trust):
    tools = {f"t{index}": {"run": block} for index, block in enumerate(BLOCKS)}
    success = "next((c['name'] for c in calls), None) == 't0'"
    env = watchgym.make(trust(write(json.dumps({"prompt": "Go.", "success": success, "tools": tools}))))
    env.reset(seed=0)
    for name, tool in tools.items():
        scope = {}
        exec("def run():\n " + tool["run"].replace("\n", "\n "), scope)
        expected = scope["run"]()
        assert reply(env, call(name)) == (expected if isinstance(expected, str) else json.dumps(expected))
    assert finish(env)["success"]


def test_a_raise_beside_a_generator_is_no_fault(start):
    env = start("tools: {t: {run: 'raise ValueError(next(n for n in \"ab\"))'}}")
    assert reply(env, call("t")) == "Error: ValueError: a"
    assert finish(env)["faults"] == []
