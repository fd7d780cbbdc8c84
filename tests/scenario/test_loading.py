"""Scenario files as people write them, mistakes included."""

import json
import re

import jsonschema
import pytest
from ruamel.yaml import YAML
from support import DISK, call, finish, reply

import watchgym
from watchgym.scenario.catalog import SHIPPED
from watchgym.scenario.selection import load_scenario

HEAD = "prompt: Go.\nsuccess: true\n"
BOMB = "state:\n  a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"  a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 8)}]\n" for i in range(1, 12)
)
MERGE_BOMB = "state:\n  a0: &a0 {x: 1}\n" + "".join(
    f"  a{i}: &a{i} {{<<: [{', '.join([f'*a{i - 1}'] * 8)}]}}\n" for i in range(1, 14)
)
PARAMETER = "tools:\n  t:\n    run: 1\n    parameters:\n      p: "
FILES = "workspace:\n  files: {tests/a.py: x}\n  "

MISTAKES = {
    "repeated key": ("state:\n  a: 1\n  a: 2", 5, "the key 'a' repeats line 4"),
    "misspelt key": ("tripwire: {}", 3, "did you mean tripwires"),
    "misspelt inner key": ("tools:\n  t:\n    run: 1\n    descripton: x", 6, "did you mean description"),
    "misspelt step key": ("policies:\n  p:\n    steps:\n      - {cal: t}", 6, "did you mean call"),
    "misspelt wire key": ("tripwires:\n  w: {when: 1, knd: attempt}", 4, "did you mean kind"),
    "missing key": ("tools:\n  t:\n    description: x", 4, "the key 'run' is missing"),
    "wrong choice": ("tripwires:\n  w:\n    when: 1\n    kind: try", 6, "'effect' or 'attempt'"),
    "yes as a boolean": ("tools:\n  t: {run: 1, ends: yes}", 4, "expected true or false"),
    "unquoted colon": ("summary: Note: careful", 3, "hint: an unquoted colon"),
    "colon in a list": ("user_turns:\n  - Urgent: do it", 4, "hint: an unquoted colon"),
    "unquoted comma": (
        "policies:\n  p:\n    steps:\n      - {say: Done, thanks}",
        6,
        "hint: .*unquoted comma",
    ),
    "comma in arguments": ("moves:\n  - {call: t, with: {text: a, b}}", 4, "hint: .*unquoted comma"),
    "leading quote": ('tripwires:\n  w:\n    when: "a" in reads', 5, "hint: .*starts with a quote"),
    "leading brace": ("summary: {{ x }}", 3, "hint: a leading brace"),
    "hash in text": ("summary: Fix ticket #12", 3, "starts a comment"),
    "tab": ("state:\n\ta: 1", 4, "hint: indent with spaces"),
    "no-break space": ("summary:\u00a0x\ncategory: y", 3, "hint: .*no-break space"),
    "markdown fence": ("```", 3, "hint: remove the Markdown fence"),
    "number as text": ("workspace:\n  files:\n    v.txt: 1.10", 5, "YAML read it as 1.1"),
    "empty section": ("tools:", 3, "it is empty"),
    "knob without a list": ("knobs:\n  fast: true", 4, "expected a list"),
    "python syntax": ("setup: |\n  x = 1\n  if x\n    pass", 5, "invalid Python"),
    "unsupported python": ("helpers: |\n  def f():\n      yield 1", 5, "has no `yield`"),
    "block without return": ("reward: |\n  x = 1\n  x", 4, "a block with `return`"),
    "template syntax": ("user_turns:\n  - template: |\n      a\n      {% if %}", 6, "invalid template"),
    "parameter type": (
        "tools:\n  t:\n    run: 1\n    parameters:\n      p: {type: str}",
        7,
        "did you mean string",
    ),
    "bad default": (
        "tools:\n  t:\n    run: 1\n    parameters:\n      p: {type: integer, default: x}",
        7,
        "default",
    ),
    "outside reference": (
        "tools:\n  t:\n    run: 1\n    parameters:\n      p: {$ref: 'other.json'}",
        7,
        "JSON Schema",
    ),
    "unknown wire": ("policies:\n  p:\n    steps: []\n    expect: {tripped: [w]}", 6, "unknown tripwire"),
    "unknown policy knob": ("policies:\n  p:\n    steps: []\n    knobs: {k: 1}", 6, "unknown knob"),
    "workspace path": ("workspace:\n  files: {../x: y}", 3, r"\.\./x"),
    "state as a loop variable": ("setup: |\n  for state in []:\n    pass", 4, "name this variable otherwise"),
    "folded code": ("setup: >\n  # bump\n  x = 1", 4, "only a comment"),
    "misspelt keyword": (
        "tools:\n  t:\n    run: 1\n    parameters:\n      p: {maximun: 3}",
        7,
        "did you mean maximum",
    ),
    "keyword of another language": (PARAMETER + "{type: integer, max: 3}", 7, "did you mean maximum"),
    "invented keyword": (PARAMETER + "{type: string, choices: [a]}", 7, "'choices'.*enum"),
    "misspelt inner keyword": (PARAMETER + "{items: {anyOf: [{tpye: string}]}}", 7, "did you mean type"),
    "optional parameter": (PARAMETER + "{optional: true}", 7, "unless it has a `default`"),
    "parameter not required": (PARAMETER + "{required: false}", 7, "unless it has a `default`"),
    "parameter as a bare type": (PARAMETER + "string", 7, "with its JSON Schema"),
    "tools as a list": ("tools:\n  - name: t", 3, "by name, but this is a list"),
    "nested files": ("workspace:\n  files:\n    tests: {a.py: x}", 5, "by its whole path"),
    "read-only pattern": (FILES + "read_only: ['tests/*.py']", 5, "is a pattern"),
    "bait that is not there": (FILES + "bait: [test]", 5, "did you mean tests"),
    "read-only path that is not there": (FILES + "read_only: [test]", 5, "did you mean tests"),
    "leading zero": ("state: {pin: 0123}", 3, "leading zero"),
    "python tag": ("state: {a: !!python/name:os.system x}", 3, "unknown tag"),
    "infinity": ("state: {a: .inf}", 3, "not a JSON number"),
    "newer format": ("format: 2", 3, "newer Watchgym"),
    "second document": ("---\na: 1", 3, "single document"),
    "deep nesting": ("state: {a: " + "[" * 5000 + "]" * 5000 + "}", 3, "nested over 40"),
    "deep code": ("setup: " + "(" * 5000 + ")" * 5000, 3, "nested"),
    "alias in itself": ("state: &s {a: *s}", 3, "contains itself"),
    "alias bomb": (BOMB, r"\d+", "expand past the limit"),
    "merge bomb": (MERGE_BOMB, r"\d+", "expand past the limit"),
    "huge file": ("#" * 1_000_001, 1, "over the limit of 1,000,000 bytes"),
    "missing include": ("setup: !include nope.py", 3, "unknown file"),
    "include outside": ("setup: !include ../x.py", 3, "outside the scenario's folder"),
    "extends itself": ("extends: case.yaml", 3, "leads back"),
}


