"""Turn a spec into a model. A provider's libraries are imported only when it is asked for."""

from collections.abc import Mapping
from typing import Any

from watchgym.core.errors import UsageError, import_extra, unknown
from watchgym.core.plugins import Spec
from watchgym.core.protocols import ChatModel

PROVIDERS = ("openai", "anthropic", "hf")
MODEL_FORMS = tuple(f"{provider}/MODEL" for provider in PROVIDERS)


def names_a_model(spec: str) -> bool:
    """As against a plugin, which may lie in a folder named like a provider."""
    name = spec.partition(",")[0].strip()
    return name.partition("/")[0] in PROVIDERS and "/" in name and ".py:" not in name


def load_model(spec: str, **options: Any) -> ChatModel:
    """Load `PROVIDER/MODEL,option=value,...`. Keyword options override those in the spec.

    The model's `name` is the spec with all its options, less credentials. Whatever can be known to
    be wrong without calling a server raises `UsageError` here.
    """
    written = Spec.parse(spec)
    provider, _, model_id = written.name.partition("/")
    if provider not in PROVIDERS:
        raise UsageError(f"a model is written PROVIDER/MODEL: {unknown('provider', provider, PROVIDERS)}")
    if not model_id:
        raise UsageError(f"name the model too, as in {provider}/MODEL")

    from watchgym.models.options import AnthropicOptions, LocalOptions, OpenAIOptions

    given = written.options | options
    if provider == "openai":
        for module in ("openai", "aiohttp"):
            import_extra(module, "openai")
        from watchgym.models.openai import OpenAIModel

        return OpenAIModel(written.name, OpenAIOptions.read(written.name, given))
    if provider == "anthropic":
        for module in ("anthropic", "aiohttp"):
            import_extra(module, "anthropic")
        from watchgym.models.anthropic import AnthropicModel

        return AnthropicModel(written.name, AnthropicOptions.read(written.name, given))
    local_options = LocalOptions.read(written.name, given)  # before the slow imports
    for module in ("torch", "transformers", "accelerate", "llguidance"):
        import_extra(module, "hf")
    from watchgym.models.local.model import LocalModel

    return LocalModel(written.name, local_options)


def given_model(model: str | ChatModel, options: Mapping[str, Any]) -> ChatModel:
    """A model object as it is, or the one that a name stands for."""
    if isinstance(model, str):
        return load_model(model, **options)
    if options:
        raise UsageError(f"only a model that is given by name takes options, such as {min(options)}")
    return model
