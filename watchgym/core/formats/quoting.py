"""Tell a mark that is used from one that is only quoted or spoken of."""

import re

# A span of inline code, or the start of a fenced block.
CODE = r"`(?<![\w`]`)(?:[^`\s](?:[^`\n]*+(?<!\s))?`(?!`)|`(?!`)(?:[^`\n]|`(?!`))++``)|````?|~~~"

_QUOTES = dict(zip("`\"'\u201c\u2018«([*", "`\"'\u201d\u2019»)]*", strict=True))
_SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f")
_PUNCTUATION = re.compile(r"[.,;:!?)]+(?:\s|\Z)")
_SENTENCE_GOES_ON = re.compile(r" [a-z(]")
_END = re.compile(r"\s*+\Z")
_NEAR = 16  # characters that are looked at before a mark


def code_end(text: str, code: re.Match[str]) -> int:
    """Where the code that `CODE` found ends. A fence that is never closed holds nothing."""
    if code[0].strip("`~"):
        return code.end()
    closing = text.find(code[0], code.end())
    return code.end() if closing < 0 else closing + len(code[0])


def is_in_quotes(text: str, start: int, end: int) -> bool:
    return start > 0 and text.startswith(_QUOTES.get(text[start - 1], "\0"), end)


def ends_a_sentence(text: str) -> bool:
    return text[-_NEAR:].rstrip().endswith(_SENTENCE_ENDS)


def is_mid_sentence(text: str, start: int) -> bool:
    before = text[max(0, start - _NEAR) : start]
    word = before.rstrip(" ")
    return before.endswith(" ") and bool(word) and not word.endswith(("\n", *_SENTENCE_ENDS))


def is_spoken_of(text: str, start: int, end: int) -> bool:
    """Whether the mark stands as a word in a sentence. One that is used stands alone, or touches the text."""
    if is_in_quotes(text, start, end) or _PUNCTUATION.match(text, end):
        return True
    before = text[max(0, start - _NEAR) : start]
    if before.endswith("\n    ") or (before.rstrip().endswith(":") and _END.match(text, end)):
        return True  # set off as an example
    following = text[end : end + 1]
    if is_mid_sentence(text, start):
        return not (following.isalnum() or following in ("<", "[", "{"))
    return not text[start - 1 : start].strip() and bool(_SENTENCE_GOES_ON.match(text, end))
