"""Stand-ins for the hosted APIs, which refuse what the real services refuse.

Each checks a request's path, key and body, the body against the types of the maker's SDK, and its own answer
against the SDK's types too. The rules that types cannot state come from the makers' documentation.

    with Claude(plan) as server:
        model = load_model(server.spec)

A plan is a list of turns. A turn is a list of `(name, arguments)` calls, or the text of an answer.
"""

from strict_servers.anthropic import AzureClaude, BedrockClaude, Claude, VertexClaude
from strict_servers.base import KEY
from strict_servers.google import Gemini, VertexGemini
from strict_servers.openai import AzureChat, AzureResponses, Chat, DeepSeek, GeminiChat, Kimi, Responses

SERVERS = (
    *(Chat, DeepSeek, Kimi, GeminiChat, Responses, Claude, Gemini),
    *(AzureChat, AzureResponses, AzureClaude, BedrockClaude, VertexClaude, VertexGemini),
)

__all__ = ["KEY", "SERVERS", "Chat", "Claude", "DeepSeek", "Gemini", "GeminiChat", "Kimi", "Responses"]
