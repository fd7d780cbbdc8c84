"""Paint a description with Pillow."""

import functools
from typing import Any

from watchgym.core.errors import import_extra
from watchgym.core.messages import valid_text
from watchgym.simulators.pictures.description import Description, Shape

_FINER = 2  # Pillow does not smooth edges, so we paint larger and scale down
_ANCHORS = {"left": "lm", "center": "mm", "right": "rm"}


def paint(description: Description) -> Any:
    width, height = description.size
    image = blank((width * _FINER, height * _FINER), description.background)
    pen = pen_on(image)
    for shape in description.shapes:
        _paint_shape(pen, shape)
    return image.reduce(_FINER)


def blank(size: tuple[int, int], colour: str = "#fff") -> Any:
    return import_extra("PIL.Image", "images").new("RGB", size, colour)


def pen_on(image: Any) -> Any:
    return import_extra("PIL.ImageDraw", "images").Draw(image)


@functools.cache
def font(size: int) -> Any:
    """The font that Pillow ships, so that no machine's own fonts change a picture."""
    return import_extra("PIL.ImageFont", "images").load_default(size)


def _paint_shape(pen: Any, shape: Shape) -> None:
    width = max(1, round(shape.width * _FINER))
    style = {"fill": shape.fill, "outline": shape.outline, "width": width}
    if shape.fill is None and shape.outline is None:
        return  # Pillow would use its default ink
    if shape.rect:
        pen.rounded_rectangle(_corners(*shape.rect), round(shape.radius * _FINER), **style)
    elif shape.ellipse:
        pen.ellipse(_corners(*shape.ellipse), **style)
    elif shape.polygon:
        pen.polygon([_point(*point) for point in shape.polygon], **style)
    elif shape.line:
        pen.line([_point(*point) for point in shape.line], shape.outline or shape.fill, width, joint="curve")
    elif shape.text:
        text, colour = valid_text(shape.text), shape.fill or shape.outline
        pen.text(_point(*shape.at), text, colour, font(shape.size * _FINER), _ANCHORS[shape.align])


def _point(x: float, y: float) -> tuple[int, int]:
    return round(x * _FINER), round(y * _FINER)


def _corners(x: float, y: float, width: float, height: float) -> tuple[int, int, int, int]:
    (left, top), (right, bottom) = _point(x, y), _point(x + width, y + height)
    return left, top, max(left, right - 1), max(top, bottom - 1)
