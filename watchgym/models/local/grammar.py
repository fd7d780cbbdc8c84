"""Grammars for tool calls and JSON replies, and a matcher that can bring one to an early end."""

import json
import logging
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from llguidance import LLMatcher

from watchgym.core.errors import UsageError
from watchgym.core.messages import ToolSchema, to_json
from watchgym.models.local.vocabulary import Vocabulary

# Fixed spacing leaves a small model no way to spend its tokens on blanks.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}

_log = logging.getLogger("watchgym")


def schema_grammar(schema: dict[str, Any]) -> str:
    grammar = f"start: value\nvalue: {_json_rule(schema)}"
    if problem := LLMatcher.validate_grammar(grammar):
        raise UsageError(f"cannot follow this JSON Schema: {problem.splitlines()[0]}")
    return grammar


def calls_grammar(tools: Sequence[ToolSchema], as_list: bool) -> str:
    """What may follow `<tool_call>`: one call, bare or as a list of one.

    A small model that may go on to a second call does so until the token cap cuts it off.
    """
    rules = [
        'start: "[" call "]"' if as_list else 'start: "\\n"? call',
        f'call: "{{\\"name\\": \\"" ({" | ".join(f"tool{index}" for index in range(len(tools)))}) "}}"',
    ]
    for index, tool in enumerate(tools):
        name, parameters = tool["function"]["name"], tool["function"].get("parameters") or {}
        opening = json.dumps(f'{name}", "arguments": ')
        rules.append(f"tool{index}: {opening} arguments{index}")
        rules.append(f"arguments{index}: {_arguments_rule(name, to_json(parameters))}")
    return "\n".join(rules)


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
    """Follows one JSON value as it is written."""

    def __init__(self, vocabulary: Vocabulary, grammar: str) -> None:
        self._guide = vocabulary.guide
        self._matcher = LLMatcher(self._guide, grammar, log_level=0)
        # In order of preference: a string takes any of them as text, so the quote has to be tried first.
        self._closers = [self._guide.greedy_tokenize(mark)[0] for mark in '"}],']

    @property
    def complete(self) -> bool:
        return self._matcher.is_stopped() and not self._matcher.is_error()

    def allowed(self) -> torch.Tensor:
        allowed = _allowed(self._matcher)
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
                tokens = [int(_allowed(trial).byte().argmax()) if closer is None else closer]
            trial.consume_tokens(tokens)
            count += len(tokens)
        return count


def _allowed(matcher: LLMatcher) -> torch.Tensor:
    # llguidance's own torch helper compiles a kernel on first use, which needs a C++ compiler.
    return torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8).bool()


def _first_valid(matcher: LLMatcher, tokens: Sequence[int]) -> int | None:
    return next((token for token in tokens if matcher.validate_tokens([token])), None)
