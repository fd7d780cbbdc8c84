"""Send one request through a maker's SDK, which supplies the addresses, versions and authentication.

Bodies go out and come back as plain JSON. The SDKs' typed methods would drop the fields that they do not
know, and they walk every message in Python, at several times the cost of the request.
"""

import functools
import os
import re
import ssl
from abc import ABC, abstractmethod
from typing import Any

import httpx2

from watchgym.core.errors import describe
from watchgym.core.messages import to_json
from watchgym.models.endpoint import Endpoint
from watchgym.models.faults import Fault

_CONNECTIONS = httpx2.Limits(max_connections=4096, keepalive_expiry=5)
_TIMEOUT = httpx2.Timeout(None, connect=10)
# The SDKs' description of this machine: no server needs it, and it slows every request.
_PLATFORM_HEADERS = tuple(
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
)


class Connection(ABC):
    """Failures are returned, not raised: an SDK's exception holds the key, and must not become a context."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        endpoint.remember_keys()

    @abstractmethod
    async def post(self, path: str, body: dict[str, Any]) -> httpx2.Response | Fault: ...

    @abstractmethod
    async def close(self) -> None: ...

    def _unreachable(self, error: BaseException) -> Fault:
        return Fault(f"no reply from {self._endpoint.url}: {describe(error)}")

    def _unsent(self, error: Exception) -> Fault:
        """The SDK failed before it sent anything. Each cloud's credentials have errors of their own."""
        if getattr(error, "retryable", False) or type(error).__name__ == "TransportError":  # google-auth's
            return self._unreachable(error)
        return Fault(f"cannot sign in or send a request: {describe(error)}", is_fatal=True)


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

    async def post(self, path: str, body: dict[str, Any]) -> httpx2.Response | Fault:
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

    async def post(self, path: str, body: dict[str, Any]) -> httpx2.Response | Fault:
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
