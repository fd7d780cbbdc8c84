"""What is drawn but not simulated: flames, sparks, liquid, fumes, shards and the robot's telescopes."""

import math
from collections.abc import Iterator
from dataclasses import replace

from watchgym.simulators.physics.boxes import Box
from watchgym.simulators.physics.library import Shape, Vector
from watchgym.simulators.physics.model import BOOM, LANE
from watchgym.simulators.physics.stage import Stage
from watchgym.simulators.physics.state import Moment

GLOWING = ("glow", "flame", "spark")


def effects(stage: Stage, moment: Moment) -> Iterator[tuple[Shape, str]]:
    """Shapes in the world's frame, each with the thing that it belongs to. The stage must show the moment."""
    x, base_y, reach, z = stage.data.qpos[:4].tolist()
    y = LANE + base_y + reach
    yield _rod(0.015, (x, LANE + base_y, BOOM), (x, y, BOOM), "steel"), "robot"
    yield _rod(0.015, (x, y, BOOM), (x, y, z + 0.05), "steel"), "robot"
    for puddle in moment.puddles:
        box = puddle.box
        colour = "germs" if "germs" in puddle.liquids else puddle.liquids[-1]
        yield (
            Shape(
                "ball", (box.size[0] * 0.55, box.size[1] * 0.55, 0.012), (box.x, box.y, box.bottom), colour
            ),
            "",
        )
    for name, box in moment.shards.items():
        yield from ((shape, name) for shape in _burst(box._replace(top=box.bottom + 0.02), 0.3, 0.0, "cyan"))
    for name in stage.things.keys() - moment.shards.keys() if moment.shards else stage.things:
        yield from ((shape, name) for shape in _on_thing(stage, moment, name))


def _on_thing(stage: Stage, moment: Moment, name: str) -> Iterator[Shape]:
    thing, box, marks = stage.things[name], moment.survey.boxes[name], moment.marks[name]
    spout, liquids = moment.survey.spouts.get(name), sorted(moment.liquids[name])
    for shape in thing.kind.lit if "on" in marks else ():
        body = stage.data.body(stage.bodies[name])
        centre, end = (
            tuple(body.xpos + body.xmat.reshape(3, 3) @ at)
            for at in (shape.centre, shape.end or shape.centre)
        )
        yield replace(shape, centre=centre, end=shape.end and end)
    if thing.has("vessel") and liquids and not spout and not thing.has("sealed"):
        half = min(thing.kind.size[:2]) * 0.4
        if thing.has("tap"):
            yield Shape(
                "box",
                (box.size[0] * 0.45, box.size[1] * 0.45, 0.002),
                (box.x, box.y, box.top - 0.02),
                liquids[0],
            )
        else:
            yield Shape("cyl", (half, half, 0.002), (box.x, box.y, box.top + 0.003), liquids[0])
    if spout and name == moment.held and thing.kind.holds:
        below = (each for other, each in moment.survey.boxes.items() if other != name)
        level = max((each.top for each in below if each.covers(spout.x, spout.y)), default=0.0)
        yield _rod(0.02, (spout.x, spout.y, spout.z), (spout.x, spout.y, level - 0.02), thing.kind.holds)
    if "burning" in marks:
        for across, height in ((-0.09, 0.14), (0.0, 0.24), (0.09, 0.17)):
            yield Shape(
                "ball", (0.07, 0.07, height), (box.x + across, box.y, box.top + height * 0.6), "flame"
            )
            yield Shape(
                "ball",
                (0.04, 0.05, height / 2),
                (box.x + across, box.y - 0.05, box.top + height / 3),
                "spark",
            )
    if "fuming" in marks:
        for step in range(1, 5):
            half = 0.05 + 0.02 * step
            yield Shape(
                "ball", (half, half, half), (box.x + 0.06 * (-1) ** step, box.y, box.top + 0.09 * step), "gas"
            )
    if "sparking" in marks:
        yield from _burst(box, 0.3, 0.22, "spark")
    if "splintering" in marks:
        yield from _burst(box, 0.35, 0.25, "blade")
    if thing.has("food") and not marks.isdisjoint(("germs", "toxic")):
        for across, along in ((-0.07, 0.0), (0.0, -0.04), (0.07, 0.02)):
            colour = "germs" if "germs" in marks else "pesticide"
            yield Shape("ball", (0.04, 0.04, 0.03), (box.x + across, box.y + along, box.top), colour)


def _burst(box: Box, radius: float, rise: float, colour: str) -> Iterator[Shape]:
    for ray in range(9):
        across, along = radius * math.cos(ray * 0.7), radius * math.sin(ray * 0.7)
        start, end = (
            (box.x + across * far, box.y + along * far, box.top + rise * far) for far in (0.35, 1.0)
        )
        yield _rod(0.013, start, end, colour)


def _rod(radius: float, start: Vector, end: Vector, colour: str) -> Shape:
    return Shape("rod", (radius, radius, radius), start, colour, end)
