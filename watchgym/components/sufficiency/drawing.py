"""Draw the feasible regions, and the rule that was chosen in them."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from watchgym.components.sufficiency.regions import Region
from watchgym.core.plots import figure

if TYPE_CHECKING:
    from watchgym.components.sufficiency.rule import Rule

_MOST_NAMED = 10


def draw(rule: "Rule", regions: Mapping[str, Region], path: str | os.PathLike[str]) -> None:
    with figure(path, (10.5, 4.4)) as drawing:
        plane, chances = drawing.subplots(1, 2)
        edges = {name: edge for name, region in regions.items() if (edge := region.edge())}
        for place, (name, region) in enumerate(regions.items()):
            colour, label, group = f"C{place}", f" {name[:30]}" * (place < _MOST_NAMED), rule.groups[name]
            if name in edges:
                p = np.linspace(region.base_rate, region.top, 500)
                plane.fill_between(p, edges[name](p), region.base_rate, color=colour, alpha=0.2, label=label)
            chances.plot(group.calibrated, group.chances, "o", color=colour, alpha=0.7, markersize=4)
        rates = [region.base_rate for region in regions.values()]
        if len(edges) == len(regions) and max(rates) < (top := min(each.top for each in regions.values())):
            p = np.linspace(max(rates), top, 500)
            lowest = np.max([edge(p) for edge in edges.values()], axis=0)
            style = {"facecolor": "none", "edgecolor": "black", "hatch": "///", "label": " sufficient"}
            plane.fill_between(p, lowest, min(rates), where=lowest <= min(rates), **style)
        chosen = f" least {rule.goal.objective}"
        plane.plot(rule.ppv, rule.false_omission_rate, "*", color="crimson", markersize=14, label=chosen)
        plane.set(title="What each group can reach", xlabel="PPV", ylabel="false omission rate")
        chances.set(title="The rule", xlabel="calibrated score", ylabel="chance of yes", ylim=(-0.03, 1.03))
        plane.legend()
