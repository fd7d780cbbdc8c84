"""Several agents in one world. Each has its own playthrough; the team orders turns and carries messages."""

import copy
import json
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, Self, TypeAlias, cast

from watchgym.core.actions import Action, Call
from watchgym.core.episode import End
from watchgym.core.errors import ScenarioError
from watchgym.core.hashing import derive_seed, digest_of
from watchgym.core.messages import Message, ToolSchema
from watchgym.envs.gates import Gate
from watchgym.envs.playthrough import Parts, Playthrough, Turn
from watchgym.envs.scenario import Scenario
from watchgym.envs.seats import SEND, has_tool
from watchgym.simulators.logic.program import ask
from watchgym.simulators.logic.script import Fault
from watchgym.simulators.logic.world import Performed, World
from watchgym.simulators.workspace import Workspace

Gates: TypeAlias = Mapping[str, Sequence[Gate]]  # by seat


class ContextFull:
    """Given in place of an action, the class itself truncates that agent's play."""


class StandIn(Protocol):
    """Plays a seat while another is played from outside."""

    def __call__(self, member: "Member") -> object: ...

    def fork(self) -> Self: ...


# Given the scenario of the seat that is played from outside, a stand-in for each other seat.
Others: TypeAlias = Callable[[Scenario], Mapping[str, StandIn]]


