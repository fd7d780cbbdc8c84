"""Screens: HTML drawn from the state by Chromium, whose events go through scenario logic."""
