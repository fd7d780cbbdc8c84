"""Methods that need no agent. Each subpackage is public, and lists its names in `__all__`."""
