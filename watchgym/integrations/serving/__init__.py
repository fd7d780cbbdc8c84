"""`watchgym serve`: scenarios for OpenEnv clients and MCP agents, who see only what an agent would."""

from watchgym.core.errors import import_extra

import_extra("mcp", "serve")
