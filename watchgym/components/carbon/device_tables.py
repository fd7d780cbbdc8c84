"""Read a table of devices in the layout of the ML CO2 Impact calculator, trusting none of its figures."""

import os
from pathlib import Path

from watchgym.components.carbon.devices import CPU, Device, find_device
from watchgym.components.carbon.units import (
    PLAIN,
    POWER,
    AmbiguousError,
    compact,
    decimal_mark,
    is_blank,
    quantity,
)
from watchgym.core.errors import UsageError
from watchgym.core.tables import read_table

_POWER_COLUMNS = ("tdpwatts", "tdpw", "powerw", "watts")
_PEAK_COLUMNS = ("peaktflops", "tflops16", "tflops32")
_NUMBER_COLUMNS = (*_POWER_COLUMNS, *_PEAK_COLUMNS, "gflops16perw", "gflops32perw")
_MOST_TFLOPS_PER_WATT = {"peaktflops": 4, "tflops16": 4, "tflops32": 1}


def read_devices(path: str | os.PathLike[str]) -> tuple[list[Device], list[str]]:
    """The devices, and the table's faults. A peak in doubt gives way to the built-in one, or to none."""
    devices: list[Device] = []
    faults: list[str] = []
    header, found = read_table(Path(path).expanduser(), {"name", "tdp_watts", "power_w"}, faults)
    if "name" not in header or not set(map(compact, header)).intersection(_POWER_COLUMNS):
        raise UsageError(f"{path}: a table of devices needs the columns name, and power_w or tdp_watts")
    rows = list(found)
    mark = decimal_mark(v for row in rows for k, v in row.cells.items() if compact(k) in _NUMBER_COLUMNS)
    for place, cells in rows:
        name, numbers, problems = cells["name"], {}, []
        for column, value in cells.items():
            if (key := compact(column)) in _NUMBER_COLUMNS and not is_blank(value):
                units, unit = (POWER, "w") if key in _POWER_COLUMNS else (PLAIN, "")
                try:
                    numbers[key] = quantity(value, units, unit, mark)
                except AmbiguousError as error:
                    raise UsageError(f"{place}: {column}: {error}") from None
                except UsageError as error:
                    problems.append(f"{column}: {error}")
        power = next((numbers[key] for key in _POWER_COLUMNS if key in numbers), None)
        if power is None or not name:
            problems.append(f"no {'power' if name else 'name'}, so the row is left out")
        else:
            devices.append(Device(name, power, _checked_peak(name, power, numbers, problems)))
        faults += [f"{place}: {name}: {problem}" for problem in problems]
    return devices, faults


def _checked_peak(name: str, power: float, numbers: dict[str, float], problems: list[str]) -> float | None:
    peaks = {key: numbers[key] for key in _PEAK_COLUMNS if key in numbers}
    doubts = []
    for key, peak in peaks.items():
        listed, implied = numbers.get(f"g{key[1:]}perw"), 1000 * peak / power
        if peak / power > _MOST_TFLOPS_PER_WATT[key]:
            doubts.append(f"{key}: {peak:g} TFLOP/s is too much for {power:g} W")
        elif listed and not 0.8 < listed / implied < 1.25:
            doubts.append(f"{key}: {peak:g} TFLOP/s at {power:g} W is {implied:.3g} GFLOP/J, not {listed:g}")
    known = find_device(name)
    known_peak = known.peak_tflops if known and known is not CPU else None
    best = max(peaks.values(), default=None)
    if best and known_peak and not 0.7 < best / known_peak < 1.4:
        cause = "it may assume sparsity" if best > known_peak else "it may leave out tensor cores"
        doubts.append(f"the peak of {best:g} TFLOP/s is far from the dense {known_peak:g}; {cause}")
    problems += doubts
    return known_peak if doubts or best is None else best
