"""Run agents over scenarios, and replay, score and report what was stored. See `watchgym`."""
