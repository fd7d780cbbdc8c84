"""`_clock`, which `rewrite` calls wherever bashkit would use the host's clock or randomness."""

import base64
import re

from watchgym.simulators.workspace import commands, dates
from watchgym.simulators.workspace.invocation import Invocation, Output

_DAY = 86_400
_NEVER = 10**11
_MAX_RANDOM_BYTES = 1 << 20
_STRING = r'"(?:\\.|[^"\\])*+"'
_AWK_DATE = '"%a %b %e %H:%M:%S %Z %Y"'


def clock(call: Invocation, starts: list[int]) -> Output:
    """`starts` holds when each `time` and `timeout` that is under way began."""
    machine = call.files.machine
    match call.arguments:
        case ["SECONDS", zero]:
            return Output(f"{machine.elapsed - int(zero)}\n")
        case ["EPOCHSECONDS"]:
            return Output(f"{machine.now}\n")
        case ["EPOCHREALTIME"]:
            return Output(f"{machine.now}.000000\n")
        case ["SRANDOM"]:
            return Output(f"{machine.draw().getrandbits(32)}\n")
        case ["start"]:
            starts.append(machine.elapsed)
            return Output()
        case ["report", status] if starts:
            minutes, seconds = divmod(machine.elapsed - starts.pop(), 60)
            return Output(
                "", f"\nreal\t{minutes}m{seconds}.000s\nuser\t0m0.000s\nsys\t0m0.000s\n", int(status)
            )
        case ["timeout", status, duration, command, *_] if starts:
            start, limit = starts.pop(), commands.seconds_of(duration)
            if not 0 < limit < machine.elapsed - start:
                return Output(exit_code=int(status))
            if command != "sleep":
                machine.refuse(f"timeout: {command} ran to its end, although its time was up")
            machine.elapsed = start + round(limit)
            return Output(exit_code=124)
        case ["after" | "until" as bound, test, age, *from_midnight]:
            now = (machine.now // _DAY + 1) * _DAY - 1 if from_midnight else machine.now
            return Output(f"@{_times_of_age(test, age, now)[bound == 'until']}\n")
        case ["date", text]:
            return Output(f"@{dates.parse(text, machine.now)}\n")
        case ["awk", program]:
            return Output(_awk_program(program, machine.now, machine.draw_seed()))
        case ["jq", program]:
            word = rf"({_STRING})|(?<![\w.$/-])now(?![\w./]| *:)"
            return Output(re.sub(word, lambda found: found[1] or f"({machine.now})", program))
        case ["rand", "-hex" | "-base64" as form, count] if int(count) <= _MAX_RANDOM_BYTES:
            data = machine.draw().randbytes(int(count))
            lines = [data.hex()] if form == "-hex" else re.findall(".{1,64}", base64.b64encode(data).decode())
            return Output("".join(f"{line}\n" for line in lines))
    return Output(stderr=f"bash: not supported here: {' '.join(call.arguments)}\n", exit_code=1)


def _times_of_age(test: str, age: str, now: int) -> tuple[int, int]:
    """A file passes a test such as `-mtime -2` if it changed after the first time, up to the second."""
    if not (parts := re.fullmatch(r"([+-]?)(\d{1,9}(?:\.\d+)?)", age)):
        raise ValueError(f"invalid argument `{age}' to `{test}'")
    unit = _DAY if test.endswith("time") else 60
    moment = now - round(float(parts[2]) * unit)
    if parts[1] == "-":
        return moment, _NEVER
    # Days are rounded down, and minutes up.
    if parts[1] == "+":
        return -_NEVER, moment - (_DAY if unit == _DAY else 1)
    return (moment - _DAY, moment) if unit == _DAY else (moment - 1, moment + 59)


def _awk_program(program: str, now: int, seed: int) -> str:
    def replace(found: re.Match[str]) -> str:
        if found["pattern"] is not None:
            return f"strftime({found['pattern'].strip() or _AWK_DATE}, {now})"
        return {"systime": str(now), "srand": f"srand({seed})"}.get(found["name"], found[0])

    calls = rf"{_STRING}|\b(?P<name>systime|srand) *\( *\)|\bstrftime *\((?P<pattern> *(?:{_STRING}|\w*) *)\)"
    return re.sub(calls, replace, program)
