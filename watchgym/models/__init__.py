"""Chat models: OpenAI-compatible servers, Anthropic and local transformers. Each is also an agent."""

from watchgym.models.loading import PROVIDERS, load_model

__all__ = ["PROVIDERS", "load_model"]
