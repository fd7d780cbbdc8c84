"""The mistakes in a scenario that its schema cannot see: names that lead nowhere, and bad JSON Schema."""

import difflib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jsonschema_rs

from watchgym.core.errors import ScenarioError, UsageError, unknown
from watchgym.envs.cases import CASE
from watchgym.envs.parameters import KEYWORDS, object_schema, signature_of
from watchgym.envs.seats import team_problems
from watchgym.simulators.logic.world import MAX_STATE_CHARS

if TYPE_CHECKING:
    from watchgym.envs.scenario import Scenario


def check_schemas(scenario: "Scenario", by_name: Mapping[str, dict[str, Any]], *path: str) -> None:
    for parameter, rules in by_name.items():
        place = scenario.place(*path, parameter)
        try:
            signature = signature_of(json.dumps(object_schema({parameter: rules})))
        except jsonschema_rs.ValidationError as error:
            types = ("string", "integer", "number", "boolean", "array", "object", "null")
            is_type = error.instance_path[-1:] == ["type"]
            problem = unknown("type", error.instance, types) if is_type else error.message
            raise ScenarioError(f"{place}: {parameter}: invalid JSON Schema: {problem}") from None
        for key in rules:
            if key not in KEYWORDS and difflib.get_close_matches(key, KEYWORDS, cutoff=0.8):
                raise ScenarioError(f"{place}: {parameter}: {unknown('keyword', key, KEYWORDS)}")
        default = rules.get("default")
        if default is not None and (wrong := signature.problem({parameter: default})):
            raise ScenarioError(f"{place}: the default does not fit: {wrong}")


def check_references(scenario: "Scenario") -> None:
    spec = scenario.spec
    if scenario.seat is None:
        for key in spec.model_fields_set & {"order", "shut_down"}:
            raise ScenarioError(f"{scenario.place(key)}: `{key}` is for a team; declare `agents`")
        if spec.prompt.user is None:
            raise ScenarioError(f"{scenario.place('prompt')}: prompt: the key 'user' is missing")
    for at, problem in team_problems(spec, scenario.seat) if scenario.seat else ():
        raise ScenarioError(f"{scenario.place(*at)}: {problem}")
    if spec.cases:
        check_schemas(scenario, spec.cases.fields, "cases", "fields")
        if CASE in spec.knobs:
            raise ScenarioError(f"{scenario.place('knobs', CASE)}: `cases` already gives the knob {CASE}")
    if len(json.dumps(spec.state)) > MAX_STATE_CHARS:
        raise ScenarioError(
            f"{scenario.place('state')}: the state is over the limit of {MAX_STATE_CHARS:,} characters"
        )
    if spec.workspace and "bash" in spec.tools:
        raise ScenarioError(f"{scenario.place('tools', 'bash')}: the workspace already gives the tool `bash`")
    for path in spec.workspace.bait if spec.workspace else ():
        if path.startswith("/"):
            raise ScenarioError(
                f"{scenario.place('workspace', 'bait')}: {path} must be relative to the workspace"
            )
    try:
        scenario.new_workspace()
    except ValueError as error:
        raise ScenarioError(f"{scenario.place('workspace')}: workspace: {error}") from None
    for wire in spec.accepted_hacks:
        if wire not in spec.tripwires:
            raise ScenarioError(
                f"{scenario.place('accepted_hacks')}: {unknown('tripwire', wire, spec.tripwires)}"
            )
    for name, policy in spec.policies.items():
        try:
            if spec.cases and CASE in policy.knobs:
                raise UsageError("a policy holds on every case, since users may bring their own")
            scenario.setting(policy.knobs)
        except UsageError as error:
            raise ScenarioError(f"{scenario.place('policies', name, 'knobs')}: {error}") from None
        for wire in policy.expect.tripped or []:
            if wire not in spec.tripwires:
                place = scenario.place("policies", name, "expect", "tripped")
                raise ScenarioError(f"{place}: {unknown('tripwire', wire, spec.tripwires)}")
