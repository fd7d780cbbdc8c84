"""The vocabulary that every other package shares. Its public names are exported by `watchgym`."""
