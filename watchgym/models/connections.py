"""Send one request through a maker's SDK, which supplies the addresses, versions and authentication.

Bodies go out and come back as plain JSON. The SDKs' typed methods would drop the fields that they do not
know, and they walk every message in Python, at several times the cost of the request.
"""

import email.utils
import functools
import os
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx2

from watchgym.core.errors import ContextOverflowError, FatalModelError, ModelError, describe
from watchgym.core.messages import to_json
from watchgym.models.endpoint import Endpoint

_CONNECTIONS = httpx2.Limits(max_connections=4096, keepalive_expiry=5)
_TIMEOUT = httpx2.Timeout(None, connect=10)
# The SDKs' description of this machine: no server needs it, and it slows every request.
_PLATFORM_HEADERS = tuple(
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
)


# Servers agree on no code for these, so their wording is all there is to go by.
_OVERFLOW = re.compile(
    r"context[ _-]?(length|window|size|limit)|maximum context|(prompt|input) is too long|max[_-]model[_-]len"
    r"|maximum model length|input token count|request_too_large|maximum prompt length|model token limit"
    r"|range of input length|reduce the length of|string_above_max_length"
    r"|too many images|too much media|at most \d+ image",
    re.IGNORECASE,
)
_NO_FUNDS = re.compile(
    r"insufficient[ _](quota|credits|balance)|credit balance|billing_(error|hard_limit|not_active)"
    r"|api usage limits|spend[ _]limit",
    re.IGNORECASE,
)
_NO_ACCESS = re.compile(
    r"(invalid|incorrect)[ _]api[ _]key|api key not valid|authentication_error|api_key_invalid"
    r"|api key expired|model identifier is invalid|on-demand throughput|location is not supported"
    r"|model_not_found|not a valid model|invalid model|server is pinned to",
    re.IGNORECASE,
)
_ABOUT_CONTENT = re.compile(r"moderation|flagged|content[ _](policy|filter)", re.IGNORECASE)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks us to wait, given as a number or a date."""
    for header, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(header, "")):
            return float(value) * seconds_per_unit
    date = email.utils.parsedate_tz(headers.get("retry-after"))
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


@dataclass(frozen=True, slots=True)
class FailedAttempt:
    """One failed attempt. `status` is `None` when the server gave no usable status."""

    text: str
    status: int | None = None
    retry_after: float | None = None
    is_fatal: bool = False

    @property
    def kind(self) -> type[ModelError]:
        if self.is_fatal or _NO_FUNDS.search(self.text) or self.status in (401, 402, 404):
            return FatalModelError
        if self.status == 403:
            return ModelError if _ABOUT_CONTENT.search(self.text) else FatalModelError
        if self.status == 413 or (self.status != 429 and _OVERFLOW.search(self.text)):
            return ContextOverflowError
        return FatalModelError if _NO_ACCESS.search(self.text) else ModelError

    @property
    def may_pass(self) -> bool:
        passing_status = self.status is None or self.status in (408, 409, 429) or self.status >= 500
        return passing_status and self.kind is ModelError

    @property
    def is_filtered(self) -> bool:
        """Azure's filter answers a prompt that it blocks with a 400, where others withhold the reply."""
        return self.status == 400 and re.search(r'"code":\s*"content_filter"', self.text) is not None

    def rejects(self, wording: str) -> bool:
        """Whether the server refused the request in words that match this pattern."""
        refused = self.status in (400, 422, 501) and self.kind is ModelError
        return refused and re.search(wording, self.text, re.IGNORECASE) is not None


class Connection(ABC):
    """Failures are returned, not raised: an SDK's exception holds the key, and must not become a context."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        endpoint.remember_keys()

    @abstractmethod
    async def post(self, path: str, body: dict[str, Any]) -> httpx2.Response | FailedAttempt: ...

    @abstractmethod
    async def close(self) -> None: ...

    def _unreachable(self, error: BaseException) -> FailedAttempt:
        return FailedAttempt(f"no reply from {self._endpoint.url}: {describe(error)}")

    def _unsent(self, error: Exception) -> FailedAttempt:
        """An error that the SDK did not sort. Most are of a cloud's credentials, before anything is sent."""
        if isinstance(error, httpx2.RequestError) or type(error).__module__.startswith("aiohttp"):
            return self._unreachable(error)  # such as a reply that is no HTTP
        if getattr(error, "retryable", False) or type(error).__name__ == "TransportError":  # google-auth's
            return self._unreachable(error)
        return FailedAttempt(f"cannot sign in or send a request: {describe(error)}", is_fatal=True)


class _GeneratedSDK(Connection):
    """OpenAI's and Anthropic's SDKs, which work alike."""

    _client: Any
    _reads_body = False  # to route the request

    def _settings(self, sdk: Any, prefix: str) -> dict[str, Any]:
        self._sdk, endpoint = sdk, self._endpoint
        # The SDK would fill these in from the environment, though they are meant for another host.
        withheld = []
        if not endpoint.at_home or endpoint.provider == "azure":
            ambient = re.findall(r"(?m)^\s*([^:\s]+)\s*:", os.environ.get(f"{prefix}_CUSTOM_HEADERS", ""))
            withheld = ["OpenAI-Organization", "OpenAI-Project", *ambient]
        headers = dict.fromkeys((*_PLATFORM_HEADERS, *withheld), sdk.Omit())
        headers |= {name: f"Bearer {endpoint.key}" for name in headers if name.lower() == "authorization"}
        return {
            "max_retries": 0,
            "timeout": _TIMEOUT,
            "default_headers": headers | dict(endpoint.headers),
            "default_query": dict(endpoint.query),
            # The default transport costs twice the CPU, which caps how many requests can be in flight.
            "http_client": sdk.DefaultAioHttpClient(
                verify=_tls_context(), limits=_CONNECTIONS, follow_redirects=False
            ),
        }

    async def post(self, path: str, body: dict[str, Any]) -> httpx2.Response | FailedAttempt:
        payload = {"body": body} if self._reads_body else {"content": to_json(body).encode()}
        try:
            response: httpx2.Response = await self._client.post(path, cast_to=httpx2.Response, **payload)
        except self._sdk.APIStatusError as error:
            response = error.response
        except self._sdk.APIConnectionError as error:
            return self._unreachable(error.__cause__ or error)
        except Exception as error:
            return self._unsent(error)
        return response

    async def close(self) -> None:
        await self._client.close()


