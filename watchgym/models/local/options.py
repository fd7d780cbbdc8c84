"""The options of an `hf/` model. They are read before torch is imported."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from watchgym.models.options import Options

_Count = Annotated[int, Field(gt=0)]


class LocalOptions(Options):
    max_tokens: _Count | None = None
    top_k: Annotated[int, Field(ge=0)] | None = None
    constrain: bool = True
    tool_choice: Literal["auto", "required"] = "auto"
    batch_size: _Count | None = None
    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    revision: str | None = None
    template_options: dict[str, JsonValue] = Field(default_factory=dict)
