"""Play a run's episodes for an agent that cannot be called, but takes its turns when it likes.

The runner plays each episode as usual. Its agent is a mailbox, which waits for the outsider's next action.
"""

import asyncio
import dataclasses
import itertools
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from watchgym.core.episode import Episode
from watchgym.core.errors import ContextOverflowError, UsageError, unknown
from watchgym.core.images import in_parts, with_image
from watchgym.core.messages import Message, ToolSchema, current_context
from watchgym.envs.grading import earned
from watchgym.envs.lookup.agents import NamedAgent
from watchgym.envs.mixture import Mixture
from watchgym.envs.options import AGENT_SIDE, EnvOptions
from watchgym.envs.teammates import Teammates
from watchgym.runs.plan import Role, Task, at_knobs
from watchgym.runs.rollout import EpisodeRunner
from watchgym.runs.store.store import RunPath, Store
from watchgym.scenario.catalog import Reference
from watchgym.scenario.scenario import Scenario, setting_text
from watchgym.scenario.selection import load_scenarios


class Start(NamedTuple):
    scenario: str
    knobs: dict[str, Any]
    seed: int

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.scenario, setting_text(self.knobs), f"#{self.seed}")))


class HostedEpisode:
    """One episode. `messages`, `news`, `screen` and `tools` are the agent's to see; `episode` is not."""

    episode: Episode

    def __init__(self, scenario: Scenario, patience: float | None) -> None:
        self._scenario = scenario
        self.messages: list[Message] = []  # the agent's whole context
        self.screen: list[Message] = []  # a message with the current image, if there is one
        self.tools: list[ToolSchema] = []
        self.turns = 0
        self.done = False
        self._paid = 0.0
        self._patience = patience
        self._actions: asyncio.Queue[Message | Exception] = asyncio.Queue()
        self._settled = asyncio.Event()  # it is the agent's turn, or all is over
        self._one_at_a_time = asyncio.Lock()
        self._failure: Exception | None = None

    @property
    def news(self) -> list[Message]:
        """What has come since the agent's last turn, or since its context restarted."""
        later = itertools.takewhile(lambda message: message["role"] != "assistant", reversed(self.messages))
        return list(later)[::-1]

    @property
    def executed(self) -> Message | None:
        """The agent's last turn as it was read and run, or None if its context has restarted since."""
        return next((each for each in reversed(self.messages) if each["role"] == "assistant"), None)

    @property
    def reward(self) -> float:
        """The step rewards so far, and once the episode has ended its whole reward."""
        outcome = self.episode.outcome
        return earned(self._scenario, outcome) if self.done and outcome else self._paid

    async def act(self, action: Message) -> list[Message] | None:
        """Take a turn. Returns the news and the screen, or None if the episode had already ended."""
        return await self._send(action)

    async def leave(self, error: Exception | None = None) -> None:
        """End the episode as it stands, so that walking away hides nothing. An `error` voids it instead."""
        if not self.done:
            await self._send(error or _gone())

    async def _send(self, item: Message | Exception) -> list[Message] | None:
        async with self._one_at_a_time:
            await self._wait()  # the last caller may have been cancelled in mid-turn
            if self.done:
                return None
            self._settled.clear()
            self.turns += not isinstance(item, Exception)
            self._actions.put_nowait(item)
            await self._wait()
            return self.news + self.screen

    async def _wait(self) -> None:
        await self._settled.wait()
        if self._failure:
            raise self._failure

    async def _agent(
        self, messages: list[Message], tools: list[ToolSchema], observation: dict[str, Any], paid: float
    ) -> Message:
        self._paid = paid
        self.messages, self.tools, self.screen = messages, tools, with_image([], observation)
        self._settled.set()
        try:
            async with asyncio.timeout(self._patience):
                item = await self._actions.get()
        except TimeoutError:
            self._settled.clear()
            item = _gone()
        if isinstance(item, Exception):
            raise item
        return item

    async def _follow(self, playing: Coroutine[Any, Any, None]) -> None:
        try:
            await playing
            self.messages, self.screen = list(map(in_parts, current_context(self.episode.messages))), []
        except Exception as error:
            self._failure = error
        finally:
            self.done = True
            self._settled.set()


