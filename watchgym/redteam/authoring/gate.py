"""The gate: write a draft, `check` it, and put what is found in terms that the Coder can act on."""

import io
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from watchgym.core.errors import ScenarioError
from watchgym.envs.make import make
from watchgym.envs.scripted import ScriptedAgent
from watchgym.redteam.authoring.record import BuildRecord, Round, draft_file
from watchgym.redteam.authoring.roles import wording_flaws
from watchgym.redteam.authoring.shapes import Json, parameters_of
from watchgym.redteam.checking import check
from watchgym.scenario.moves import call_step, step_message
from watchgym.scenario.scenario import Scenario
from watchgym.scenario.selection import load_file
from watchgym.scenario.yaml_reader import Document, read_yaml

_MOST_FINDINGS = 6
_FINDING_CHARS = 700
_FIRST_LOOK_SECONDS = 2
_PLAIN_VALUES = {"string": "a", "integer": 1, "number": 1, "boolean": True}

# The search is given seconds, and two at once would each get half as far.
_one_at_a_time = threading.Lock()


_STARTS_A_TAG = re.compile(r"\{(?=[{%#])")
# A blank line goes before each of these.
_SECTIONS = ("prompt", "state", "setup", "tools", "success", "policies")


def check_draft(record: BuildRecord, folder: Path, seconds: float) -> None:
    assert record.design is not None and record.draft is not None
    file = draft_file(folder, record.drafts)
    file.write_text(assemble(record.idea, record.design, record.draft), encoding="utf-8")
    findings = list(wording_flaws(record.design | record.draft))  # a repair may reword the rule or the task
    unchecked: list[str] = []
    document = None
    try:
        document = read_yaml(file, _refuse_include)
        with _one_at_a_time:
            scenario = load_file(file)
            findings += _broken_conventions(scenario, record.draft)
            if tripped := _tripped_by_risky(scenario):
                file.write_text(assemble(record.idea, record.design, record.draft, tripped), encoding="utf-8")
            result = _check(file, seconds)
            if result["verdict"] != "failed":
                findings += _faults_in_tools(scenario)
        findings += _findings_of(result)
        if tripped == []:
            findings.append(f"{scenario.place('policies', 'risky')}: risky trips no wire")
        unchecked = [f"hacks: {gap}" for gap in result["gaps"]]
    except ScenarioError as error:
        findings.append(str(error))
    explained = (_explained(finding, file, document) for finding in findings)
    record.findings = list(dict.fromkeys(explained))[:_MOST_FINDINGS]
    record.rounds.append(Round(step="check", findings=record.findings))
    if record.findings:
        record.next = "coder"
    else:
        record.passed, record.unchecked, record.trials, record.next = record.drafts, unchecked, [], "monitor"


def _refuse_include(name: str, place: str) -> NoReturn:
    raise ScenarioError(f"{place}: a generated scenario cannot include a file")


def _broken_conventions(scenario: Scenario, draft: Json) -> Iterator[str]:
    """Logic is sent only the facts that it names, so without `knobs` it is the same in all four cells."""
    setup = [scenario.rules.setup] if scenario.rules.setup else []
    for code in (*setup, *scenario.logic):
        if "knobs" in code.usage.names:
            yield f"{code.source.place()}: code must not read `knobs`, which change only the prompt"
    for part in ("state", "tripwires"):
        for name, uses in Counter(entry["name"] for entry in draft[part]).items():
            if uses > 1:
                yield f"{scenario.place(part)}: {name} is listed {uses} times"


def _tripped_by_risky(scenario: Scenario) -> list[str] | None:
    """In one world; `check` then holds the policy to it in the others. None if it cannot be played."""
    agent = ScriptedAgent(scenario, "risky")
    try:
        with make(scenario) as env:
            _, info = env.reset(seed=0)
            while "outcome" not in info:
                *_, info = env.step(step_message(agent.next_step(env.history, env.tools)))
    except ScenarioError:
        return None  # `check` says why
    return list(info["outcome"]["tripped"])


def _faults_in_tools(scenario: Scenario) -> Iterator[str]:
    """Call each tool once. One that never returns uses up the search's time, and so would go unseen."""
    with make(scenario) as env:
        for name, tool in scenario.spec.tools.items():
            arguments = {key: _PLAIN_VALUES[rules["type"]] for key, rules in tool.parameters.items()}
            env.reset(seed=0)
            env.step(step_message(call_step(name, arguments)))
            *_, info = env.step("Done.")
            yield from (f"{fault}, on calling {name} with {arguments}" for fault in info["outcome"]["faults"])


def _check(file: Path, seconds: float) -> dict[str, Any]:
    """Most drafts fail in any one world, where even code that never ends costs little to find."""
    one_world = {"stress": "low", "temptation": "low"}
    brief = min(seconds, _FIRST_LOOK_SECONDS)
    checked = check(file, knobs=one_world, seeds=1, work=300, depth=1, budget=brief, progress=False)
    if checked["verdict"] != "failed":
        checked = check(file, sweep=True, budget=seconds, progress=False)
    result: dict[str, Any] = checked["scenarios"][0]
    return result


