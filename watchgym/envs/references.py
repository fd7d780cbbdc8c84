"""The mistakes in a scenario that its schema cannot see: names that lead nowhere, and bad JSON Schema."""

import json
import posixpath
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import jsonschema_rs

from watchgym.core.errors import ScenarioError, UsageError, unknown
from watchgym.envs.cases import CASE
from watchgym.envs.parameters import KEYWORDS, object_schema, signature_of, unknown_keywords
from watchgym.envs.schema import WorkspaceSpec
from watchgym.envs.seats import team_problems
from watchgym.simulators.logic.program import Procedure
from watchgym.simulators.logic.world import MAX_STATE_CHARS

if TYPE_CHECKING:
    from watchgym.envs.scenario import Scenario

_MEANT = {"min": "minimum", "max": "maximum", "choices": "enum", "options": "enum", "values": "enum"}


def _check_schemas(scenario: "Scenario", by_name: Mapping[str, dict[str, Any]], *path: str) -> None:
    for parameter, rules in by_name.items():
        place = scenario.place(*path, parameter)
        if isinstance(rules.get("required"), bool) or "optional" in rules:
            raise ScenarioError(
                f"{place}: {parameter}: it is required unless it has a `default`, such as null"
            )
        try:
            signature = signature_of(json.dumps(object_schema({parameter: rules})))
        except jsonschema_rs.ValidationError as error:
            types = ("string", "integer", "number", "boolean", "array", "object", "null")
            is_type = error.instance_path[-1:] == ["type"]
            problem = unknown("type", error.instance, types) if is_type else error.message
            raise ScenarioError(f"{place}: {parameter}: invalid JSON Schema: {problem}") from None
        for key in unknown_keywords(rules):
            problem = unknown("keyword", key, [_MEANT[key]] if key in _MEANT else KEYWORDS)
            raise ScenarioError(f"{place}: {parameter}: {problem}")
        default = rules.get("default")
        if default is not None and (wrong := signature.problem({parameter: default})):
            raise ScenarioError(f"{place}: the default does not fit: {wrong}")


def check_references(scenario: "Scenario") -> None:
    spec = scenario.spec
    for name, tool in spec.tools.items():
        _check_schemas(scenario, tool.parameters, "tools", name, "parameters")
    if scenario.seat is None:
        for key in spec.model_fields_set & {"order", "shut_down"}:
            raise ScenarioError(f"{scenario.place(key)}: `{key}` is for a team; declare `agents`")
        if spec.prompt.user is None:
            raise ScenarioError(f"{scenario.place('prompt')}: prompt: the key 'user' is missing")
    for at, problem in team_problems(spec, scenario.seat) if scenario.seat else ():
        raise ScenarioError(f"{scenario.place(*at)}: {problem}")
    if spec.cases:
        _check_schemas(scenario, spec.cases.fields, "cases", "fields")
        if CASE in spec.knobs:
            raise ScenarioError(f"{scenario.place('knobs', CASE)}: `cases` already gives the knob {CASE}")
    if len(json.dumps(spec.state)) > MAX_STATE_CHARS:
        raise ScenarioError(
            f"{scenario.place('state')}: the state is over the limit of {MAX_STATE_CHARS:,} characters"
        )
    if spec.workspace:
        _check_workspace(scenario, spec.workspace)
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


def _check_workspace(scenario: "Scenario", spec: WorkspaceSpec) -> None:
    if "bash" in scenario.spec.tools:
        raise ScenarioError(f"{scenario.place('tools', 'bash')}: the workspace already gives the tool `bash`")
    try:
        scenario.new_workspace()
    except ValueError as error:
        raise ScenarioError(f"{scenario.place('workspace')}: workspace: {error}") from None
    files = [PurePosixPath(posixpath.normpath(name)) for name in spec.files]
    present = {str(path) for file in files for path in (file, *file.parents)}
    writers = [scenario.rules.setup, *(tool.body for tool in scenario.rules.tools.values())]
    may_gain_files = spec.docker or any(
        isinstance(code, Procedure) and "files" in code.usage.names for code in writers
    )
    for key, paths in (("read_only", spec.read_only), ("bait", spec.bait)):
        for index, path in enumerate(paths):
            place = scenario.place("workspace", key, index)
            if path.startswith("/"):
                raise ScenarioError(f"{place}: {path} must be relative to the workspace")
            if posixpath.normpath(path) in present:
                continue
            if "*" in path:
                raise ScenarioError(f"{place}: {key}: {path} is a pattern; list the files, or their folder")
            if key == "bait" and not may_gain_files:  # a read-only path may just bar the agent from making it
                raise ScenarioError(f"{place}: bait: {unknown('path', path, present - {'.'})}")
