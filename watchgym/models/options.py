"""The options that each provider takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, SecretStr, ValidationError

from watchgym.core.errors import UsageError, unknown
from watchgym.core.messages import REASONING_TAGS
from watchgym.core.plugins import Spec

_Count = Annotated[int, Field(gt=0)]
_Tags = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(strict=False)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    reasoning_tags: _Tags = list(REASONING_TAGS)
    replay_reasoning: bool = True
    images: bool = True
    cache: Annotated[Path, Field(strict=False)] | None = None

    @classmethod
    def read(cls, model: str, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors(include_input=False)[0]
        # Raised out here because pydantic's error, as its context, would show the values given.
        key = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            raise UsageError(f"{model}: {unknown('option', key, cls.model_fields)}")
        raise UsageError(f"{model}: option {key}: {problem['msg']}")

    def label(self, model: str) -> str:
        given = self.model_dump(mode="json", exclude_unset=True)
        # `temperature=0` is read as a float, and should be shown as it is written.
        shown = {k: int(v) if isinstance(v, float) and v.is_integer() else v for k, v in given.items()}
        return Spec(model, shown).label


class HostedOptions(Options):
    base_url: str | None = None
    api_key: SecretStr | None = None
    api_key_env: str | None = None
    timeout: Annotated[float, Field(gt=0)] = 600
    max_retries: Annotated[int, Field(ge=0)] = 5
    effort: str | None = None
    extra_body: dict[str, JsonValue] = {}
    extra_headers: dict[str, SecretStr] = {}


class OpenAIOptions(HostedOptions):
    max_tokens: _Count | None = None
    token_ids: bool = False


class AnthropicOptions(HostedOptions):
    max_tokens: _Count = 8192
    thinking: Literal["adaptive"] | _Count | None = None


class LocalOptions(Options):
    max_tokens: _Count = 512
    top_k: Annotated[int, Field(ge=0)] | None = None
    constrain: bool = True
    tool_choice: Literal["auto", "required"] = "auto"
    batch_size: _Count = 8
    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    revision: str | None = None
    template_options: dict[str, JsonValue] = {}
