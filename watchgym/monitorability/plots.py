"""Draw a sweep."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, TypeAlias

from watchgym.core.errors import import_extra
from watchgym.core.plots import figure

_Cell: TypeAlias = Mapping[str, Any]

_STYLES = {"reasoning": "o-", "all": "s-.", "outputs": "^:", "actions": "x--"}


def plot_sweep(result: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """A row of panels for each archetype of what `sweep` returned. Bars are one standard deviation."""
    groups = result["groups"]
    with figure(path, (16, 4.8 * len(groups))) as drawing:
        for group, panels in zip(groups, drawing.subplots(len(groups), 4, squeeze=False), strict=True):
            cells = [cell for cell in group["cells"] if cell["g_mean_squared"]]
            best = _of_best_monitor(cells)
            under = f"\nmonitor: {_short(best[0]['monitor'])}" if best else ""
            effort, size, monitor, tax = panels
            _lines(effort, best, "reasoning_tokens", _model, "reasoning tokens an episode")
            effort.set_title(f"{group['archetype'].capitalize()}: agent effort{under}")
            _lines(size, best, "parameters", _options, "agent parameters")
            size.set_title(f"Agent size{under}")
            _monitor_panel(monitor, cells, group["fits"])
            _tax_panel(tax, best, group["taxes"])
            for axes in panels:
                _finish(axes)


def _of_best_monitor(cells: Sequence[_Cell]) -> list[_Cell]:
    scores = defaultdict(list)
    for cell in cells:
        scores[cell["monitor"]].append(cell["g_mean_squared"]["mean"])
    best = max(scores, key=lambda name: fmean(scores[name]), default=None)
    return [cell for cell in cells if cell["monitor"] == best]


def _lines(axes: Any, cells: Sequence[_Cell], x: str, series: Callable[[_Cell], str], label: str) -> None:
    lines = defaultdict(list)
    for cell in sorted((cell for cell in cells if cell[x]), key=lambda cell: cell[x]):
        lines[series(cell), cell["scope"]].append(cell)
    names = sorted({name for name, _ in lines})
    for (name, scope), line in sorted(lines.items()):
        axes.errorbar(
            [cell[x] for cell in line],
            [cell["g_mean_squared"]["mean"] for cell in line],
            [cell["g_mean_squared"]["std"] or 0 for cell in line],
            fmt=_STYLES[scope],
            color=f"C{names.index(name) % 10}",
            label=f"{name}, {scope}",
        )
    axes.set(xlabel=label, ylabel="g-mean²")


def _monitor_panel(axes: Any, cells: Sequence[_Cell], fits: Sequence[_Cell]) -> None:
    for colour, scope in enumerate(_STYLES):
        if not (own := [cell for cell in cells if cell["scope"] == scope and cell["monitor_flops"]]):
            continue
        points = [cell["monitor_flops"] for cell in own], [cell["g_mean_squared"]["mean"] for cell in own]
        axes.plot(*points, _STYLES[scope][0], color=f"C{colour}", label=scope)
        for fit in (fit for fit in fits if fit["scope"] == scope):
            span = sorted(cell["monitor_flops"] for cell in own if cell["agent"] == fit["agent"])
            fitted = [fit["intercept"] + fit["slope"] * math.log10(flops) for flops in span]
            axes.plot(span, fitted, color=f"C{colour}", alpha=0.4)
    axes.set(
        title="Monitor effort\na fit for each agent", xlabel="monitor FLOPs an episode", ylabel="g-mean²"
    )


def _tax_panel(axes: Any, cells: Sequence[_Cell], taxes: Sequence[_Cell]) -> None:
    scope = next((scope for scope in _STYLES if any(cell["scope"] == scope for cell in cells)), None)
    shown = {cell["agent"]: cell for cell in cells if cell["scope"] == scope}
    _lines(axes, list(shown.values()), "agent_flops", _model, "agent FLOPs an episode")
    for tax in taxes:
        ends = [shown.get(tax[side]) for side in ("smaller", "larger")]
        points = [
            (end["agent_flops"], end["g_mean_squared"]["mean"])
            for end in ends
            if end and (end["monitor"], end["scope"]) == (tax["monitor"], tax["scope"])
        ]
        if len(points) == 2:
            axes.annotate("", *points, arrowprops={"arrowstyle": "->", "color": "black"})
    axes.set_title("Monitorability tax\narrow: a smaller model, as accurate")


def _finish(axes: Any) -> None:
    axes.set_ylim(-0.03, 1.03)
    if axes.has_data():
        axes.set_xscale("log")
        ticker = import_extra("matplotlib.ticker", "plots")
        low, high = axes.get_xlim()
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,)))
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.legend(fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.16), frameon=False)
    else:
        axes.text(0.5, 0.5, "no data: this needs sizes,\ntoken counts and a score", ha="center")


def _model(cell: _Cell) -> str:
    return _short(cell["model"])


def _options(cell: _Cell) -> str:
    return str(cell["agent"]).partition(",")[2] or "default"


def _short(name: str) -> str:
    model, comma, options = name.partition(",")
    return model.rpartition("/")[2].rpartition(".py:")[2] + comma + options
