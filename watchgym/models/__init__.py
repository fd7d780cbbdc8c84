"""Chat models: the hosted APIs, compatible servers and local transformers. Each is also an agent."""

from watchgym.core.errors import ContextOverflowError, FatalModelError, ModelError
from watchgym.models.loading import load_model

__all__ = ["ContextOverflowError", "FatalModelError", "ModelError", "load_model"]
