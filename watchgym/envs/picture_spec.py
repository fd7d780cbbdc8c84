"""The `pictures` key."""

from typing import TypeAlias

from watchgym.envs.schema_parts import Code

PicturesSpec: TypeAlias = Code
