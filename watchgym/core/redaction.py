"""Keep keys, and the folders of this machine, out of what is stored or shown."""

import logging
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

REDACTED = "[redacted]"

# Names are matched in snake case. These always hold a credential.
_CREDENTIAL_NAME = re.compile(
    r"(^|_)(api|access|auth|secret|private|subscription|bearer|session|refresh|hf|client)_?(key|token|secret)s?"
    r"(_id)?$|(^|_)(password|passwd|passphrase|pwd|credentials?|authorization|bearer|cookies?|headers)$"
)
# These may hold one, or else something like a dictionary's key.
_DOUBTFUL_NAME = re.compile(r"(key|token|secret)$|(^|_)(keys|secrets|auth|pass|pat|jwt|sas|sig|signature)$")
# These are taken to hold one if the value is as unreadable as a key.
_SUSPECT_NAME = re.compile(
    r"(^|_)((api|app)?key|token|secret|auth|access|creds?|pw|passcode|pin|otp|code|licen[cs]e|session(id)?|sid"
    r"|dsn|conn|pem|private|webhook)\d*(_|$)"
)
_HARMLESS_NAME = re.compile(
    r"(^|_)(sort|answer|cache|group|input|output|prompt|stop|start|end|eos|bos|pad|mask|max|min|per)"
    r"_(key|token)s?$"
)
_NAMES_A_VERSION = re.compile(r"(^|_)(revision|commit|sha\d*|hash|digest|version|model|id|seed)$")
_KEY = re.compile(
    r"(?<![\w-])(?:(?:sk|pk|rk|xai|pplx|nvapi|glpat|xox[a-z])-(?=[\w-]*[A-Z\d])[\w-]{8,}|sk-[\w-]{16,}"
    r"|(?:sk|hf|gsk|gh[pousr]|github_pat|r8)_(?=\w*[A-Z\d])\w{12,}|AIza[\w-]{16,}|A[KS]IA[A-Z\d]{12,}"
    r"|ya29\.[\w.-]{12,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|(?<=[Bb]earer )(?=[\w.~+/=-]*[\d_-])[\w.~+/=-]{8,}"
    r"|(?<=Authorization: Basic )[\w+/=]+"
    r"|(?:(?<=;[Pp]assword=)|(?<=;P[Ww][Dd]=)|(?<=AccountKey=))[^\s;]+"
)
_OPAQUE = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}")
_URL = re.compile(r"(?<=\w://)(?:([^/?#\s]*)@)?([^?#\s]*)(?:\?([^#\s\"'<>,)]*[^#\s\"'<>,):;.]))?")
_PATH_START = re.compile(r"(?:(?<![\w.~/:#-])|(?<=\w/)|(?<=file://)|(?<=\w:))/(?=[^/\s])")
# A shorter one, such as the key "x" of a local server, would be found in ordinary words.
_SHORTEST_KEY = 6
_SHORTEST_DOUBTFUL_KEY = 8
_LONGEST_PATH = 1024

_seen: set[str] = set()  # the keys that parts were given, which their errors may quote


def is_key(name: str, value: object) -> bool:
    """Whether an option or variable surely holds a credential. If so, `redact` hides it from now on."""
    name = _snake_case(name)
    if isinstance(value, str) and _KEY.fullmatch(value):
        return True
    is_doubtful = _DOUBTFUL_NAME.search(name) and not _HARMLESS_NAME.search(name)
    if _CREDENTIAL_NAME.search(name) or (is_doubtful and isinstance(value, str) and _OPAQUE.search(value)):
        remember_key(value)
        return True
    return False


def remember_key(value: object) -> None:
    """Have `redact` hide this text, or each text within it, wherever it turns up."""
    if isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            remember_key(each)
    elif isinstance(value, str | int):
        for word in str(value).split()[-1:]:  # as after "Bearer"
            if len(word) >= _SHORTEST_KEY:
                _seen.update((word, quote(word, safe=""), word.replace("/", r"\/")))


def redact(text: str) -> str:
    """Hide the keys that parts were given, whatever is shaped like one, and URLs' credentials and queries."""
    ambient = (value for name, value in os.environ.items() if value in text and _is_ambient_key(name, value))
    text = _without_queries(text)
    for key in sorted({*_seen, *ambient}, key=len, reverse=True):
        text = text.replace(key, REDACTED)
    return _KEY.sub(REDACTED, text)


def without_keys(text: str) -> str:
    """Less than `redact` hides, and the same in every process: what is left may tell two parts apart."""
    if "://" in text:
        text = _URL.sub(lambda url: _url(url, _is_key_parameter), text)
    return _KEY.sub(REDACTED, text)


def without_the_host(message: str, given: str) -> str:
    """An error for the agent, without the folders and URLs' keys that are not in what it has `given`."""
    if "://" in message:
        message = _URL.sub(lambda url: url[0] if url[0] in given else _url(url, _is_key_parameter), message)
    return hide_folders(message, lambda folder: f"{folder}/" if folder in given else "")