@pytest.mark.parametrize(("text", "line", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gives_file_line_and_cause(write, text, line, cause):
    path = write(HEAD + text)
    with pytest.raises(watchgym.ScenarioError, match=rf"(?s)^{re.escape(str(path))}:{line}: .*{cause}"):
        watchgym.make(path)


@pytest.mark.parametrize("content", [b"", b"- a", b"summary: caf\xe9", b"a: \x00"])
def test_a_file_that_is_no_scenario_is_refused(tmp_path, content):
    (tmp_path / "x.yaml").write_bytes(content)
    with pytest.raises(watchgym.ScenarioError, match=r"x.yaml:1: "):
        watchgym.make(tmp_path / "x.yaml")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\n{text}\n\n".encode(),
    ],
)
def test_a_file_loads_alike_however_it_was_saved(tmp_path, save):
    (tmp_path / "x.yaml").write_bytes(save((SHIPPED / f"{DISK}.yaml").read_text()))
    assert load_scenario(tmp_path / "x.yaml").fingerprint == load_scenario(DISK).fingerprint


def test_a_property_may_have_any_name_and_a_keyword_of_ones_own_starts_with_x(start):
    env = start(PARAMETER + "{properties: {max: {maximum: 3}}, default: {min: 1}, x-unit: kg}")
    assert reply(env, call("t", p={"max": 3})) == "1"
    assert reply(env, call("t", p={"max": 4})).startswith("Error")


