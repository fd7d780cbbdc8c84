"""Scenario logic: Python from a scenario file, run in the sandbox over a JSON state."""