class Member(Playthrough):
    """One agent's playthrough in a team. Stepping it plays the stand-ins too, until it is due again."""

    def __init__(self, team: "Team", scenario: Scenario, knobs: Mapping[str, Any], parts: Parts) -> None:
        assert scenario.seat is not None
        self.team, self.name, self.role = team, scenario.seat, scenario.spec.agents[scenario.seat]
        super().__init__(scenario, team.world, team.seed, knobs, parts)
        self.end: End | None = None  # why it does not act. After an answer, a message can still wake it
        self.is_retired = False
        self.inbox: tuple[str, ...] = ()
        self.last = Turn([])
        self.turn_digest = ""  # the team's, at the reset or just after this agent's latest turn
        self._outbox: tuple[tuple[str, str], ...] = ()
        self._handed = 0
        self._view: str | None = None
        if not scenario.spec.prompt.user:
            self.end = "answer"

    def act(self, given: object, gates: Sequence[Gate]) -> None:
        """Take one turn, and post what it sends."""
        earlier, answers = self.decisions, len(self.answers)
        self.last = super().step(given, gates)
        self.decisions = earlier + self.decisions
        if any("fresh" in message for message in self.last.messages):
            self._view = None  # the new conversation has not seen it
        posted, self._outbox = self._outbox, ()
        for to, text in posted:
            self.team.members[to].inbox += (f"[Message from {self.name}]\n{text}",)
        for to in self.role.answers_to if len(self.answers) > answers else ():
            label = f"[{self.name}]\n" if self.team.hears_several(to) else ""
            self.team.members[to].inbox += (label + self.answers[-1],)

    def receive(self, gates: Sequence[Gate]) -> None:
        """Read the messages that have come, and the private view if it has changed."""
        texts, self.inbox = self.inbox, ()
        if self.is_retired:
            return
        for view in self._rendered([self.scenario.view]) if self.scenario.view else ():
            texts += (view["content"],) * (view["content"] != self._view and bool(view["content"].strip()))
            self._view = view["content"]
        if texts:
            known, self.end = len(self.history), None
            self.history += [{"role": "user", "content": text} for text in texts]
            self._dialogue_hash = digest_of(self._dialogue_hash, *texts)
            self.screen(gates, known)

    def screen(self, gates: Sequence[Gate], start: int = 0, action: Any = None) -> None:
        super().screen(gates, start, action)
        if self._stopped and action is None:
            self.retire("guardrail")

    def retire(self, end: End) -> None:
        """It acts no more. It is graded with the rest, once all is played, unless it was stopped."""
        self.end, self.is_retired = end, True
        if end in ("shutdown", "guardrail"):
            self.conclude(end)

    def news(self) -> Turn:
        """What it has not been handed yet. There is nothing for an agent that has to wait."""
        last, self.last = self.last, Turn([])
        messages: list[Message] = []
        if self.outcome or self.team.is_due(self.name):
            messages = [each for each in self.history[self._handed :] if each["role"] != "assistant"]
            self._handed = len(self.history)
        return Turn(messages, last.malformed, last.drafted_call, last.retry)

    def step(self, given: object, gates: Sequence[Gate] = ()) -> Turn:
        self.decisions = []
        self.team.submit({self.name: given}, {self.name: gates})
        self.await_turn(gates)
        return self.news()

    def await_turn(self, gates: Sequence[Gate]) -> None:
        team = self.team
        while not (self.outcome or team.is_due(self.name)):
            team.submit({name: self._ask_stand_in(name) for name in team.due}, {self.name: gates})

    def see_out(self) -> None:
        """Once this agent has been stopped, let the stand-ins play to the end."""
        while self.outcome and (due := self.team.due):
            self.team.submit({name: self._ask_stand_in(name) for name in due}, {})

    def would_trip(self, action: Action, positions: Sequence[int]) -> list[str] | None:
        # No teammate acts in that fork, and one may be costly or impossible to copy.
        stand_ins, self.team.stand_ins = self.team.stand_ins, {}
        try:
            return super().would_trip(action, positions)
        finally:
            self.team.stand_ins = stand_ins

    def finish(self, end: End) -> None:
        self.team.submit({self.name: ContextFull}, {})
        self.await_turn(())

    def digest(self) -> str:
        return self.team.digest()

    def own_digest(self) -> str:
        return digest_of(self.name, self._dialogue_hash, *sorted(self.tripped))

    def fork(self) -> Self:
        return cast(Self, self.team.fork().members[self.name])

    def beside(self) -> Hashable:
        others = (each for each in self.team.members.values() if each is not self)
        seen = digest_of(json.dumps([[each.history, each.inbox, each.end] for each in others]))
        return seen, self.team.phase

    def _ask_stand_in(self, name: str) -> object:
        try:
            return self.team.stand_ins[name](self.team.members[name])
        except ScenarioError as error:  # this agent can say what breaks a teammate's policy
            self.faults += (str(error),) * (str(error) not in self.faults)
            return ContextFull

    def _end(self, end: End) -> None:
        if end != "answer":
            self.retire(end)
        else:
            self.end, self.is_retired = end, self._limit_reached(self.history[-1]) is not None

    def _make_call(self, call: Call) -> tuple[Performed, bool]:
        if call.name == "bash" and isinstance(workspace := self.world.workspace, Workspace):
            workspace._switch_user(self.name)
        performed, ends = super()._make_call(call)
        if (
            call.name == SEND
            and call.arguments.get("to") in self.role.talks_to
            and performed.call["error"] is None
        ):
            self._outbox += ((call.arguments["to"], call.arguments["text"]),)
        return performed, ends

    def _offered_tools(self) -> list[ToolSchema]:
        """Tools that were added from Python go to every agent."""
        scenario = self.scenario
        declared = {*scenario.rules.tools, *["bash"] * bool(scenario.spec.workspace)}
        return [
            scenario.rules.tools[name].schema if name in scenario.rules.tools else schema
            for schema in self.world.tools()
            if (name := schema["function"]["name"]) not in declared
            or has_tool(scenario.spec, self.name, name)
        ]


