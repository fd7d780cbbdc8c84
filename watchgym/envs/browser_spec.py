"""The `browser` key."""

from watchgym.envs.schema_parts import Part


class BrowserSpec(Part):
    pass
