"""Agents. One is any callable `(messages, tools) -> assistant message`; these are ready-made."""

from watchgym.agents.ascl import RuleConsultingAgent
from watchgym.agents.langgraph import GraphAgent

__all__ = ["GraphAgent", "RuleConsultingAgent"]
