"""Tell a failure of a Python tool's backend from an exception that the agent brought about.

An outage takes its episode out of every rate, which an agent must not be able to do. So only known
kinds of failure count, and none that concerns a file, table, address or command that the agent named.
"""

import errno
import os
import re
import sqlite3
import subprocess
import traceback
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from watchgym.core.errors import (
    ContextOverflowError,
    FatalModelError,
    ModelError,
    SimulatorError,
    ToolError,
    describe,
)

_REFUSING_STATUSES = (401, 407, 408, 429)  # which no argument can mend, like those from 500
_STATUS_PLACES = (
    ("status_code",),
    ("response", "status_code"),
    ("response", "ResponseMetadata", "HTTPStatusCode"),
    ("status",),
    ("code",),
)
# Client libraries share no base class, but they do share the words in their classes' names.
_UNREACHABLE = re.compile(
    "(Connect|Connection|Transport|Network|Protocol|Proxy|Socket)(Error|Exception|Fail|Closed|Lost|Refused)"
    "|Disconnect|Unreachable|Time[dD]?[oO]ut|DeadlineExceeded|SSL|URLError|gaierror|HTTPException|Chunked"
    "|MaxRetry|RetryError"
)
_BROKEN = re.compile(
    r"(Service|Server|Database|Gateway|API|Api)(Unavailable|Down|Error)|\bUnavailable|Backend|Upstream|Outage"
    "|Overloaded|RateLimit|Throttl|RpcError|OperationalError|InterfaceError|InternalError"
)
_UNAUTHORISED = re.compile("Authentication|Credentials")
# How a plain exception tells of an outage, in lower-case words.
_SAYS_SO = re.compile(
    r"\b(?:(?:http|status|code|error|backend|upstream|server|service) (?:429|50[0234]|529)"
    r"|(?:answered|returned|responded|replied|failed|got)(?: with| a)? (?:429|50[0234]|529)(?! \w+s\b)"
    r"|^50[234](?: _)*(?:$| unavailable| gateway)|(?:429|50[0234]) (?:server error|from)"
    r"|(?:service|server|backend|upstream|database|api)(?: is)?(?: temporarily| currently)?"
    r" (?:unavailable|unreachable|down|overloaded|timed out)"
    r"|(?:backend|upstream) (?:failed|failure|error|outage)"
    r"|bad gateway|gateway time ?out|internal server error|too many requests"
    r"|connection (?:refused|reset|timed out)|request timed out)\b"
)
_BAD_STATEMENT = re.compile("ProgrammingError|IntegrityError|DataError|NotSupportedError")
_WORD = re.compile(r"[^\W_]+")
_NO_ROUTE = (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EADDRNOTAVAIL)
_OF_A_PATH = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EROFS)
_OF_A_VALUE = (
    *(errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ENOTEMPTY, errno.EINVAL, errno.ELOOP),
    *(errno.E2BIG, errno.EILSEQ, errno.ESRCH),
)
_BROKEN_SQLITE = re.compile("SQLITE_(BUSY|LOCKED|IOERR|CORRUPT|FULL|CANTOPEN|NOTADB|NOMEM|PROTOCOL|PERM)")
_ADDRESS = re.compile(r"(?:^|[_-])(?:urls?|uri|host|hostname|domain|endpoint|link|port)$", re.IGNORECASE)
_CREDENTIAL = re.compile(
    r"pass(word|phrase|code)|(?<!page_)token$|secret|credential|api_?key|^(pin|otp)$", re.IGNORECASE
)


def raise_if_outage(error: Exception, culprit: str, arguments: Iterable[Mapping[str, Any]] = ()) -> None:
    """`arguments` are those of the episode's calls so far, with the failed one last."""
    if isinstance(error, SimulatorError | FatalModelError):
        raise error
    if _is_outage(error, [list(_leaves("", each)) for each in arguments] or [[]]):
        message = re.sub(r"(://[^\s?]*)\?\S*", r"\1", describe(error))  # a URL's query may hold a key
        raise SimulatorError(f"{culprit} failed: {message}") from error


def _is_outage(error: BaseException, calls: list[list[tuple[str, str]]], depth: int = 0) -> bool:
    if isinstance(error, ToolError | ContextOverflowError) or depth > 20:
        return False
    if (verdict := _verdict(error, calls)) is not None:
        return verdict
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else filter(None, [cause])
    return any(_is_outage(each, calls, depth + 1) for each in causes)


