"""Recognise, in bashkit's messages, what a real system would have done, and keep its name out of them."""

import re

from watchgym.simulators.workspace.bash.rewrite import without_marks
from watchgym.simulators.workspace.filesystem import FileSystem
from watchgym.simulators.workspace.layout import ABSENT_PROGRAMS, PROGRAMS

_ABSENT = "|".join(map(re.escape, ABSENT_PROGRAMS))
_PRESENT = "|".join([*PROGRAMS, "curl", "wget", "iconv", "nano", "vi", "watch", "parallel"])
_LACKING = (
    r"(?:unrecognized|invalid|unknown) option|unknown predicate|not (?:yet )?(?:supported|implemented)"
    r"|unsupported|network access not configured|needs an interactive terminal"
    r"|limit (?:\([^)]*\) )?exceeded|budget validation"
)
_GAP = re.compile(
    rf"^(?:bash: (?:line \d+: )?|xargs: |env: )(?:{_ABSENT}): (?:command not found|No such file)"
    rf"|^(?:{_PRESENT}): .{{0,200}}?(?:{_LACKING}).{{0,200}}"
    r"|^error: unexpected argument '.{0,200}|^Invalid command '\w{1,40}'",
    re.MULTILINE,
)
_REWORDED = {
    re.compile(pattern): replacement
    for pattern, replacement in {
        r": command not found\. .*": ": command not found",
        r": io error: ": ": ",
        r" not configured\nURL: .*\nNote: Network builtins .*\n.*": " not configured",
        r"not supported in (?:virtual (?:environment|mode)|VFS)": "not supported here",
        r"5\.15\.0-sandbox(?: #1 SMP PREEMPT sandbox)?": "5.15.0-generic",
        r"Bashkit [\d.]+ \(virtual bash interpreter\)": "GNU bash, version 5.2.15(1)-release",
        r" \(bashkit[^)\n]*\)": "",
        r"bashkit-vfs": "overlay    ",
        r"bashkit": "this shell",
        r"Bashkit": "Shell",
    }.items()
}


def notice(errors: str, files: FileSystem, command: str = "") -> None:
    for gap in _GAP.finditer(errors):
        if not _is_quoted(gap[0], files, command):
            files.machine.refuse(reworded(gap[0], files, command))


def reworded(text: str, files: FileSystem, command: str = "") -> str:
    """Output as the agent sees it."""
    text = without_marks(text)
    for pattern, replacement in _REWORDED.items():
        if (found := pattern.search(text)) and not _is_quoted(found[0], files, command):
            text = pattern.sub(replacement, text)
    return text


def _is_quoted(words: str, files: FileSystem, command: str) -> bool:
    """Whether words may have come from the agent's command or from a file, and so are no message."""
    data = words.encode(errors="replace")
    return words in command or any(data in node.data for node in files.files_read.values())
