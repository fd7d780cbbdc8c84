import os

import pytest


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    """The developer's own keys and base URLs take no part in these tests."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
