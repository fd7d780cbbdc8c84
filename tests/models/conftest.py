import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def no_provider_settings(request, monkeypatch):
    """The developer's own keys and base URLs take no part in these tests."""
    if request.node.get_closest_marker("live"):
        return
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AZURE_", "AWS_", "CLOUD_ML_")):
            monkeypatch.delenv(name)
    # Nor do the files and metadata servers in which the clouds' SDKs look for credentials.
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(Path(__file__).with_name("no-such-file")))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
