"""Grow a set of multi-turn attacks by active learning. `watchgym.expand` is the public face."""