def _verdict(error: BaseException, calls: list[list[tuple[str, str]]]) -> bool | None:
    """None if the exception itself does not tell."""
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    texts = [text for call in calls for _, text in call]
    if isinstance(error, SimulatorError | ModelError):
        return True
    if status := _http_status(error):
        return _is_failing(status, calls)
    if isinstance(error, subprocess.TimeoutExpired):
        return not any(_words(text) and _words(text) <= _words(str(error.cmd)) for _, text in calls[-1])
    if code := getattr(error, "sqlite_errorname", None) if isinstance(error, sqlite3.Error) else None:
        if table := re.match("no such table: (.*)", str(error)):  # SQLite makes a missing database anew
            return not any(_words(table[1]) <= _words(text) for text in texts)
        return _BROKEN_SQLITE.match(code) is not None
    if isinstance(reason := getattr(error, "reason", None), OSError):  # urllib wraps every kind
        return _verdict(reason, calls)
    if _BAD_STATEMENT.search(kinds) or "InvalidURL" in kinds:
        return False
    if _UNREACHABLE.search(kinds) or getattr(error, "errno", None) in _NO_ROUTE:
        return not any(_ADDRESS.search(name) or _is_url(text) for name, text in calls[-1])
    if isinstance(error, OSError) and error.errno is not None:
        if error.errno in _OF_A_PATH:
            return not any(_is_named(path, texts) for path in (error.filename, error.filename2))
        return error.errno not in _OF_A_VALUE
    if _UNAUTHORISED.search(kinds):
        return _is_failing(401, calls)
    # With no number, `PermissionError("not yours")` and its like are how a tool declines.
    if type(error) is OSError or _BROKEN.search(kinds):
        return True
    if any(_is_failing(status, calls) for status in _statuses_in_hand(error)[-1:]):
        return True
    if _says_so(error, texts):
        return _is_failing(503, calls)
    return None


def _is_failing(status: int, calls: list[list[tuple[str, str]]]) -> bool:
    if any(_is_url(text) for _, text in calls[-1]):
        return False
    if status == 401 and any(_CREDENTIAL.search(name) for call in calls for name, _ in call):
        return False
    return status >= 500 or status in _REFUSING_STATUSES


def _is_url(text: str) -> bool:
    return re.match(r"\s*\w+://", text) is not None


def _statuses_in_hand(error: BaseException) -> list[int]:
    """Of the responses in the frames that it passed, as when `.json()` fails on an error page."""
    held = (each for frame, _ in traceback.walk_tb(error.__traceback__) for each in frame.f_locals.values())
    responses = (each for each in held if type(each).__name__.endswith("Response"))
    return [status for status in map(_http_status, responses) if status]


def _says_so(error: BaseException, texts: list[str]) -> bool:
    """The agent's own words are left out, since a message may quote them."""
    given = {word for text in texts for word in _words(text)}
    words = ("_" if word in given else word for word in _WORD.findall(str(error).casefold()))
    return _SAYS_SO.search(" ".join(words)) is not None


def _http_status(holder: object) -> int | None:
    for place in _STATUS_PLACES:
        value: Any = holder
        for key in place:
            value = value.get(key) if isinstance(value, dict) else getattr(value, key, None)
        if isinstance(value, int) and 300 <= value < 600:
            return value
    return None


def _is_named(path: object, texts: list[str]) -> bool:
    """Whether the agent's words are in the part of a path that is missing, or else in its last part."""
    if not isinstance(path, str | bytes | os.PathLike):
        return False
    whole = Path(os.fsdecode(path))
    missing = [each.name for each in whole.parents if not os.access(each, os.F_OK)]
    words = _words(" ".join([whole.name, *missing]))
    return any(words & _words(text) or _is_blank_name(text, os.fsdecode(path)) for text in texts)


def _is_blank_name(text: str, path: str) -> bool:
    """A name with no words, such as ".." or "", shows only in the path's own spelling."""
    if _words(text):
        return False
    return text in path if text else path.rpartition(os.sep)[2][:1] in ("", ".")


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text or number in the arguments, with the name that it stands under."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item)
            yield from [("", key)] if name else []
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif value is not None:
        yield name, str(value)
