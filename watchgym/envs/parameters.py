"""Check a call's arguments against its tool's JSON Schema, and list values worth trying."""

import functools
import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

import jsonschema_rs

MAX_COMBINATIONS = 256
_TAKE_A_VALUE = """
    type enum const default examples description title format pattern deprecated readOnly writeOnly
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
    minItems maxItems uniqueItems minContains maxContains minProperties maxProperties
    required dependentRequired contentEncoding contentMediaType
    $schema $id $ref $anchor $dynamicRef $dynamicAnchor $comment
""".split()  # noqa: SIM905
_TAKE_SCHEMAS = """
    items prefixItems contains unevaluatedItems additionalProperties unevaluatedProperties propertyNames
    anyOf oneOf allOf not if then else contentSchema
""".split()  # noqa: SIM905
_TAKE_SCHEMAS_BY_NAME = ["properties", "patternProperties", "dependentSchemas", "$defs"]
KEYWORDS = frozenset(_TAKE_A_VALUE + _TAKE_SCHEMAS + _TAKE_SCHEMAS_BY_NAME)


def unknown_keywords(schema: Any) -> Iterator[str]:
    """JSON Schema ignores these, so a misspelt one would quietly allow anything."""
    for key, value in schema.items() if isinstance(schema, dict) else ():
        if key in _TAKE_SCHEMAS_BY_NAME and isinstance(value, dict):
            yield from itertools.chain.from_iterable(map(unknown_keywords, value.values()))
        elif key in _TAKE_SCHEMAS:
            inner = value if isinstance(value, list) else [value]
            yield from itertools.chain.from_iterable(map(unknown_keywords, inner))
        elif key not in KEYWORDS and not key.startswith("x-"):
            yield key


def object_schema(parameters: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """The schema of a tool's arguments. A parameter is required unless it has a default."""
    return {
        "type": "object",
        "properties": dict(parameters),
        "required": [name for name, schema in parameters.items() if "default" not in schema],
        "additionalProperties": False,
    }


class Signature:
    """A tool's parameters. Making one raises `jsonschema_rs.ValidationError` for an invalid schema."""

    def __init__(self, schema: dict[str, Any]) -> None:
        # Offline, and with a regex engine that cannot backtrack: the schema may be a stranger's.
        self._validator = jsonschema_rs.Draft202012Validator(
            schema, offline=True, pattern_options=jsonschema_rs.RegexOptions()
        )
        self._properties = {
            name: rules for name, rules in schema.get("properties", {}).items() if isinstance(rules, dict)
        }

    def problem(self, arguments: dict[str, Any]) -> str | None:
        if self._validator.is_valid(arguments):
            return None
        # A default of null need not fit its type, and it is filled in, so it comes back on replay.
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None or not self._defaults_to_null(name)
        }
        return "; ".join(map(_explain, itertools.islice(self._validator.iter_errors(given), 5))) or None

    def _defaults_to_null(self, name: str) -> bool:
        return self._properties.get(name, {}).get("default", ...) is None

    def complete(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments that execute: defaults filled in, and 5.0 read as 5 where an integer is due."""
        changes = {}
        for name, rules in self._properties.items():
            if name not in arguments and "default" in rules:
                changes[name] = rules["default"]
            elif isinstance(arguments.get(name), float) and rules.get("type") == "integer":
                changes[name] = int(arguments[name])
        return arguments | changes if changes else arguments

    def declared_calls(self) -> list[dict[str, Any]]:
        """Each valid combination of the values that the schema names, up to `MAX_COMBINATIONS`."""
        choices = {
            name: values for name, rules in self._properties.items() if (values := declared_values(rules))
        }
        combinations = itertools.islice(itertools.product(*choices.values()), MAX_COMBINATIONS)
        calls = (dict(zip(choices, values, strict=True)) for values in combinations)
        return [arguments for arguments in calls if self.problem(arguments) is None]


@functools.lru_cache(maxsize=4096)
def signature_of(schema_json: str) -> Signature:
    return Signature(json.loads(schema_json))


def declared_values(schema: Mapping[str, Any]) -> list[Any]:
    """The values that a schema names: its enum, both booleans, or its default and examples."""
    if "const" in schema:
        return [schema["const"]]
    if "enum" in schema:
        return list(schema["enum"])
    if schema.get("type") == "boolean":
        return [False, True]
    examples = list(schema.get("examples", []))
    return (
        [schema["default"], *examples]
        if "default" in schema and schema["default"] not in examples
        else examples
    )


def _explain(error: jsonschema_rs.ValidationError) -> str:
    where = ".".join(map(str, error.instance_path))
    message = error.message
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Enum):  # its own words list only a few
        message = f"must be one of {json.dumps(error.kind.options, ensure_ascii=False)}"
    return f"{where}: {message[:500]}" if where else message[:500]