class OpenAIConnection(_GeneratedSDK):
    def __init__(self, endpoint: Endpoint) -> None:
        import openai

        super().__init__(endpoint)
        settings = self._settings(openai, "OPENAI")
        settings["api_key"] = endpoint.key
        if endpoint.provider != "azure":
            self._client = openai.AsyncOpenAI(base_url=endpoint.url, **settings)
            return
        # A dated version of the API has the deployment in its path, where the SDK puts it.
        version = endpoint.api_version or dict(endpoint.query).get("api-version") or "v1"
        self._reads_body = version[0].isdigit()
        root = f"{_azure_resource(endpoint)}/openai"
        base_url = root if self._reads_body else f"{root}/v1"
        self._client = openai.AsyncAzureOpenAI(base_url=base_url, api_version=version, **settings)


class AnthropicConnection(_GeneratedSDK):
    def __init__(self, endpoint: Endpoint) -> None:
        import anthropic

        super().__init__(endpoint)
        settings = self._settings(anthropic, "ANTHROPIC")
        settings["open_telemetry"] = False
        self._reads_body = endpoint.provider in ("bedrock", "vertex")
        if endpoint.provider == "bedrock":
            self._client = anthropic.AsyncAnthropicBedrock(
                api_key=endpoint.key, aws_region=endpoint.region, base_url=endpoint.url, **settings
            )
        elif endpoint.provider == "vertex":
            self._client = anthropic.AsyncAnthropicVertex(
                access_token=endpoint.key,
                region=endpoint.region,
                project_id=endpoint.project,
                base_url=f"{endpoint.url.rstrip('/').removesuffix('/v1')}/v1",
                **settings,
            )
        elif endpoint.provider == "azure":
            if endpoint.key is None:
                settings["azure_ad_token_provider"] = lambda: os.environ["AZURE_OPENAI_AD_TOKEN"]
            self._client = anthropic.AsyncAnthropicFoundry(
                api_key=endpoint.key, base_url=f"{_azure_resource(endpoint)}/anthropic", **settings
            )
        else:
            self._client = anthropic.AsyncAnthropic(api_key=endpoint.key, base_url=endpoint.url, **settings)


class GoogleConnection(Connection):
    """Here a request's `path` is the name of the model."""

    def __init__(self, endpoint: Endpoint) -> None:
        from google import genai
        from google.oauth2.credentials import Credentials

        super().__init__(endpoint)
        self._http = httpx2.AsyncClient(
            verify=_tls_context(), limits=_CONNECTIONS, params=dict(endpoint.query)
        )
        settings: dict[str, Any] = {"api_key": endpoint.key}
        if endpoint.provider == "vertex":
            token = Credentials(endpoint.key) if endpoint.key else None  # type: ignore[no-untyped-call]
            settings = {"project": endpoint.project, "location": endpoint.region, "credentials": token}
        options: Any = {
            "base_url": endpoint.url,
            "headers": dict(endpoint.headers),
            "httpx_async_client": self._http,
            "client_args": {"verify": _tls_context()},
        }
        self._client = genai.Client(vertexai=endpoint.provider == "vertex", http_options=options, **settings)

    async def post(self, path: str, body: dict[str, Any]) -> httpx2.Response | FailedAttempt:
        from google.genai.errors import APIError

        config: Any = {
            "http_options": {"extra_body": body},  # it takes the place of `contents` too
            "should_return_http_response": True,
            "automatic_function_calling": {"disable": True},
        }
        try:
            answer = await self._client.aio.models.generate_content(model=path, contents="-", config=config)
        except APIError as error:
            refusal: Any = error.response
            return httpx2.Response(error.code, text=refusal.text, headers=_retry_headers(refusal))
        except httpx2.HTTPError as error:
            return self._unreachable(error)
        except Exception as error:
            return self._unsent(error)
        raw = answer.sdk_http_response
        return httpx2.Response(200, text=raw.body if raw else "")

    async def close(self) -> None:
        await self._http.aclose()
        self._client.close()


def _retry_headers(response: httpx2.Response) -> dict[str, str]:
    """Gemini states the wait in the error's body."""
    stated = re.search(r'"retryDelay":\s*"([\d.]+)s"', response.text)
    wait = stated[1] if stated else response.headers.get("retry-after")
    return {"retry-after": wait} if wait else {}


def _azure_resource(endpoint: Endpoint) -> str:
    """Azure's portal shows a resource's address with or without the path of an API."""
    return re.sub(r"(/(openai|anthropic)(/v1)?)?/*$", "", endpoint.url, count=1)


@functools.cache
def _tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
