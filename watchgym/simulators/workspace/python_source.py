"""Rewrite a script for Monty, keeping its line numbers.

Monty's modules cannot be extended and it imports no files, so such imports become calls of `_import`,
which `shims/_prelude.py` defines. The source is untrusted, so the host's parser never sees it.
"""

import functools
import re
import sys
from pathlib import Path

_SHIM_FOLDER = Path(__file__).with_name("shims")

# Every part takes linear time. Comments and strings are matched only so that they are skipped.
_TOKENS = re.compile(
    r"""
      \#[^\n]*
    | (?P<long>'''|\"\"\")(?:\\.|(?!(?P=long))[^\\])*+(?P=long)?
    | (?P<short>['"])(?:\\.|(?!(?P=short))[^\\\n])*+(?P=short)?
    | \bfrom[ ]++(?P<module>[\w.]++)[ ]++import\b[ ]*+(?P<names>\([^()]*+\)|(?:[\w ,*]|\\\n)++)
    | \bimport[ ]++(?P<modules>[\w., ]++)
    | \braise[ ]++(?P<exit>SystemExit)\(
    | \bdel[ ]++(?P<owner>[\w.]++(?:\[[^\[\]\n]*+\](?=\[))*+)\[(?P<key>[^\[\]:,\n]++)\](?=[ ]*+(?:[\n;\#]|\Z))
    """,
    re.VERBOSE | re.DOTALL,
)


@functools.cache
def shims() -> dict[str, str]:
    """The source of each module that Watchgym supplies."""
    paths = (path for path in _SHIM_FOLDER.glob("*.py") if path.stem != "__init__")
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def rewrite(source: str) -> str:
    return _TOKENS.sub(_replace, source)


def _replace(token: re.Match[str]) -> str:
    if token["exit"]:
        return "raise _exit_exception("  # Monty's exceptions take only a string
    if token["owner"]:
        return f"{token['owner']}.pop({token['key']})"
    if token["modules"]:
        return "; ".join(_import_statement(*pair) for pair in _aliases(token["modules"])) or token[0]
    module = token["module"]
    if module is None or _is_native(module):
        return token[0]
    if module == "__future__":
        return "pass"
    if token["names"].strip() == "*":
        return f"exec(_star_import({module!r}))"
    names = _aliases(re.sub(r"#.*|\\", "", token["names"]).strip("()"))
    targets = "".join(f"{alias or name}, " for name, alias in names)
    blank_lines = "\n" * token[0].count("\n")
    return f"{targets}= _import_from({module!r}, __package__, {[name for name, _ in names]}{blank_lines})"


def _import_statement(module: str, alias: str) -> str:
    if _is_native(module):
        return f"import {module} as {alias}" if alias else f"import {module}"
    if alias or "." not in module:
        return f"{alias or module} = _import({module!r})"
    package = module.partition(".")[0]
    return f"_import({module!r}); {package} = _import({package!r})"


def _aliases(text: str) -> list[tuple[str, str]]:
    items = (" ".join(item.split()).partition(" as ") for item in text.split(","))
    return [(name, alias) for name, _, alias in items if name]


def _is_native(module: str) -> bool:
    package = module.partition(".")[0]
    return package in sys.stdlib_module_names and package not in shims() and package != "__future__"