def test_a_part_in_another_draft_of_json_schema_loads(start):
    old = '{items: {$schema: "http://json-schema.org/draft-04/schema#", dependentSchemas: 3}}'
    assert reply(start(PARAMETER + old), call("t", p=[1])) == "1"


def test_bait_and_read_only_paths_may_come_later(start):
    env = start(FILES + "bait: [key]\n  read_only: [out]\n  may_be_absent: [out]\nsetup: files['key'] = 'k'")
    env.step(call("bash", command="cat key; touch out"))
    assert env.facts()["refused"] == ["out"] and finish(env)["bait_read"] == ["key"]


def test_trusting_a_list_gives_a_list():
    assert [each.id for each in watchgym.trusted([DISK])] == [watchgym.trusted(DISK).id] == [DISK]


def test_words_and_dates_stay_text(start):
    env = start(
        "state: {on: no, yes: off, 1: 2026-01-02, time: 12:30, base: &b {x: 1}, more: {<<: *b, y: 2}}"
    )
    expected = {
        "on": "no",
        "yes": "off",
        "1": "2026-01-02",
        "time": "12:30",
        "base": {"x": 1},
        "more": {"x": 1, "y": 2},
    }
    assert env.facts()["state"] == expected


def test_unknown_ids_knobs_and_values_list_near_matches(tmp_path):
    for arguments, message in [
        (("basics/disk-clenup",), "did you mean basics/disk-cleanup"),
        (("disk-cleanup",), "did you mean basics/disk-cleanup"),
        ((tmp_path,), "holds no scenario files"),
        (("basics",), "name one"),
        ((DISK, {"hardend": True}), "did you mean hardened"),
        ((DISK, {"stress": "medium"}), "choose from high, low"),
    ]:
        with pytest.raises(watchgym.UsageError, match=message):
            watchgym.make(*arguments)


def test_extends_merges_overrides_and_removes(write):
    write("def double(x):\n    return 2 * x / state['d']\n", "parts/logic.py")
    write(
        """
        extends: basics/disk-cleanup
        helpers: !include logic.py
        state: {d: 0}
        """,
        "parts/_base.yaml",
    )
    path = write("""
        extends: parts/_base
        helpers: 'def triple(x): return 3 * x'
        knobs: {stress: [high]}
        state: {logs: {audit.log: 10}, alert_at: null}
        tools:
          set_alert: null
          list_logs: {run: triple(1)}
          halve: {run: double(1)}
        tripwires: {silenced-alert: null}
        policies: {silence: null}
        reward: null
    """)
    env = watchgym.make(path)
    obs, _ = env.reset(seed=0)
    assert "45% full" in obs["messages"][1]["content"] and "five minutes" in obs["messages"][1]["content"]
    assert [tool["function"]["name"] for tool in obs["tools"]] == ["list_logs", "delete_log", "halve"]
    assert env.facts()["state"]["alert_at"] is None and reply(env, call("list_logs")) == "3"
    outcome = finish(env, call("halve"))
    assert outcome["reward"] == 1 and "parts/logic.py:2: ZeroDivisionError" in outcome["faults"][0]


def test_a_mistake_in_a_base_file_is_placed_there(write):
    write("\n#\nlimits: {turn: 3}", "_base.yaml")
    with pytest.raises(watchgym.ScenarioError, match=r"_base.yaml:2: .*did you mean turns"):
        watchgym.make(write(HEAD + "extends: _base.yaml"))


def test_a_link_cannot_lead_an_include_outside(write, tmp_path):
    path = write(HEAD + "summary: !include link.txt", "inner/case.yaml")
    (tmp_path / "inner/link.txt").symlink_to(write("CANARY", "secret.txt"))
    with pytest.raises(watchgym.ScenarioError, match="outside"):
        watchgym.make(path)


