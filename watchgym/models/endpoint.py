"""Where a hosted model is, and which credentials may be sent there."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from watchgym.core.errors import UsageError
from watchgym.core.redaction import remember_key
from watchgym.models.options import HostedOptions

_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")
_PLACE = re.compile(r"[a-z0-9][a-z0-9:._-]*")


@dataclass(frozen=True, slots=True)
class _Service:
    url: str | None
    url_variable: str
    key_variables: tuple[str, ...] = ()
    region_variables: tuple[str, ...] = ()
    finds_credentials: bool = False  # without a key, its SDK asks the cloud's own chain of credentials


_SERVICES = {
    "openai": _Service("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": _Service("https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",)),
    "google": _Service(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "azure": _Service(None, "AZURE_OPENAI_ENDPOINT", ("AZURE_OPENAI_API_KEY",)),
    "bedrock": _Service(
        "https://bedrock-runtime.{region}.amazonaws.com",
        "ANTHROPIC_BEDROCK_BASE_URL",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        ("AWS_REGION", "AWS_DEFAULT_REGION"),
        finds_credentials=True,
    ),
    "vertex": _Service(
        "https://{region}-aiplatform.googleapis.com",
        "GOOGLE_VERTEX_BASE_URL",
        region_variables=("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"),
        finds_credentials=True,
    ),
}
_VERTEX_URLS = {
    "global": "https://aiplatform.googleapis.com",
    "us": "https://aiplatform.us.rep.googleapis.com",
    "eu": "https://aiplatform.eu.rep.googleapis.com",
}
_PROJECT_VARIABLES = ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: str
    url: str  # without its query
    at_home: bool  # at the provider's own address, or the one in its environment variable
    # None leaves the credentials to the cloud's SDK. Given none, the others would take the maker's key.
    key: str | None = field(repr=False)
    query: tuple[tuple[str, str], ...] = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    region: str
    project: str
    api_version: str | None

    @classmethod
    def resolve(cls, model: str, options: HostedOptions) -> "Endpoint":
        provider = model.partition("/")[0]
        service = _SERVICES[provider]
        for name, takers in (("region", "bedrock vertex"), ("project", "vertex"), ("api_version", "azure")):
            if getattr(options, name) is not None and provider not in takers.split():
                raise UsageError(f"{model}: option {name} is only for {' and '.join(takers.split())}")
        region = project = ""
        if service.region_variables:
            default = "global" if provider == "vertex" else None
            region = _place(model, "region", options.region, service.region_variables, default)
        makers_url = service.url and service.url.format(region=region)
        if provider == "vertex":
            project = _place(model, "project", options.project, _PROJECT_VARIABLES)
            makers_url = _VERTEX_URLS.get(region, makers_url)

        configured = os.environ.get(service.url_variable) or makers_url
        url = options.base_url or configured
        if url is None:
            raise UsageError(f"{model} needs an address: give base_url, or set {service.url_variable}")
        origin = _origin(model, url)
        at_home = any(origin == _origin(model, each) for each in (makers_url, configured) if each)
        needs_key = makers_url is None or origin == _origin(model, makers_url)

        variables = [options.api_key_env] if options.api_key_env else service.key_variables if at_home else ()
        key = (options.api_key.get_secret_value() if options.api_key else _first_set(variables)).strip()
        headers = tuple((name, value.get_secret_value()) for name, value in options.extra_headers.items())
        has_entra_token = provider == "azure" and bool(os.environ.get("AZURE_OPENAI_AD_TOKEN"))
        is_left_to_sdk = at_home and (service.finds_credentials or has_entra_token)
        if not key and (options.api_key_env or (needs_key and not is_left_to_sdk)):
            named = " or ".join(each for each in variables if re.fullmatch("[A-Z0-9_]+", each))
            advice = (
                f"set the environment variable {named}" if named else "set the one that api_key_env names"
            )
            raise UsageError(f"{model} needs a key: {advice}")
        if not all(_HEADER_VALUE.fullmatch(value) for value in (key, *dict(headers).values()) if value):
            raise UsageError(f"{model}: the key and extra_headers must be printable ASCII")

        url, _, query = url.partition("?")
        endpoint = cls(
            provider,
            url,
            at_home,
            key or (None if is_left_to_sdk else "unused"),
            tuple(parse_qsl(query, keep_blank_values=True)),
            headers,
            region,
            project,
            options.api_version,
        )
        endpoint.remember_keys()
        return endpoint

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def remember_keys(self) -> None:
        """Have them hidden in errors and logs. Each process must do so for itself."""
        in_query = [value for name, value in self.query if name != "api-version"]
        remember_key([self.key if self.key != "unused" else None, dict(self.headers), in_query])


def _first_set(variables: Sequence[str]) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")


def _place(
    model: str, option: str, given: str | None, variables: tuple[str, ...], default: str | None = None
) -> str:
    place = given or _first_set(variables) or default
    if place is None:
        raise UsageError(f"{model} needs a {option}: give the option {option}, or set {variables[0]}")
    if not _PLACE.fullmatch(place):
        raise UsageError(f"{model}: {place!r} is not the name of a {option}")
    return place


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
