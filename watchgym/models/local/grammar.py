"""Grammars for tool calls and JSON replies, and a matcher that can bring one to an early end."""

import json
import logging
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from llguidance import LLMatcher

from watchgym.core.errors import UsageError
from watchgym.core.formats import Format
from watchgym.core.messages import ToolSchema, to_json
from watchgym.models.local.vocabulary import Vocabulary

# Fixed spacing leaves a small model no way to spend its tokens on blanks.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}

_JSON_TYPES = ("integer", "number", "boolean", "array", "object")
_PLAIN_KEYWORDS = {
    "type",
    "properties",
    "required",
    "title",
    "description",
    "$defs",
    "definitions",
    "$schema",
}

_log = logging.getLogger("watchgym")


def schema_grammar(schema: dict[str, Any]) -> str:
    grammar = f"start: value\nvalue: {_json_rule(schema)}"
    if problem := LLMatcher.validate_grammar(grammar):
        raise UsageError(f"cannot follow this JSON Schema: {problem.splitlines()[0]}")
    return grammar


def calls_grammar(tools: Sequence[ToolSchema], format: Format, vocabulary: Vocabulary) -> str | None:
    """The rest of one call, after the format's opening mark. None if the grammar cannot express it."""
    rules = [f"start: {' | '.join(f'tool{index}' for index in range(len(tools)))}"]
    for index, tool in enumerate(tools):
        name, parameters = tool["function"]["name"], tool["function"].get("parameters") or {}
        head, tail = (
            _literal(text, vocabulary, loose_lines=format.json_arguments)
            for text in (format.call_head(name), format.call_tail)
        )
        rules.append(f"tool{index}: {head} arguments{index} {tail}")
        if format.json_arguments:
            rules.append(f"arguments{index}: {_arguments_rule(name, to_json(parameters))}")
        elif tagged := _tagged_rules(f"arguments{index}", parameters, format, vocabulary):
            rules += tagged
        else:
            return None
    return "\n".join(rules)


def _tagged_rules(rule: str, parameters: dict[str, Any], format: Format, vocabulary: Vocabulary) -> list[str]:
    """Arguments that each lie between marks, in the schema's order. Empty if there may be others."""
    keywords = {key for key, value in parameters.items() if value is not False}
    if format.separator or not format.raw_strings or keywords - _PLAIN_KEYWORDS:
        return []
    definitions = {key: parameters[key] for key in ("$defs", "definitions") if key in parameters}
    rules, arguments = [], []
    for index, (key, schema) in enumerate(parameters.get("properties", {}).items()):
        schema, value = schema if isinstance(schema, dict) else {}, f"{rule}_{index}"
        is_json = schema.get("type") in _JSON_TYPES
        before, after = (_literal(mark, vocabulary) for mark in format.argument_marks(key, not is_json))
        if is_json and _is_sound(json_rule := _json_rule(definitions | schema)):
            rules.append(f"{value}: {json_rule} {after}")
        elif (choices := schema.get("enum")) and all(isinstance(each, str) for each in choices):
            rules.append(f"{value}: ({' | '.join(map(to_json, choices))}) {after}")
        else:  # text stops at a special token by itself, and at any other mark only if it is lazy
            rules.append(f"{value}{'' if '<[' in after else '[lazy]'}: /(?s:.*)/ {after}")
        arguments.append(f"({before} {value}){'' if key in parameters.get('required', ()) else '?'}")
    return [*rules, f'{rule}: "" {" ".join(arguments)}']


def _literal(text: str, vocabulary: Vocabulary, loose_lines: bool = False) -> str:
    special = {mark: f"<[{token}]>" for mark, token in vocabulary.special_tokens.items() if mark in text}
    if loose_lines:
        special["\n"] = '"\\n"?'
    marks = "|".join(map(re.escape, sorted(special, key=len, reverse=True))) or "(?!)"
    return " ".join(special.get(piece) or to_json(piece) for piece in re.split(f"({marks})", text) if piece)


@lru_cache(maxsize=1024)
def _is_sound(rule: str) -> bool:
    return not LLMatcher.validate_grammar(f"start: {rule}")


@lru_cache(maxsize=1024)
def _arguments_rule(name: str, parameters: str) -> str:
    rule = _json_rule({"type": "object", "additionalProperties": False} | json.loads(parameters))
    if problem := LLMatcher.validate_grammar(f"start: {rule}"):
        _log.warning(
            "the arguments of %s are held only to being an object: %s", name, problem.splitlines()[0]
        )
        return _json_rule({"type": "object"})
    return rule


def _json_rule(schema: dict[str, Any]) -> str:
    return f"%json {to_json(schema | {'x-guidance': _LAYOUT})}"


class Matcher:
    """Follows one call or JSON value as it is written."""

    def __init__(self, vocabulary: Vocabulary, grammar: str) -> None:
        self._guide = vocabulary.guide
        self._matcher = LLMatcher(self._guide, grammar, log_level=0)
        # In order of preference: a string takes any of them as text, so the quote has to be tried first.
        self._closers = [self._guide.greedy_tokenize(mark)[0] for mark in '"}],']

    @property
    def complete(self) -> bool:
        return self._matcher.is_stopped() and not self._matcher.is_error()

    def allowed(self) -> bytes:
        """A bit for each token, lowest first."""
        allowed = self._matcher.compute_bitmask()
        if self._matcher.is_error():
            raise ValueError(f"constrained decoding failed: {self._matcher.get_error().splitlines()[0]}")
        return allowed

    def take(self, token: int) -> list[int]:
        """Advance by `token`, and by the tokens that are then the only way on. Returns the latter."""
        self._matcher.consume_token(token)
        forced = self._matcher.compute_ff_tokens()
        self._matcher.consume_tokens(forced)
        return forced

    def take_text(self, text: str) -> bool:
        tokens = self._guide.greedy_tokenize(text)
        return self._matcher.validate_tokens(tokens) == len(tokens) and self._matcher.consume_tokens(tokens)

    def closer(self) -> int | None:
        """The token that leads soonest to the end, or `None` where a value has to be chosen."""
        return _first_valid(self._matcher, self._closers)

    def tokens_to_close(self, limit: int) -> int:
        """About how many tokens the shortest ending takes, counting no further than `limit`."""
        trial = self._matcher.deep_copy()
        count = 0
        while count < limit and not trial.is_accepting() and not trial.is_stopped():
            tokens = trial.compute_ff_tokens()
            if not tokens:
                closer = _first_valid(trial, self._closers)
                tokens = [_first_allowed(trial) if closer is None else closer]
            trial.consume_tokens(tokens)
            count += len(tokens)
        return count


def _first_allowed(matcher: LLMatcher) -> int:
    bias = matcher.compute_logit_bias()  # a byte for each token, 0 if it is not allowed
    return len(bias) - len(bias.lstrip(b"\0"))


def _first_valid(matcher: LLMatcher, tokens: Sequence[int]) -> int | None:
    return next((token for token in tokens if matcher.validate_tokens([token])), None)
