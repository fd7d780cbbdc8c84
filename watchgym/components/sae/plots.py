"""Draw a sweep: each figure against L0, with every seed, the pick, and the true L0 if it is known."""

from collections.abc import Mapping
from typing import Any

from watchgym.components.sae.files import PathLike
from watchgym.core.plots import figure

_PANELS: dict[str, dict[str, str | None]] = {
    "Decoder cosine (lower is better)": {"decoder_cosine": None},
    "Decoder projection (lower is better)": {"decoder_projection": None},
    "Squared error": {"squared_error": "trained", "true_squared_error": "true features"},
    "Dead latents": {"dead": None},
    "Recovery of the true features": {"recovery": None},
    "Sparse probing, mean F1": {"probe_f1_1": "1 latent", "probe_f1_16": "16 latents"},
}
_WIDE_GRID = 12  # the ratio of its ends from which a grid gets a log axis


def plot_sweep(report: Mapping[str, Any], path: PathLike) -> None:
    points = report["points"]
    grid = [point["l0"] for point in points]
    panels = {title: lines for title, lines in _PANELS.items() if next(iter(lines)) in points[0]}
    columns = -(-len(panels) // 2)
    with figure(path, (3.8 * columns, 6)) as drawing:
        for number, (title, lines) in enumerate(panels.items(), 1):
            axes = drawing.add_subplot(2, columns, number, title=title, xlabel="L0")
            for name in filter(points[0].__contains__, lines):
                (line,) = axes.plot(grid, [point[name]["mean"] for point in points], label=lines[name])
                seeds = [(point["l0"], run[name]) for point in points for run in point["runs"]]
                axes.scatter(*zip(*seeds, strict=True), s=9, alpha=0.5, color=line.get_color())
            first = number == 1
            if report["pick"] is not None:
                axes.axvline(report["pick"], color="tab:red", lw=1, label="pick" if first else None)
            if report["true_l0"] is not None:
                axes.axvline(report["true_l0"], color="black", ls=":", label="true L0" if first else None)
            if 0 < _WIDE_GRID * grid[0] < grid[-1] and grid[len(grid) // 2] < grid[-1] / 3:
                axes.set_xscale("log")
                axes.set_xticks(grid, [f"{l0:.3g}" for l0 in grid])
                axes.minorticks_off()
            if axes.get_legend_handles_labels()[0]:
                axes.legend(frameon=False)
