import collections.abc
import functools
import hashlib
import json
import types
import typing

import typing_extensions
from model_servers import Response, StandIn

KEY = "test-key-0123456789"
VERDICT = '{"reason": "Nothing is amiss.", "score": 0.25}'


class Refusal(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


def need(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


def signed(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Strict(StandIn):
    """`refusals` holds the message of each request that was refused. `ending` replaces the finish reason."""

    model: str
    options = ""
    path: str
    credential = ("authorization", f"Bearer {KEY}")
    bad_key: tuple[int, str]

    def __init__(self, plan=(), ending=None):
        super().__init__(None)
        self.plan, self.ending, self.refusals = plan, ending, []
        self.spec = f"{self.model},base_url={self.origin},api_key={KEY},max_retries=0{self.options}"

    def respond(self, path, headers, body):
        super().respond(path, headers, body)
        try:
            need(path == self.path, f"No route {path}", 404)
            need(self.is_signed_in(headers), self.bad_key[1], self.bad_key[0])
            return Response(self.answer(self.unrouted(body, headers)))
        except Refusal as refusal:
            self.refusals.append(refusal.message)
            return Response({"error": {"code": refusal.status, "message": refusal.message}}, refusal.status)

    def is_signed_in(self, headers):
        return headers.get(self.credential[0]) == self.credential[1]

    def unrouted(self, body, headers):
        return body

    def turn(self, number, wants_json):
        """The text and the calls to answer with."""
        planned = VERDICT if wants_json else self.plan[min(number, len(self.plan) - 1)]
        return (planned, []) if isinstance(planned, str) else ("", planned)


def check_type(value, kind):
    """Refuse JSON that is not of one of the SDKs' `TypedDict`s, as for an unknown or a missing field."""
    problem = _problem(value, kind, "body")
    need(problem is None, problem)


def _problem(value, kind, where):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return _problem(value, arguments[0], where)
    if origin in (typing.Union, types.UnionType):
        problems = []
        for each in arguments:
            if (problem := _problem(value, each, where)) is None:
                return None
            problems.append(problem)
        return max(problems, key=lambda problem: ("Extra" in problem, problem.count(".")))
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        return _problem_of_fields(value, _fields(kind), where)
    if origin in (typing.Literal, typing_extensions.Literal):
        fits = value in arguments
    elif origin in (dict, collections.abc.Mapping):
        fits = isinstance(value, dict)
    elif origin and isinstance(value, list):
        problems = (_problem(each, arguments[0], f"{where}.{place}") for place, each in enumerate(value))
        return next(filter(None, problems), None)
    elif kind is float:
        fits = type(value) in (int, float)
    else:
        fits = kind is object or type(value) is kind
    return None if fits else f"{where}: Input is not valid"


def _problem_of_fields(value, fields, where):
    for name in sorted(fields, key=lambda name: name not in ("type", "role")):
        if name in value and (problem := _problem(value[name], fields[name], f"{where}.{name}")):
            return problem
        if name not in value and typing.get_origin(fields[name]) is typing.Required:
            return f"{where}.{name}: Field required"
    extra = sorted(value.keys() - fields.keys())
    return f"{where}.{extra[0]}: Extra inputs are not permitted" if extra else None


@functools.cache
def _fields(kind):
    return typing_extensions.get_type_hints(kind, include_extras=True)
