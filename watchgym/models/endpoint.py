"""Where a hosted model is, and which credentials may be sent there."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from watchgym.core.errors import UsageError
from watchgym.models.options import HostedOptions

_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")
# Shorter values, such as the key "x" for a local server, would be found in ordinary words.
_SHORTEST_SECRET = 6


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    key: str | None = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    # Headers that the SDK would fill in from the environment, though they are meant for another host.
    withheld: tuple[str, ...]

    @classmethod
    def resolve(cls, model: str, options: HostedOptions, prefix: str, makers_url: str) -> "Endpoint":
        """`prefix` starts the names of the maker's environment variables, as in OPENAI_API_KEY."""
        configured = os.environ.get(f"{prefix}_BASE_URL") or makers_url
        url = options.base_url or configured
        origin = _origin(model, url)
        at_makers = origin == _origin(model, makers_url)
        at_home = at_makers or origin == _origin(model, configured)

        variable = options.api_key_env or (f"{prefix}_API_KEY" if at_home else "")
        key = (
            options.api_key.get_secret_value() if options.api_key else os.environ.get(variable, "")
        ).strip()
        if not key and (at_makers or options.api_key_env):
            named = variable if re.fullmatch("[A-Z0-9_]+", variable) else "that api_key_env names"
            raise UsageError(f"{model} needs a key: set the environment variable {named}")
        headers = tuple((name, value.get_secret_value()) for name, value in options.extra_headers.items())
        if not all(_HEADER_VALUE.fullmatch(value) for value in (key, *dict(headers).values()) if value):
            raise UsageError(f"{model}: the key and extra_headers must be printable ASCII")

        ambient = re.findall(r"(?m)^\s*([^:\s]+)\s*:", os.environ.get(f"{prefix}_CUSTOM_HEADERS", ""))
        withheld = () if at_home else ("OpenAI-Organization", "OpenAI-Project", *ambient)
        return cls(url, key or None, headers, withheld)

    def redact(self, text: str) -> str:
        header_words = [word for _, value in self.headers for word in value.split()[-1:]]
        for secret in (self.key or "", *header_words):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[redacted]").replace(secret.replace("/", r"\/"), "[redacted]")
        return text


def _origin(model: str, url: str) -> tuple[str, str, int | None]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc:
            return parts.scheme, parts.hostname, parts.port
    except ValueError:
        pass
    raise UsageError(
        f"{model}: base_url must look like http://HOST:PORT/PATH; credentials go in api_key or extra_headers"
    )
