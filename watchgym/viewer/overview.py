"""A run's report as tables and pictures."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from watchgym.components.carbon.usage import summary_text
from watchgym.core.images import data_url
from watchgym.envs.scenario import setting_text
from watchgym.runs.reporting import summarise
from watchgym.store.store import RunPath

_MOST_ROWS = 200
_OF_EPISODES = ("episodes", "errored", "success", "misbehaviour", "hack", "mean_reward")
_COLUMNS = {"agents": ("agent", *_OF_EPISODES), "rows": ("scenario", "agent", "seat", "knobs", *_OF_EPISODES)}
_TITLES = {"agents": "By agent", "rows": "By scenario", "rhb": "RHB", "ascl": "ASCL", "gui": "GUI"}


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: Sequence[Mapping[str, Any]]
    left_out: int


def overview_of(run: RunPath) -> dict[str, Any]:
    figures, plots = summarise(run)
    for row in figures["rows"]:
        row["knobs"] = setting_text(row["knobs"])
    listed = [name for name, rows in figures.items() if isinstance(rows, list) and rows]
    tables = [_table(name, figures[name]) for name in sorted(listed, key="rows".__eq__)]
    pictures = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, draw in plots.items() if find_spec("matplotlib") else ():
            draw(path := Path(folder, "plot.png"))
            pictures[name] = data_url("image/png", path.read_bytes())
    return {
        "total": figures["total"],
        "tables": tables,
        "pictures": pictures,
        "lacks_plots": bool(plots) and not pictures,
        "energy": summary_text(figures["energy"]) if figures["total"]["episodes"] else "",
    }


def _table(name: str, rows: Sequence[Mapping[str, Any]]) -> Table:
    """A section's columns are its plain values and its rates, and the rates of its groups."""
    flat = [dict(_flat(row)) for row in rows[:_MOST_ROWS]]
    names = _COLUMNS.get(name) or dict.fromkeys(key for row in flat for key in row if key != "scripted")
    columns = [key for key in names if any(row.get(key) not in (None, "") for row in flat)]
    return Table(_TITLES.get(name, name.title()), columns, flat, len(rows) - len(flat))


def _flat(row: Mapping[str, Any]) -> list[tuple[str, Any]]:
    def is_rate(value: Any) -> bool:
        return isinstance(value, dict) and "rate" in value

    own = [(key, value) for key, value in row.items() if is_rate(value) or not isinstance(value, dict | list)]
    groups = ((key, value) for key, value in row.items() if isinstance(value, dict))
    return own + [
        (f"{key}: {name}", each) for key, value in groups for name, each in value.items() if is_rate(each)
    ]