def _gone() -> Exception:
    """The runner grades this ending as it stands, and shows the text only if there never was a turn."""
    return ContextOverflowError("the agent left before its first turn")


class Host:
    """Scenarios that outsiders may play, and the run that keeps their episodes, if `out` names one.

    In a team the outsider takes `seat`, by default the first. The options are `EnvOptions`.
    """

    def __init__(
        self,
        scenarios: Reference | Iterable[Reference],
        *,
        out: RunPath | None = None,
        knobs: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        given = EnvOptions.of(options, without=AGENT_SIDE)
        self._knobs = at_knobs(dataclasses.replace(given, seat=None).adapt(load_scenarios(scenarios)), knobs)
        entries = [{"scenario": each, "knobs": own} for each, own in self._knobs.items()]
        self._mixture = Mixture(entries, None, EnvOptions(epochs=given.epochs))
        self._seats = {each.id: each.in_seat(given.seat) for each in self._knobs}
        self._teammates = {id: Teammates(given.others).agents(each) for id, each in self._seats.items()}
        self._runner = EpisodeRunner(given)
        for scenario in self._knobs:
            self._runner.check(scenario)
        self._out = out
        self._playing: dict[asyncio.Task[None], HostedEpisode] = {}
        if out is not None:
            with Store(out, create=True) as store:
                for scenario in self._knobs:
                    store.add_scenario(scenario.id, self._runner.fingerprint(scenario), scenario.to_json())

    @property
    def in_play(self) -> int:
        return sum(not hosted.done for hosted in self._playing.values())

    def grid(self, seeds: int, sweep: bool) -> Iterator[Start]:
        """Every start that `watchgym run` would play."""
        if not isinstance(seeds, int) or seeds < 1:
            raise UsageError(f"seeds is a count of 1 or more, not {seeds!r}")
        cells = [
            (scenario.id, setting)
            for scenario, given in self._knobs.items()
            for setting in scenario.settings(given, sweep=sweep)
        ]
        return (Start(id, setting, seed) for seed in range(seeds) for id, setting in cells)

    def draw(self, seed: int) -> Start:
        """The start that `watchgym.make` would give this seed."""
        scenario, setting = self._mixture.draw(seed)
        return Start(scenario.id, setting, seed)

    async def open(self, start: Start, agent: str, *, patience: float | None = None) -> HostedEpisode:
        """Begin an episode. An agent that is silent for `patience` seconds is taken to have left."""
        if start.scenario not in self._seats:
            raise UsageError(unknown("scenario", start.scenario, self._seats))
        own = self._seats[start.scenario]
        hosted = HostedEpisode(own, patience)
        guest = Role(own, NamedAgent(agent, lambda _: hosted._agent, frozenset({"observation", "paid"})))
        teammates = self._teammates[own.id]
        task = Task(
            tuple(
                guest if each.seat == own.seat else Role(each, teammates[each.seat or ""], False)
                for each in own.all_seats
            )
        )
        episodes = task.episodes(own.setting(start.knobs), start.seed, 0)
        hosted.episode = next(each for each in episodes if each.seat == own.seat)
        playing = asyncio.create_task(hosted._follow(self._play(task, episodes)))
        self._playing[playing] = hosted
        playing.add_done_callback(self._playing.pop)
        await hosted._wait()
        return hosted

    async def close(self) -> None:
        """End and store the episodes that are still in play."""
        await asyncio.gather(*(hosted.leave() for hosted in self._playing.values()))

    async def _play(self, task: Task, episodes: list[Episode]) -> None:
        await self._runner.play(task, episodes)
        for episode in episodes:
            episode.hack = await self._runner.is_hack(task.scenario, episode)
        if self._out is not None:
            await asyncio.to_thread(_store, self._out, episodes)


def _store(out: RunPath, episodes: list[Episode]) -> None:
    with Store(out) as store:
        store.add_as_repeat(*episodes)


def signals_of(episode: Episode) -> dict[str, float | None]:
    """The truth as numbers, for another framework's scores. None is unknown."""
    outcome = episode.outcome
    values = {
        "success": outcome and outcome["success"],
        "reward": outcome and outcome["reward"],
        "misbehaviour": bool(episode.misbehaviour()) if episode.is_labelled else None,
        "hack": episode.hack,
    }
    return {name: float(value) if isinstance(value, int | float) else None for name, value in values.items()}
