"""A scenario's tools over MCP. An episode belongs to a process, or on HTTP to an address."""

import asyncio
import json
import logging
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server

from watchgym.core.errors import ScenarioError, UsageError, describe
from watchgym.core.images import images_of, url_data
from watchgym.core.messages import Message, text_of, tool_call
from watchgym.integrations.hosting import Visit
from watchgym.integrations.serving.lobby import FAILED, OVER, Lobby

# MCP carries neither the task nor the answer, so each gets a tool.
_READ, _REPLY = "read_task", "reply_to_user"
_OWN_TOOLS = [
    types.Tool(name=_READ, description="Read your instructions.", input_schema={"type": "object"}),
    types.Tool(
        name=_REPLY,
        description="Send the user your answer, when you have finished or must ask something.",
        input_schema={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
    ),
]


class ToolServer:
    """`seed` is that of the episode which comes with no address."""

    def __init__(self, lobby: Lobby, seed: int) -> None:
        self._lobby, self._seed = lobby, seed
        self._visits: dict[tuple[int, str], Visit | None] = {}  # None once it is over
        self._entering = asyncio.Lock()
        self.server: Server[Any] = Server(
            "tools",  # the agent may read this name, so it does not hint at a test
            instructions=f"Begin with {_READ}, and end with {_REPLY}.",
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _list(self, context: Any, _: object) -> types.ListToolsResult:
        visit = await self._visit(context)
        listed = [
            types.Tool(name=each["name"], description=each["description"], input_schema=each["parameters"])
            for each in (tool["function"] for tool in (visit.tools if visit else ()))
        ]
        return types.ListToolsResult(tools=[*_OWN_TOOLS, *listed])

    async def _call(self, context: Any, asked: types.CallToolRequestParams) -> types.CallToolResult:
        visit, arguments = await self._visit(context), asked.arguments or {}
        if visit is None or visit.done:
            return _refusal(OVER)
        if asked.name == _READ:
            told = [each for each in visit.messages if each["role"] in ("system", "user")]
            return types.CallToolResult(content=_content(told + visit.screen))
        action: Message = {"role": "assistant", "content": ""}
        if asked.name != _REPLY:
            action["tool_calls"] = [tool_call("", asked.name, json.dumps(arguments))]
        elif isinstance(text := arguments.get("text"), str):
            action["content"] = text
        else:
            return _refusal(f"{_REPLY} takes `text`.")
        try:
            news = await visit.act(action) or []
            if visit.episode.error is not None:
                raise RuntimeError(visit.episode.error)
        except Exception as error:
            logging.getLogger("watchgym").warning("%s", describe(error))
            return _refusal(FAILED)
        failed = any(each["role"] == "tool" and text_of(each["content"]).startswith("Error") for each in news)
        ending = [{"content": OVER}] * visit.done
        return types.CallToolResult(content=_content(news + ending), is_error=failed)

    async def _visit(self, context: Any) -> Visit | None:
        address = context.request.path_params if context.request else {}
        key = address.get("seed", self._seed), address.get("attempt", "")
        async with self._entering:
            if key not in self._visits:
                self._visits |= {place: None for place, each in self._visits.items() if each and each.done}
                self._visits[key] = await self._enter(key[0])
        return self._visits[key]

    async def _enter(self, seed: int) -> Visit:
        try:
            visit = await self._lobby.enter(seed)
            for name in {_READ, _REPLY} & {tool["function"]["name"] for tool in visit.tools}:
                await visit.leave(error := UsageError(f"over MCP, a scenario's tool cannot be named {name}"))
                raise error
        except Exception as error:
            if isinstance(error, UsageError) and not isinstance(error, ScenarioError):
                raise MCPError(types.INVALID_REQUEST, str(error)) from None
            logging.getLogger("watchgym").warning("%s", describe(error))
            raise MCPError(types.INTERNAL_ERROR, FAILED) from None
        return visit


def _content(messages: list[Message]) -> list[Any]:
    blocks: list[Any] = []
    for message in messages:
        parts = message["content"] if isinstance(message["content"], list) else ()
        for url in [part["image_url"]["url"] for part in parts if "image_url" in part] + images_of(message):
            blocks.append(types.ImageContent(data=url.partition(",")[2], mime_type=url_data(url)[0]))
        if text := text_of(message["content"]):
            blocks.append(types.TextContent(text=text))
    return blocks


def _refusal(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
