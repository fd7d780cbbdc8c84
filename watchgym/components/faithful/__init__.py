"""Faithful GUI actions: what a step accepts, what a thought intends, and whether a screen supports it."""