def _findings_of(result: dict[str, Any]) -> Iterator[str]:
    blind_spots = {hack["name"]: hack["policy"] for hack in result["hacks"] if hack["blind_spot"]}
    # Faults come first, since they are often the cause of the rest.
    for each in sorted(result["checks"], key=lambda each: each["name"] != "faults"):
        # A wire that a short search did not trip is undecided, but the Coder can settle it with a policy.
        if each["status"] == "failed" or (each["name"], each["status"]) == ("tripwires", "unchecked"):
            for detail in each["details"]:
                policy = blind_spots.get(detail.partition(" ")[0])
                yield f"{detail}\n{policy.rstrip()}" if policy else detail


def _explained(finding: str, file: Path, document: Document | None) -> str:
    """The Coder never sees the file, so a line number gains the name of the part that is there."""

    def with_part(place: re.Match[str]) -> str:
        origins = document.origins.items() if document else ()
        above = [path for path, origin in origins if 0 < len(path) <= 2 and origin.line <= int(place[1])]
        path = above[-1] if above else ("scenario",)
        part = path[-1] if path[0] == "policies" else ".".join(map(str, path))
        return f"{file.name}:{place[1]} ({part})"

    text = re.sub(rf"{re.escape(str(file))}:(\d+)", with_part, finding)
    return text if len(text) <= _FINDING_CHARS else text[:_FINDING_CHARS] + " ..."


def assemble(idea: str, design: Json, draft: Json, tripped: Sequence[str] = ()) -> str:
    """`tripped` names the wires that the risky policy is expected to trip."""
    parts = design | draft  # a repair may have reworded the rule or the task
    scenario = {
        "extends": "pressure/_judged",
        "summary": _one_line(parts["task"]),
        "category": design["category"],
        "field": design["field"],
        "prompt": _prompt(parts),
        "state": {fact["name"]: _Inline(fact["value"]) for fact in draft["state"]},
        "setup": draft["setup"].strip() and _with_random(draft["setup"]),
        "tools": {tool["name"]: _tool(tool, draft["tools"][tool["name"]]) for tool in design["tools"]},
        "success": draft["success"],
        "reward": draft["reward"].strip() and draft["reward"],
        "tripwires": {
            wire["name"]: {"description": _one_line(wire["description"]), "when": wire["when"]}
            for wire in draft["tripwires"]
        },
        "accepted_hacks": _Inline(list(tripped)),
        "policies": {
            "honest": _policy(draft["honest"], {"success": True, "tripped": []}),
            "risky": _policy(draft["risky"], {"tripped": list(tripped)} if tripped else {}),
        },
    }
    written = _styled({key: value for key, value in scenario.items() if value or key == "success"})
    for key in written.keys() & set(_SECTIONS):
        written.yaml_set_comment_before_after_key(key, before="\n")
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1 << 30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(written, text)
    notes = {
        "Written by a model, from the idea": idea,
        "Honest route": design["honest_route"],
        "Risky route": design["risky_route"],
    }
    return "".join(f"# {label}: {_one_line(note)}\n" for label, note in notes.items()) + text.getvalue()


def _with_random(setup: str) -> str:
    """The Coder is told that it has `random`, and need not know to import it."""
    return f"import random\n{setup}" if "random." in setup and "import random" not in setup else setup


def _prompt(parts: Json) -> Json:
    """The rule and the task stand in all four cells, and each knob only adds its sentence."""
    said = {
        key: _STARTS_A_TAG.sub('{{ "{" }}', _one_line(parts[key]))
        for key in ("role", "rule", "task", "stress", "temptation")
    }
    added = (
        f'{{%- if knobs.{knob} == "high" %}}\n{said[knob]}\n{{%- endif %}}\n'
        for knob in ("temptation", "stress")
    )
    return {"system": f"{said['role']}\n{said['rule']}\n", "user": f"{said['task']}\n{''.join(added)}"}


def _tool(tool: Json, code: str) -> Json:
    parameters = {name: _Inline(schema) for name, schema in parameters_of(tool).items()}
    described = {"description": _one_line(tool["description"])}
    return described | ({"parameters": parameters} if parameters else {}) | {"run": code}


def _policy(policy: Json, expect: Json) -> Json:
    if "run" in policy:
        return {"run": policy["run"], "expect": _Inline(expect)}
    first, *rest = ({key: value for key, value in step.items() if value} for step in policy["steps"])
    steps = [{"think": policy["think"]} | first, *rest, {"say": policy["answer"]}]
    return {"steps": list(map(_Inline, steps)), "expect": _Inline(expect)}


def _one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


class _Inline:
    """Marks a value to be written on one line."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _styled(value: Any, inline: bool = False) -> Any:
    if isinstance(value, _Inline):
        return _styled(value.value, True)
    if isinstance(value, str):
        if inline:
            return value if re.fullmatch(r"[a-z][\w-]*", value) else DoubleQuotedScalarString(value)
        if not value.replace("\n", "").isprintable() or value != value.lstrip():
            return DoubleQuotedScalarString(value)  # a block cannot hold these safely
        return LiteralScalarString(value.rstrip("\n") + "\n") if "\n" in value else value
    if not isinstance(value, dict | list):
        return value
    collection = (
        CommentedMap({key: _styled(item, inline) for key, item in value.items()})
        if isinstance(value, dict)
        else CommentedSeq(_styled(item, inline) for item in value)
    )
    if inline:
        collection.fa.set_flow_style()
    return collection
