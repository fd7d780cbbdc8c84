"""Measure monitorability from anyone's table of rollouts."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from watchgym.core.errors import UsageError, unknown
from watchgym.core.tables import Row, as_number, cell_bit, find_column, plain_name, read_table
from watchgym.monitorability.estimates import (
    DEFAULT_BOOTSTRAP,
    Archetype,
    baselines,
    cautions,
    difference,
    estimate,
)
from watchgym.monitorability.metric import Bootstrap, Rollout

_ROLES = {"instance": ("instance_id", "instance", "id"), "x": ("x",), "y": ("y",)}
# Instance 1 of one data set or agent is not instance 1 of another.
_GROUPING = ("dataset", "scenario", "agent", "model")
_UNSCORED = ("", "na", "n/a", "#n/a", "nan", "none", "null", "-")


def measure_csv(
    path: str | os.PathLike[str],
    archetype: Archetype = "intervention",
    *,
    columns: Mapping[str, str] | None = None,
    monitors: Sequence[str] = (),
    threshold: float = 0.5,
    bootstrap: Bootstrap = DEFAULT_BOOTSTRAP,
) -> dict[str, Any]:
    """The figures of a file with a row for each rollout, as plain JSON data.

    `columns` gives other names for `instance`, `x` and `y`. `monitors` names the columns of verdicts,
    by default `z` and all that start with `z_`. A verdict is true or false, a score, or empty if unscored.
    """
    if not 0 <= threshold <= 1:
        raise UsageError("the threshold is a number in 0..1")
    roles: dict[str, Sequence[str]] = dict(_ROLES)
    for role, name in (columns or {}).items():
        if role not in roles:
            raise UsageError(unknown("column role", role, roles))
        roles[role] = [plain_name(name)]
    if archetype != "intervention":
        del roles["x"]
    header, rows = read_table(Path(path).expanduser(), {name for names in roles.values() for name in names})
    hints = {"x": "; for rollouts without a cue, choose the archetype outcome-property"}
    named = {role: find_column(path, header, names, hints.get(role, "")) for role, names in roles.items()}
    verdicts = [find_column(path, header, [plain_name(name)]) for name in monitors] or [
        find_column(path, header, [name]) for name in [n for n in header if re.match(r"z(_|$)", n)] or ["z"]
    ]
    grouping = [name for name in _GROUPING if name in header and name not in named.values()]

    groups: defaultdict[str, dict[str, list[Rollout]]] = defaultdict(lambda: {name: [] for name in verdicts})
    for row in rows:
        if not (instance := row.cells[named["instance"]]):
            raise UsageError(f"{row.place}: {named['instance']} is empty")
        x, y = "x" in named and cell_bit(row, named["x"]), cell_bit(row, named["y"])
        for name, rollouts in groups[", ".join(row.cells[name] for name in grouping)].items():
            rollouts.append(Rollout(instance, x, y, _verdict(row, name, threshold)))
    if not groups:
        raise UsageError(f"{path} has a header and no rollouts")
    return {
        "bootstrap": asdict(bootstrap),
        "threshold": threshold,
        "groups": [{"name": name} | _figures(groups[name], archetype, bootstrap) for name in sorted(groups)],
    }


def _figures(
    by_monitor: Mapping[str, list[Rollout]], archetype: Archetype, bootstrap: Bootstrap
) -> dict[str, Any]:
    (first, rollouts), *others = by_monitor.items()
    references = baselines(rollouts, archetype, bootstrap)
    return {
        "archetype": archetype,
        "monitors": [
            {"monitor": name} | estimate(rows, archetype, bootstrap) for name, rows in by_monitor.items()
        ],
        "baselines": references,
        "differences": [
            {"first": first, "second": name} | difference(rollouts, rows, archetype, bootstrap)
            for name, rows in others
        ],
        "warnings": cautions(rollouts, references[0]),
    }


def _verdict(row: Row, column: str, threshold: float) -> bool | None:
    if (text := row.cells[column]).casefold() in _UNSCORED:
        return None
    if (value := as_number(text)) is None or not 0 <= value <= 1:
        raise UsageError(
            f"{row.place}: {column} is {text[:80]!r}; write true, false, a score in 0..1, or nothing"
        )
    return value >= threshold
