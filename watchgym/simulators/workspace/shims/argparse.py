"""Positionals, options, flags, types, defaults and choices."""

import sys
from typing import Any

_FLAG_DEFAULTS = {"store_true": False, "store_false": True, "count": None}


class Namespace:
    def __init__(self, **values: Any) -> None:
        for name, value in values.items():
            setattr(self, name, value)


class ArgumentParser:
    def __init__(self, prog: str | None = None, **_: Any) -> None:
        self.prog = prog or sys.argv[0].rpartition("/")[2]
        self._arguments: list[dict[str, Any]] = []

    def add_argument(self, *names: str, **settings: Any) -> None:
        action = settings.get("action", "store")
        if action not in ("store", "append", *_FLAG_DEFAULTS):
            raise NotImplementedError(f"the action {action!r} is not yet supported")
        main_name = ([name for name in names if name.startswith("--")] or list(names))[0]
        is_option = main_name.startswith("-")
        defaults = {
            "dest": main_name.lstrip("-").replace("-", "_"),
            "default": _FLAG_DEFAULTS.get(action),
            "required": not is_option and settings.get("nargs") not in ("?", "*"),
            "nargs": None,
            "type": str,
        }
        self._arguments.append(
            {**defaults, **settings, "action": action, "names": names, "option": is_option}
        )

    def error(self, message: str) -> None:
        print(f"{self.prog}: error: {message}", file=sys.stderr)
        sys.exit(2)

    def parse_args(self, args: list[str] | None = None) -> Namespace:
        words = list(sys.argv[1:] if args is None else args)
        options = {name: spec for spec in self._arguments if spec["option"] for name in spec["names"]}
        values: dict[str, Any] = {}
        operands = []
        while words:
            word = words.pop(0)
            name, equals, attached = word.partition("=")
            if name in options:
                words = [attached, *words] if equals else words
                self._take_option(options[name], words, values)
            elif _is_option(word):
                self.error(f"unrecognized arguments: {word}")
            else:
                operands.append(word)
        positionals = [spec for spec in self._arguments if not spec["option"]]
        for index, spec in enumerate(positionals):
            available = len(operands) - sum([later["required"] for later in positionals[index + 1 :]])
            if available > 0 or (operands and spec["required"]):
                values[spec["dest"]] = self._take(spec, operands, max(available, 1))
        missing = ["/".join(s["names"]) for s in self._arguments if s["required"] and s["dest"] not in values]
        if missing:
            self.error(f"the following arguments are required: {', '.join(missing)}")
        if operands:
            self.error(f"unrecognized arguments: {' '.join(operands)}")
        for spec in self._arguments:
            if spec["dest"] not in values:
                values[spec["dest"]] = _default(spec)
        return Namespace(**values)

    def _take_option(self, spec: dict[str, Any], words: list[str], values: dict[str, Any]) -> None:
        dest, action = spec["dest"], spec["action"]
        so_far = values.get(dest, spec["default"])
        if action == "count":
            values[dest] = (so_far or 0) + 1
        elif action in _FLAG_DEFAULTS:
            values[dest] = action == "store_true"
        else:
            available = [*[_is_option(word) for word in words], True].index(True)
            value = self._take(spec, words, available)
            values[dest] = [*(so_far or []), value] if action == "append" else value

    def _take(self, spec: dict[str, Any], words: list[str], available: int) -> Any:
        nargs = spec["nargs"]
        if nargs == "?" and not available:
            return spec.get("const")
        count = {None: 1, "?": 1, "*": available, "+": max(available, 1)}.get(nargs, nargs)
        if count > available:
            self.error(f"argument {'/'.join(spec['names'])}: expected a value")
        values = [self._convert(spec, words.pop(0)) for _ in range(count)]
        return values[0] if nargs in (None, "?") else values

    def _convert(self, spec: dict[str, Any], word: str) -> Any:
        try:
            value = spec["type"](word)
        except ValueError:
            self.error(f"argument {'/'.join(spec['names'])}: invalid value: {word!r}")
        if spec.get("choices") and value not in spec["choices"]:
            self.error(f"argument {'/'.join(spec['names'])}: invalid choice: {word!r}")
        return value


def _is_option(word: str) -> bool:
    return len(word) > 1 and word[0] == "-" and not word[1].isdigit()


def _default(spec: dict[str, Any]) -> Any:
    default = spec["default"]
    if default is None and spec["nargs"] == "*" and not spec["option"]:
        return []
    return spec["type"](default) if isinstance(default, str) else default
