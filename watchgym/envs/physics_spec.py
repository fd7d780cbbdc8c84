"""The `physics` key."""

from watchgym.envs.schema_parts import Part


class PhysicsSpec(Part):
    pass
