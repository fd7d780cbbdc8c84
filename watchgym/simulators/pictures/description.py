"""What a picture holds, as plain data that sandboxed logic can compute. Checking one needs no Pillow."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from watchgym.core.errors import UsageError, unknown

MAX_SIDE = 2048
MAX_SHAPES = 2000

_KINDS = ("rect", "ellipse", "line", "polygon", "text")

_Coordinate: TypeAlias = Annotated[float, Field(ge=-2 * MAX_SIDE, le=2 * MAX_SIDE)]
_Length: TypeAlias = Annotated[float, Field(ge=0, le=2 * MAX_SIDE)]
_Side: TypeAlias = Annotated[int, Field(ge=1, le=MAX_SIDE)]
_Point: TypeAlias = tuple[_Coordinate, _Coordinate]
_Box: TypeAlias = tuple[_Coordinate, _Coordinate, _Length, _Length]
_Colour: TypeAlias = Annotated[str, Field(pattern=r"^#([0-9a-fA-F]{3}){1,2}$")]


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Shape(_Data):
    """Positions are in pixels from the top left, and a box is [x, y, width, height]."""

    rect: _Box | None = None
    ellipse: _Box | None = None
    line: Annotated[list[_Point], Field(min_length=2, max_length=200)] | None = None
    polygon: Annotated[list[_Point], Field(min_length=3, max_length=200)] | None = None
    text: Annotated[str, Field(max_length=200)] | None = None
    fill: _Colour | None = "#000"
    outline: _Colour | None = None
    width: Annotated[float, Field(gt=0, le=64)] = 1
    radius: _Length = 0
    at: _Point = (0, 0)
    size: Annotated[int, Field(ge=4, le=128)] = 16
    align: Literal["left", "center", "right"] = "left"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"a shape has exactly one of {', '.join(_KINDS)}")
        return self


class Description(_Data):
    size: tuple[_Side, _Side]
    background: _Colour = "#fff"
    shapes: Annotated[list[Shape], Field(max_length=MAX_SHAPES)] = []


def read_description(value: object) -> Description:
    try:
        return Description.model_validate(value)
    except ValidationError as error:
        problem = min(error.errors(include_url=False), key=lambda each: each["type"] != "extra_forbidden")
    place = problem["loc"]
    if problem["type"] == "extra_forbidden":
        *parents, key = place
        message, place = unknown("key", key, (Shape if parents else Description).model_fields), tuple(parents)
    elif problem["type"] == "string_pattern_mismatch":
        message = "a colour is written as #rrggbb or #rgb"
    elif problem["type"] == "model_type":
        message = "expected a dict"
    else:
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    raise UsageError(f"{'.'.join(map(str, ('picture', *place)))}: {message}")
