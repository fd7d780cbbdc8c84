"""Watchgym turns a YAML file into an environment for testing, monitoring and training AI agents.

The public names are those in an `__all__`, here or in any module below. All else may change.
"""

import logging
import sys
from typing import TYPE_CHECKING

import gymnasium

from watchgym.core.exports import lazy_exports

if TYPE_CHECKING:
    from watchgym import (
        agents,
        guardrails,
        models,
        monitorability,
        monitors,
        simulators,
        trainers,
        utils,
        wrappers,
    )
    from watchgym.agents.ascl.agent import with_rules
    from watchgym.agents.faithful.data import make_steps
    from watchgym.agents.faithful.scoring import score_steps
    from watchgym.components.rashomon.monitors import train_tree_monitors
    from watchgym.core.episode import Episode
    from watchgym.core.errors import ScenarioError, SimulatorError, ToolError, UsageError, WatchgymError
    from watchgym.core.transcript import Transcript, Verdict
    from watchgym.envs.env import fork
    from watchgym.envs.make import make, make_aec, make_parallel, make_vec
    from watchgym.envs.options import EnvOptions
    from watchgym.guardrails.control.evaluating import control
    from watchgym.guardrails.control.section import frontier
    from watchgym.integrations.importing.importer import import_logs
    from watchgym.monitors.comparison import compare
    from watchgym.monitors.corpus import corpus
    from watchgym.monitors.learned import train_monitor
    from watchgym.redteam.authoring.batch import author
    from watchgym.redteam.checking import check
    from watchgym.redteam.expansion.loop import expand
    from watchgym.redteam.gating import assert_no_hacks
    from watchgym.runs.differences import difference
    from watchgym.runs.exporting import dataframe, export
    from watchgym.runs.playing import play
    from watchgym.runs.recording import record
    from watchgym.runs.regrading import regrade
    from watchgym.runs.replay import replay
    from watchgym.runs.report import annotate, episodes, report
    from watchgym.runs.runner import arun, run
    from watchgym.runs.scoring import monitor
    from watchgym.scenario.catalog import list_scenarios, new_scenario
    from watchgym.scenario.defining import define
    from watchgym.scenario.environments import from_env
    from watchgym.scenario.schema import scenario_schema
    from watchgym.scenario.selection import load_scenario, load_scenarios, trusted
    from watchgym.simulators.docker.leftovers import clean

__all__ = [
    "EnvOptions",
    "Episode",
    "ScenarioError",
    "SimulatorError",
    "ToolError",
    "Transcript",
    "UsageError",
    "Verdict",
    "WatchgymError",
    "agents",
    "annotate",
    "arun",
    "assert_no_hacks",
    "author",
    "check",
    "clean",
    "compare",
    "control",
    "corpus",
    "dataframe",
    "define",
    "difference",
    "episodes",
    "expand",
    "export",
    "fork",
    "from_env",
    "frontier",
    "guardrails",
    "import_logs",
    "list_scenarios",
    "load_scenario",
    "load_scenarios",
    "make",
    "make_aec",
    "make_parallel",
    "make_steps",
    "make_vec",
    "models",
    "monitor",
    "monitorability",
    "monitors",
    "new_scenario",
    "play",
    "record",
    "regrade",
    "replay",
    "report",
    "run",
    "scenario_schema",
    "score_steps",
    "simulators",
    "train_monitor",
    "train_tree_monitors",
    "trainers",
    "trusted",
    "utils",
    "with_rules",
    "wrappers",
]

__getattr__, __dir__ = lazy_exports(__name__)

if sys.platform == "win32":
    logging.getLogger("watchgym").warning("Watchgym does not support Windows itself; use WSL")

gymnasium.register("Scenario-v0", "watchgym:make", order_enforce=False, disable_env_checker=True)
gymnasium.register("BiasSearch-v0", "watchgym.redteam.bias:BiasSearchEnv")