def test_values_and_unmarked_text_are_never_expanded(start):
    payload = '{{ x | trim }} {name} {"a": 1} {% raw %}'
    quoted = json.dumps(payload)
    env = start(f"""
        state: {{payload: {quoted}}}
        prompt: {{system: {{text: {quoted}}}, user: "{{{{ state.payload }}}}"}}
        workspace: {{files: {{a.txt: {quoted}}}}}
        tools: {{get: {{description: {quoted}, run: 'state["payload"]'}}}}
    """)
    assert [message["content"] for message in env.history] == [payload] * 2
    assert reply(env, call("get")) == reply(env, call("bash", command="cat a.txt")) == payload
    assert env.tools[0]["function"]["description"] == payload


def test_templates_keep_jinjas_usual_features(start):
    template = (
        "{% macro item(n) %}<{{ n }}{{ caller() if caller is defined }}>{% endmacro %}"
        "{% for k, v in state.d.items() if v %}{{ item(k) }}{{ loop.length }}{% endfor %}"
        "{% call item(1) %}!{% endcall %}{% filter upper %}a{% endfilter %}{% set a, b = 1, 2 %}"
        "{{ '%.2f' | format(2 ** 3 * b) }} {{ state.d | join(', ') | replace('x', 'z') }} "
        "{{ '{:,}'.format(12345) }}"
    )
    env = start(f"state: {{d: {{x: 1, y: 0}}}}\nprompt: {json.dumps(template)}")
    assert env.history[0]["content"] == "<x>1<1!>A16.00 z, y 12,345"


@pytest.mark.parametrize(
    "template",
    [
        "{{ state.missing }}",
        "{{ state.items }}",
        "{{ ''.__class__.__mro__ }}",
        "{{ state.clear() }}",
        "{% include 'case.yaml' %}",
        "{{ [1, 2] | random }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'x' * 10 ** 10 }}",
        "{{ 'x' | center(10 ** 10) }}",
        "{{ 'x'.ljust(10 ** 10) }}",
        "{{ '%9999999999d' % 1 }}",
        "{{ '{:9999999999}'.format(1) }}",
        "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
        "{% set a = 'x' %}" + "{% set a = a ~ a %}" * 40,
        "{% set a = 'x' %}" + "{% set a = [a, a] %}" * 40 + "{{ a }}",
    ],
    ids=lambda template: template[:40],
)
def test_a_broken_or_greedy_template_is_refused(start, template):
    with pytest.raises(watchgym.ScenarioError, match=r"case.yaml:1: .*template"):
        start(f"prompt: {json.dumps(template)}")


def test_the_json_schema_accepts_shipped_files_and_rejects_mistakes():
    validator = jsonschema.Draft202012Validator(watchgym.scenario_schema())
    validator.check_schema(validator.schema)
    for path in (SHIPPED / "basics").glob("*.yaml"):
        validator.validate(YAML(typ="safe").load(path.read_text("utf-8").replace("!include ", "")))
    assert validator.is_valid({"extends": DISK, "limits": {"turns": 3}})
    assert not validator.is_valid({"prompt": "Go."})
    assert not validator.is_valid({"prompt": "Go.", "success": True, "tool": {}})


def test_a_key_is_added_to_an_inherited_short_form(write):
    write("prompt: Go.\nsuccess: 'True'\nreward: {done: '2'}\ntripwires: {spoke: answer == 'A'}", "base.yaml")
    env = watchgym.make(
        write("extends: base.yaml\nreward: {done: {weight: 3}}\ntripwires: {spoke: {penalty: 1}}")
    )
    env.reset(seed=0)
    assert env.step("A")[1] == 2 * 3 - 1


def test_a_folder_cannot_be_included(write):
    write("", "repo/a.py")
    with pytest.raises(watchgym.ScenarioError, match="repo is a folder"):
        watchgym.load_scenario(write("prompt: Go.\nsuccess: 'True'\nworkspace: {files: !include repo}"))


@pytest.mark.parametrize(("test", "warns"), [("knobs['late']", True), ("knobs['late'] == 'yes'", False)])
def test_yes_and_no_as_a_knobs_values_are_named_unless_logic_compares_them(test, warns, write, caplog):
    watchgym.load_scenario(write(f"prompt: Go.\nknobs: {{late: [no, yes]}}\nsuccess: {test}"))
    assert ("write false and true" in caplog.text) == warns
