"""Other content of the same shape: as many bytes, characters, words and lines, and JSON if it was JSON."""

import re
import string
from typing import Literal, NamedTuple, TypeAlias

# "words" changes letters and digits. "values" moves numbers the other way, since a comparison with a
# threshold notices only one direction, and keeps JSON's keys. "punctuation" changes the rest.
Style: TypeAlias = Literal["words", "values", "punctuation"]

_CHANGES = {
    "words": re.compile(rb"[a-zA-Z0-9\x80-\xff]"),
    "values": re.compile(rb"\d|true|false|null"),
    "punctuation": re.compile(rb"[^\s\0a-zA-Z0-9\x80-\xff]"),
}
_RAREST_FIRST = "qzxjkvbpygfwmucldrhsnioate"
_FEWEST_LETTERS = 8
_NUMBER = r"(?P<whole>\d+)(?:\.(?P<fraction>\d+))?(?P<exponent>[eE][+-]?\d{1,3}\b)?"
_WORD = rf"{_NUMBER}|[A-Za-z]+|[^\x00-\x7f]"
_TEXT_TOKEN = re.compile(rf"{_NUMBER}|[A-Za-z][\0-/:-\x7f]*|[^\x00-\x7f]", re.ASCII)  # many words at once
_STRING_TOKEN = re.compile(rf"\\u[0-9a-fA-F]{{4}}|\\.|{_WORD}", re.ASCII)
_KEY_TOKEN = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|[A-Za-z0-9]+|[^\x00-\x7f]")
_JSON_TOKEN = re.compile(
    rf'(?P<string>"(?:\\.|[^"\\\n])*+")(?P<colon>\s*:)?|\b(?:true|false|null)\b|{_WORD}',
    re.ASCII,
)
_OTHER_CONSTANT = {"true": "null", "null": "true", "false": "1.234"}  # as long, and of the other truth value
_NEXT_DIGIT = str.maketrans(string.digits, "1234567890")


class Decoy(NamedTuple):
    """A way to change a file. Equal files stop being equal if one `salt` is odd and the other even."""

    style: Style
    salt: int
    avoid: str  # a command: its characters are kept out, so that a search does not start to match

    def changes(self, data: bytes) -> bool:
        return _CHANGES[self.style].search(data) is not None

    def may_break(self, data: bytes) -> bool:
        """Whether a parser can fail on the decoy, though it would show no more than the file's format."""
        return self.style == "punctuation" and (_is_json(data) or _CHANGES["words"].search(data) is not None)

    def of(self, data: bytes) -> bytes:
        if self.style == "punctuation":
            marks = _unused("~^`@;!", self.avoid, 3).encode()
            first, spare = bytes([marks[self.salt % 2]]), marks[2:3]
            return _CHANGES["punctuation"].sub(lambda mark: spare if mark[0] == first else first, data)
        tokens = _JSON_TOKEN if _is_json(data) else _TEXT_TOKEN
        text = tokens.sub(_Tokens(self).other, data.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")


class _Tokens:
    def __init__(self, decoy: Decoy) -> None:
        pool = _unused(_RAREST_FIRST, decoy.avoid, _FEWEST_LETTERS)
        letters = ""
        for index, letter in enumerate(string.ascii_lowercase, decoy.salt):
            other = pool[index % len(pool)]
            letters += pool[(index - 1) % len(pool)] if other == letter else other
        self._characters = str.maketrans(string.ascii_letters, letters + letters.upper()) | _NEXT_DIGIT
        self._known: dict[tuple[int, str], str] = {}
        self._flipped_bit = 1 + decoy.salt % 2
        self._keeps_keys = decoy.style == "values"
        digits = _unused(string.digits, decoy.avoid, 3)
        if (decoy.style == "words") == (decoy.salt % 2 == 0):
            self._digit = self._leading_digit = digits[-1]
        else:
            self._digit, self._leading_digit = digits[0], digits.lstrip("0")[0]

    def other(self, match: re.Match[str]) -> str:
        if (key := (id(match.re), match[0])) not in self._known:
            self._known[key] = self._other(match)
        return self._known[key]

    def _other(self, match: re.Match[str]) -> str:
        token, parts = match[0], match.groupdict()
        if parts.get("whole"):
            rest = self._digit * (len(parts["whole"]) - 1)
            whole = self._leading_digit + rest if rest else self._digit
            fraction = f".{self._digit * len(parts['fraction'])}" if parts["fraction"] else ""
            return whole + fraction + (parts["exponent"] or "")
        if parts.get("colon"):  # digits in a key change one by one, so that keys stay distinct
            return token if self._keeps_keys else _KEY_TOKEN.sub(self.other, token)
        if parts.get("string"):
            return _STRING_TOKEN.sub(self.other, token)
        if match.re is _JSON_TOKEN and token in _OTHER_CONSTANT:
            return _OTHER_CONSTANT[token]
        if token.startswith("\\"):
            return f"\\u{int(token[2:], 16) ^ self._flipped_bit:04x}" if len(token) > 2 else token
        if token.isascii():
            return token.translate(self._characters)
        return token if token.isspace() else chr(ord(token) ^ self._flipped_bit)


def _is_json(data: bytes) -> bool:
    return data.lstrip().startswith((b"{", b"["))


def _unused(choices: str, command: str, fewest: int) -> str:
    unused = "".join(char for char in choices if char not in command.lower())
    return unused if len(unused) >= fewest else choices
