"""Check scenarios, search them for hacks, write new ones, and grow sets of attacks. See `watchgym`."""
