"""Check scenarios, and search them for reward hacks. `watchgym.check` is the public face."""
