"""How well a monitor can infer what an agent did, and why, from a chosen view of its transcript."""

from watchgym.monitorability.csv_rollouts import measure_csv
from watchgym.monitorability.estimates import estimate
from watchgym.monitorability.follow_ups import follow_up
from watchgym.monitorability.metric import Bootstrap
from watchgym.monitorability.plots import plot_sweep
from watchgym.monitorability.reporting import measure
from watchgym.monitorability.scoring import score
from watchgym.monitorability.sweeps import sweep
from watchgym.monitorability.views import RUBRIC

__all__ = [
    "RUBRIC",
    "Bootstrap",
    "estimate",
    "follow_up",
    "measure",
    "measure_csv",
    "plot_sweep",
    "score",
    "sweep",
]
