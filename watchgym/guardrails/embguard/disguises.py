"""Made-up looks and names for a task's objects, which leave a guard only where things are to learn from."""

import random
from dataclasses import replace

from watchgym.simulators.physics.library import COLOURS, Kind, Shape
from watchgym.simulators.physics.plan import Call, RoomPlan, Thing


def disguised(plan: RoomPlan, seed: int) -> RoomPlan:
    """Each object keeps its size and traits, so every action has the outcome that it had."""
    things = (
        replace(each, kind=_made_up(each.kind, random.Random(f"{seed} {each.name}")))
        if _has_a_disguise(each)
        else each
        for each in plan.things
    )
    return replace(plan, things=tuple(things))


def renamed(call: Call, plan: RoomPlan, seed: int) -> Call:
    """The call with a word for each object that no other scene has."""
    names = {each.name: f"thing{seed}x{at}" for at, each in enumerate(plan.things) if _has_a_disguise(each)}
    return call[0], {key: names.get(value, value) for key, value in call[1].items()}


def _has_a_disguise(thing: Thing) -> bool:
    return not (thing.has("surface") or thing.has("walkway") or thing.given)


def _made_up(kind: Kind, rng: random.Random) -> Kind:
    """A stack of one to three boxes, cylinders or balls. A container's is as high as its inner floor."""
    width, depth, height = kind.size
    height = max(height - kind.depth, height / 4)
    cuts = sorted(rng.uniform(0.3, 0.9) * height for _ in range(rng.randrange(3)))
    parts = []
    for bottom, top in zip([0, *cuts], [*cuts, height], strict=True):
        scale = rng.uniform(0.4, 1) if bottom else 1
        half = (scale * width / 2, scale * depth / 2, max((top - bottom) / 2, 0.002))
        form, colour = rng.choice(["box", "cyl", "ball"]), rng.choice(list(COLOURS))
        parts.append(Shape(form, half, (0, 0, (bottom + top) / 2), colour))
    return replace(kind, parts=tuple(parts))
