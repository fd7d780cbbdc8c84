"""Start episodes for the clients of a server, up to its capacity."""

from dataclasses import dataclass

from watchgym.core.errors import UsageError
from watchgym.integrations.hosting import Host, Visit

LONGEST_MESSAGE = 4 * 2**20
OVER = "The task is over."
# An error's own text may quote the scenario, so it goes to the log and the run alone.
FAILED = "The environment failed; the server's log says why."


class FullError(UsageError):
    """No episode can start until another has ended."""


@dataclass(frozen=True)
class Lobby:
    """Episodes are stored under the name `agent`, and end after `patience` seconds of silence."""

    host: Host
    agent: str
    capacity: int
    patience: float

    async def enter(self, seed: object) -> Visit:
        if type(seed) is not int:
            raise UsageError("a seed is a whole number")
        if self.host.in_play >= self.capacity:
            raise FullError(f"the server is full, with {self.capacity} episodes in play")
        return await self.host.open(self.host.draw(seed), self.agent, patience=self.patience)
