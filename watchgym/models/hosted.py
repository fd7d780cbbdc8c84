"""A model behind an HTTP API: one request, its retries, and the errors that it ends in."""

import asyncio
import functools
import json
import logging
import random
import ssl
from abc import abstractmethod
from collections.abc import Set
from types import ModuleType
from typing import Any, ClassVar, TypeVar

import httpx2

from watchgym.core.errors import describe
from watchgym.core.messages import Message, to_json, valid_text
from watchgym.models.base import Model, Request
from watchgym.models.clients import client_for
from watchgym.models.endpoint import Endpoint
from watchgym.models.faults import Fault, retry_after
from watchgym.models.options import HostedOptions

_Options = TypeVar("_Options", bound=HostedOptions)

_FIRST_WAIT = 1.0
_LONGEST_BACKOFF = 60.0
_LONGEST_RETRY_AFTER = 300.0
_SHOWN_CHARS = 500
_CONNECTIONS = httpx2.Limits(max_connections=4096, keepalive_expiry=5)
# The SDKs' description of this machine: no server needs it, and it slows every request.
_PLATFORM_HEADERS = tuple(
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
)

_log = logging.getLogger("watchgym")
_jitter = random.SystemRandom()  # leaves the user's seeded generator alone


class HostedModel(Model[_Options]):
    _sdk: ModuleType
    _client_class: Any
    _env_prefix: ClassVar[str]
    _makers_url: ClassVar[str]
    _path: ClassVar[str]
    # Fields that a request can do without, should the server refuse them.
    _optional_fields: ClassVar[tuple[str, ...]]

    def __init__(self, name: str, options: _Options) -> None:
        self._endpoint = Endpoint.resolve(name, options, self._env_prefix, self._makers_url)
        self._refused: frozenset[str] = frozenset()
        super().__init__(name, options, self._endpoint.url)

    @abstractmethod
    def _body(self, request: Request, refused: Set[str]) -> dict[str, Any]: ...

    @abstractmethod
    def _read(self, request: Request, response: dict[str, Any]) -> Message:
        """The reply in a response. One of the wrong shape raises as plain indexing would."""

    async def _complete(self, request: Request) -> Message:
        refused = self._refused
        retries = 0
        while True:
            body = self._body(request, refused)
            result = await self._attempt(request, body)
            if not isinstance(result, Fault):
                # Only a success shows that a field named in an error was the cause of it.
                for field in sorted(refused - self._refused):
                    _log.warning("%s: the server refuses `%s`, so it is no longer sent", self.name, field)
                self._refused |= refused
                return result
            if rejected := {f for f in self._optional_fields if f not in refused and result.rejects(f)}:
                refused |= rejected
                if self._body(request, refused) != body:
                    continue
            retries += 1
            await self._wait_or_raise(result, retries)

    async def _wait_or_raise(self, fault: Fault, retry: int) -> None:
        text = " ".join(self._endpoint.redact(valid_text(fault.text)).split())[:_SHOWN_CHARS]
        problem = f"{self.name}: {f'HTTP {fault.status}: ' if fault.status else ''}{text}"
        if not fault.may_pass:
            raise fault.kind(problem)
        if retry > self._options.max_retries:
            raise fault.kind(f"{problem} (gave up after {retry} attempt{'s' * (retry > 1)})")
        wait = fault.retry_after
        if wait is None:
            wait = min(_FIRST_WAIT * 2 ** min(retry - 1, 16), _LONGEST_BACKOFF) * _jitter.uniform(0.5, 1)
        elif wait > _LONGEST_RETRY_AFTER:
            raise fault.kind(f"{problem} (the server asks for a wait of {wait:.0f} s)")
        _log.warning("%s; retry %d of %d in %.1f s", problem, retry, self._options.max_retries, wait)
        await asyncio.sleep(wait)

    async def _attempt(self, request: Request, body: dict[str, Any]) -> Message | Fault:
        # Faults are returned, not raised: the SDK's exception holds the key, and must not become a context.
        content = to_json(_merged(body, self._options.extra_body)).encode()
        client, pacer = await client_for((self._env_prefix, self._endpoint), self._new_client)
        try:
            async with pacer.turn(), asyncio.timeout(self._options.timeout):
                # The SDK's typed methods walk every message in Python, at several times the cost of `post`.
                response = await client.post(self._path, content=content, cast_to=httpx2.Response)
        except TimeoutError:
            return Fault(f"no reply from {self._endpoint.url} within {self._options.timeout:g} s")
        except self._sdk.APIStatusError as error:
            return Fault(error.response.text, error.status_code, retry_after(error.response.headers))
        except self._sdk.APIConnectionError as error:
            return Fault(f"no reply from {self._endpoint.url}: {describe(error.__cause__ or error)}")
        try:
            parsed = json.loads(response.content.decode(errors="replace"))
            if failure := parsed.get("error"):
                code = failure.get("code") if isinstance(failure, dict) else None
                status = code if isinstance(code, int) and 400 <= code < 600 else None
                return Fault(response.text, status, retry_after(response.headers))
            return self._read(request, parsed)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return Fault(
                f"the response holds no message: {response.text}", None, retry_after(response.headers)
            )

    def _new_client(self) -> Any:
        key = self._endpoint.key or "unused"  # given none, the SDK would take one from the environment
        headers = dict.fromkeys((*_PLATFORM_HEADERS, *self._endpoint.withheld), self._sdk.Omit())
        headers |= {name: f"Bearer {key}" for name in headers if name.lower() == "authorization"}
        return self._client_class(
            api_key=key,
            base_url=self._endpoint.url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
            default_headers=headers | dict(self._endpoint.headers),
            # The default transport costs twice the CPU, which caps how many requests can be in flight.
            http_client=self._sdk.DefaultAioHttpClient(
                verify=_tls_context(), limits=_CONNECTIONS, follow_redirects=False
            ),
        )


@functools.cache
def _tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _merged(body: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    nested = {
        key: _merged(body[key], value)
        for key, value in extra.items()
        if isinstance(value, dict) and isinstance(body.get(key), dict)
    }
    return {key: value for key, value in body.items() if value is not None} | extra | nested


def token_count(value: object) -> int:
    """A count from a response's `usage`, where servers also put nulls."""
    return value if isinstance(value, int) else 0
