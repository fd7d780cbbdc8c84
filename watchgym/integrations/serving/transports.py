"""Listen on a port or on standard input, and let in only those who may play."""

import asyncio
import contextlib
import hmac
import ipaddress
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable
from urllib.parse import urlsplit

import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from watchgym.core.errors import UsageError
from watchgym.integrations.serving import openenv
from watchgym.integrations.serving.lobby import LONGEST_MESSAGE, Lobby
from watchgym.integrations.serving.mcp import ToolServer

TOKEN_VARIABLE = "WATCHGYM_TOKEN"

_SHORTEST_TOKEN = 16
_MCP_PATHS = ("/mcp", "/mcp/{seed:int}", "/mcp/{seed:int}/{attempt}")


def token_for(address: str) -> str | None:
    """From the environment, since every user of a machine can read a command line."""
    token = os.environ.get(TOKEN_VARIABLE) or None
    if token is None and not _is_loopback(address):
        raise UsageError(
            f"{address} is not loopback, so set {TOKEN_VARIABLE} to a secret for clients to send"
        )
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise UsageError(f"{TOKEN_VARIABLE} needs at least {_SHORTEST_TOKEN} characters")
    return token


def serve_stdio(lobby: Lobby, seed: int) -> None:
    async def serve() -> None:
        async def stop() -> None:
            await lobby.host.close()
            os._exit(0)  # the thread that reads standard input cannot be interrupted

        loop, server = asyncio.get_running_loop(), ToolServer(lobby, seed).server
        for each in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(each, lambda: loop.create_task(stop()))
        async with stdio_server() as (read, write):
            await server.run(read, write, server.create_initialization_options())
            await lobby.host.close()

    asyncio.run(serve())


def serve_http(
    lobby: Lobby, seed: int, address: str, port: int, token: str | None, announce: Callable[[str], None]
) -> None:
    is_v6 = ":" in address
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"cannot listen on {address}, port {port}: {error.strerror}") from None
    announce(f"http://{f'[{address}]' if is_v6 else address}:{listener.getsockname()[1]}")
    config = uvicorn.Config(
        _admitting(_app(lobby, seed), token),
        log_level="warning",
        ws_max_size=LONGEST_MESSAGE,
        ws_ping_timeout=None,  # a client may block while its model thinks
        timeout_graceful_shutdown=5,
    )
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _app(lobby: Lobby, seed: int) -> Starlette:
    sessions = StreamableHTTPSessionManager(
        ToolServer(lobby, seed).server,
        json_response=True,
        stateless=True,
        max_request_body_size=LONGEST_MESSAGE,
    )

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with sessions.run():
            yield
        await lobby.host.close()

    mcp = [Route(path, StreamableHTTPASGIApp(sessions)) for path in _MCP_PATHS]
    return Starlette(routes=[*openenv.routes(lobby), *mcp], lifespan=lifespan)


def _admitting(app: ASGIApp, token: str | None) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if (
            scope["type"] == "lifespan"
            or scope["path"] == "/health"
            or _may_enter(Headers(scope=scope), token)
        ):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            text = "Send the token, as `Authorization: Bearer ...`." if token else "Web pages may not play."
            await PlainTextResponse(text, 401 if token else 403)(scope, receive, send)

    return guarded


def _may_enter(headers: Headers, token: str | None) -> bool:
    if token:
        return hmac.compare_digest(headers.get("authorization", "").encode(), f"Bearer {token}".encode())
    # Any site that the user visits can reach loopback, but its requests have an origin or its own name.
    try:
        return "origin" not in headers and _is_loopback(urlsplit(f"//{headers.get('host')}").hostname or "")
    except ValueError:
        return False


def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
