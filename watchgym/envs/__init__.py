"""Scenario files, and the environment that plays them. Its public names are exported by `watchgym`."""