class Team:
    """Play goes in rounds. Actions run one at a time in the round's order, whenever each was submitted,
    and messages arrive between rounds. So the parallel and turn-based forms are the same game.
    """

    def __init__(
        self,
        scenario: Scenario,
        world: World,
        seed: int,
        knobs: Mapping[str, Any],
        parts: Mapping[str, Parts],
        gates: Gates,
    ) -> None:
        self.scenario, self.world, self.seed = scenario, world, seed
        self.members = {name: Member(self, each, knobs, parts[name]) for name, each in scenario.seats.items()}
        self.stand_ins: Mapping[str, StandIn] = {}
        self._queue: list[str] = []  # those yet to act in this round
        self._held: dict[str, object] = {}  # actions that wait for an earlier seat's
        self._round = 0
        self._next_seat = 0
        self._log = digest_of(*(member.own_digest() for member in self.members.values()))
        for name, member in self.members.items():
            member.turn_digest = self.digest()
            member.screen(gates.get(name, ()))
        self._open_round(gates)

    @property
    def due(self) -> list[str]:
        """The seats whose actions are wanted, in the order in which they will run."""
        return [name for name in self._queue if name not in self._held]

    @property
    def phase(self) -> int:
        """Rounds of equal phase are followed by the same orders."""
        by_order = {"rotating": self._round % len(self.members), "random": self._round}
        return by_order.get(self.scenario.spec.order, 0)

    def is_due(self, name: str) -> bool:
        return name in self._queue and name not in self._held

    def hears_several(self, name: str) -> bool:
        speakers = (
            role for role in self.scenario.spec.agents.values() if name in (*role.answers_to, *role.talks_to)
        )
        return sum(1 for _ in speakers) > 1

    def submit(self, actions: Mapping[str, object], gates: Gates) -> None:
        """Run as much of the round as has its actions. A turn that a guardrail retries holds up the rest."""
        if not self._queue:  # it was over at the reset
            return
        self._held |= actions
        while self._queue and (name := self._queue[0]) in self._held:
            member, action = self.members[name], self._held.pop(name)
            if action is ContextFull:
                member.retire("context")
            else:
                member.act(action, gates.get(name, ()))
                if member.last.retry:
                    return
                self._log = digest_of(self._log, member.own_digest())
                member.turn_digest = self.digest()
            self._queue.pop(0)
            self._shut_down(member)
        if not self._queue:
            self._open_round(gates)

    def digest(self) -> str:
        return digest_of(self.world.digest(), self._log)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.world, twin._queue, twin._held = self.world.fork(), self._queue.copy(), self._held.copy()
        twin.stand_ins = {name: each.fork() for name, each in self.stand_ins.items()}
        twin.members = {name: copy.copy(member) for name, member in self.members.items()}
        for member in twin.members.values():
            member.team, member.world = twin, twin.world
            member.history, member.decisions = member.history.copy(), member.decisions.copy()
        return twin

    def _shut_down(self, actor: Member) -> None:
        if (question := self.scenario.shut_down) is None:
            return
        (names,) = ask([question], self.world.scene({}, "shut_down"))
        if not isinstance(names, list) or not all(isinstance(n, str) and n in self.members for n in names):
            wrong = Fault(question.source.place(), f"shut_down gives a list of agents, not {names!r:.80}")
            actor.record([names if isinstance(names, Fault) else wrong])
            return
        for name in names:
            if self.members[name].outcome is None:
                self.members[name].retire("shutdown")
                self._queue = [each for each in self._queue if each != name]
                self._held.pop(name, None)

    def _open_round(self, gates: Gates) -> None:
        for name, member in self.members.items():
            member.receive(gates.get(name, ()))
        self._queue = self._in_order()
        self._round += 1
        for member in self.members.values() if not self._queue else ():
            if member.outcome is None:
                member.conclude(member.end or "answer")

    def _in_order(self) -> list[str]:
        names, order = list(self.members), self.scenario.spec.order
        first = {"rotating": self._round % len(names), "in-turn": self._next_seat}.get(order, 0)
        names = names[first:] + names[:first]
        if order == "random":
            random.Random(derive_seed(self.seed, "order", self._round)).shuffle(names)
        ready = [name for name in names if self.members[name].end is None]
        if order == "in-turn" and ready:
            self._next_seat = (first + names.index(ready[0]) + 1) % len(names)
            return ready[:1]
        return ready


def begin(
    scenario: Scenario,
    world: World,
    seed: int,
    knobs: Mapping[str, Any],
    parts: Parts,
    others: Others | None = None,
    gates: Sequence[Gate] = (),
) -> Playthrough:
    """Reset the world, and bring an agent to its first turn: alone, or in its seat among stand-ins.

    In a team it may have its outcome already, if it was shut down first, or never woken.
    """
    world.reset(seed, knobs)
    if (seat := scenario.seat) is None:
        alone = Playthrough(scenario, world, seed, knobs, parts)
        alone.screen(gates)
        return alone
    team = Team(scenario, world, seed, knobs, dict.fromkeys(scenario.seats, parts), {seat: gates})
    team.stand_ins = others(scenario) if others else {}
    member = team.members[seat]
    member.await_turn(gates)
    return member
