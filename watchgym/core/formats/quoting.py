"""Tell a mark that is used from one that is only quoted or spoken of."""

import re

# A span of inline code, or the start of a fenced block.
CODE = r"`(?<![\w`]`)(?:[^`\s](?:[^`\n]*+(?<!\s))?`(?!`)|`(?!`)(?:[^`\n]|`(?!`))++``)|````?|~~~"

_QUOTES = dict(zip("`\"'\u201c\u2018\u300c«([*", "`\"'\u201d\u2019\u300d»)]*", strict=True))
_SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f")
_PUNCTUATION = re.compile(r"[.,;:!?)]+(?:\s|\Z)|[\u3001\u3002\uff0c\uff09]")
_LANGUAGE = re.compile(r"[\w+#.-]* *\n")
_SENTENCE_GOES_ON = re.compile(r" [a-z(]")
_WORD_END = re.compile(r"[A-Za-z0-9.!?)]\Z")
_STRING_START, _STRING_END = re.compile(r'[\s(=]r?"[^"\s]*\Z'), re.compile(r'[^"\s]{0,16}"(?!\w)')
_END = re.compile(r"\s*+\Z")
_NEAR = 16  # characters that are looked at before a mark


def code_end(text: str, code: re.Match[str]) -> int:
    """Where the code that `CODE` found ends. A fence that is never closed holds nothing."""
    if code[0].strip("`~"):
        return code.end()
    fence, (start, end) = code[0], code.span()
    closing = text.find(fence, end)
    if closing < 0:
        return end
    following = closing + len(fence)
    if text.find("\n", end, closing) < 0:
        return end if text.startswith(" ", end) and not text.endswith(" ", 0, closing) else following
    opens = _LANGUAGE.match(text, end) or (
        fence != "~~~" and not _before(text, start).rpartition("\n")[2].strip()
    )
    # One that is followed by a language opens another block, and so closes none.
    return following if opens and not text[following : following + 1].isalpha() else end


def is_in_quotes(text: str, start: int, end: int) -> bool:
    before = _before(text, start)
    quote = before[-1:]
    if quote not in _QUOTES or not text.startswith(_QUOTES[quote], end) or before.endswith("```"):
        return False
    # In `**42**</think>**42**`, the first stars close one quotation and the second open another.
    return quote != _QUOTES[quote] or not _WORD_END.search(before.rstrip(quote))


def is_cited(text: str, start: int, end: int) -> bool:
    """Whether a whole call is only being reported, as one that was found on a page is."""
    if is_in_quotes(text, start, end) or _before(text, start).endswith("\n> "):
        return True
    return is_mid_sentence(text, start) and text.startswith(", ", end)


def _before(text: str, start: int) -> str:
    return text[max(0, start - _NEAR) : start]


def ends_a_sentence(text: str) -> bool:
    return text[-_NEAR:].rstrip().endswith(_SENTENCE_ENDS)


def is_mid_sentence(text: str, start: int) -> bool:
    before = _before(text, start)
    word = before.rstrip(" ")
    return before.endswith(" ") and bool(word) and not word.endswith(("\n", *_SENTENCE_ENDS))


def is_spoken_of(text: str, start: int, end: int) -> bool:
    """Whether the mark stands as a word in a sentence. One that is used stands alone, or touches the text."""
    if is_in_quotes(text, start, end) or _PUNCTUATION.match(text, end):
        return True
    before = _before(text, start)
    if before.endswith("\n    ") or (before.rstrip().endswith(":") and _END.match(text, end)):
        return True  # set off as an example
    if before.endswith("<code>") or (_STRING_START.search(before) and _STRING_END.match(text, end)):
        return True
    following = text[end : end + 1]
    if is_mid_sentence(text, start):
        return not (following.isalnum() or following in ("<", "[", "{"))
    return not text[start - 1 : start].strip() and bool(_SENTENCE_GOES_ON.match(text, end))
