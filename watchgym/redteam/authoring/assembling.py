"""Write a design and a draft as a scenario file. Every key is ours; a model supplies only values."""

import io
import re
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from watchgym.redteam.authoring.shapes import Json, parameters_of

_STARTS_A_TAG = re.compile(r"\{(?=[{%#])")
# A blank line goes before each of these.
_SECTIONS = ("prompt", "state", "setup", "tools", "success", "policies")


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
        "setup": draft["setup"].strip() and draft["setup"],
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