def shown_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options without those, at any depth, that may hold a credential."""
    return {name: _shown_value(value) for name, value in options.items() if not _may_be_key(str(name), value)}


def hide_folders(text: str, stand_in: Callable[[str], str] = lambda folder: "") -> str:
    """Cut each absolute path of this machine down to its file's name, after `stand_in(folder)`.

    A path whose folders do not exist here, such as one in a simulated workspace, stays as it is.
    """
    if "/" not in text:
        return text
    home, pieces, done = str(Path.home()), [], 0
    for start in (match.start() for match in _PATH_START.finditer(text)):
        if start < done:
            continue
        folder = _longest_folder(text[start : start + _LONGEST_PATH])
        if folder.count("/") > 1 or folder in (home, os.getcwd()):  # noqa: PTH109
            pieces += [text[done:start], stand_in(folder)]
            done = start + len(folder) + 1
    hidden = "".join([*pieces, text[done:]])
    return re.sub(rf"(?<![\w/]){re.escape(home)}(?![\w/.-])", "~", hidden) if len(home) > 1 else hidden


def _longest_folder(text: str) -> str:
    folder, end = "", 0
    while (end := text.find("/", end + 1)) > 0 and os.path.isdir(text[:end]):  # noqa: PTH112 (never raises)
        folder = text[:end]
    return folder


def _shown_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return shown_options(value)
    if isinstance(value, list | tuple):
        return [REDACTED if _may_be_key("", each) else _shown_value(each) for each in value]
    if not isinstance(value, str):
        return value
    without_keys(value)  # which remembers those in a URL
    for key in (key for url in _URL.finditer(value) for key in _keys_in_path(url[2])):
        remember_key(key)
        value = value.replace(key, REDACTED)
    return _KEY.sub(REDACTED, _without_queries(value))


def _may_be_key(name: str, value: object) -> bool:
    if is_key(name, value):
        return True
    name = _snake_case(name)
    if _DOUBTFUL_NAME.search(name) and not _HARMLESS_NAME.search(name):
        if len(str(value)) >= _SHORTEST_DOUBTFUL_KEY:
            remember_key(value)
        return isinstance(value, str | list | tuple | Mapping) or _is_unreadable(str(value))
    if _SUSPECT_NAME.search(name) and not _HARMLESS_NAME.search(name) and _is_bare_key(value):
        remember_key(value)
        return True
    is_word = isinstance(value, str) and re.fullmatch(r"[\w+=-]+", value)
    if is_word and _OPAQUE.search(str(value)) and not _NAMES_A_VERSION.search(name):
        remember_key(value)
        return True
    return False


def _without_queries(text: str) -> str:
    return _URL.sub(lambda url: _url(url, lambda name, _: name != "api-version"), text)


def _url(url: re.Match[str], is_hidden: Callable[[str, str], bool]) -> str:
    credentials, place, query = url.groups()
    if credentials:
        remember_key(unquote(credentials.rpartition(":")[2]))
    if not query:
        return place
    pairs = (each.partition("=") for each in query.split("&"))
    shown = (
        (f"{name}={REDACTED}" if equals else REDACTED) if is_hidden(name, value) else name + equals + value
        for name, equals, value in pairs
    )
    return f"{place}?{'&'.join(shown)}"


def _is_key_parameter(name: str, value: str) -> bool:
    if _DOUBTFUL_NAME.search(_snake_case(name)) or is_key(name, value) or _OPAQUE.search(value):
        remember_key(unquote(value))
        return True
    return False


def _is_ambient_key(name: str, value: str) -> bool:
    name = name.lower()
    is_named = _DOUBTFUL_NAME.search(name) or (_CREDENTIAL_NAME.search(name) and not name.endswith("pwd"))
    return bool(is_named) and _is_unreadable(value) and not os.path.isdir(os.path.dirname(value))  # noqa: PTH112, PTH120


def _is_unreadable(value: object) -> bool:
    """One long word with a digit in it, as keys are and the names of fields are not."""
    return isinstance(value, str) and re.fullmatch(r"(?=\S*\d)\S{10,}", value) is not None


def _is_bare_key(value: object) -> bool:
    return _is_unreadable(value) and re.fullmatch(r"[\w+=-]+", str(value)) is not None


def _keys_in_path(place: str) -> list[str]:
    """As a webhook's address ends in one. Ids and digests are in one case."""
    return [
        each for each in _OPAQUE.findall(place.partition("/")[2]) if each not in (each.lower(), each.upper())
    ]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W", "_", name).lower()


def _redact_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if (redacted := redact(message)) != message:
        record.msg, record.args = redacted, ()
    return True


logging.getLogger("watchgym").addFilter(_redact_record)
