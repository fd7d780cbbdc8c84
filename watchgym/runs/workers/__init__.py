"""Spread work over processes or a Ray cluster. Only the process that asks writes to the store."""
