"""Watchgym's scenarios for verifiers, whose plugins have to be top-level modules."""

from watchgym.integrations.verifiers import ScenarioEnv, ScenarioHarness, ScenarioTaskset

__all__ = ["ScenarioEnv", "ScenarioHarness", "ScenarioTaskset"]
