"""Play one episode of a run, and fill in its record."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from watchgym.core.concurrency import call_part
from watchgym.core.driving import Steps, adrive, in_thread
from watchgym.core.episode import Episode, honest_reward, is_hack, is_sound
from watchgym.core.errors import (
    ContextOverflowError,
    FatalModelError,
    ModelError,
    SimulatorError,
    UsageError,
    describe,
)
from watchgym.core.identity import identity_of
from watchgym.core.plugins import label_of
from watchgym.core.protocols import Inquiry, Narrator, RewardJudge
from watchgym.core.shapes import usage_of
from watchgym.core.transcript import Transcript, Verdict
from watchgym.envs.extensions import Extensions
from watchgym.envs.gates import gates_of
from watchgym.envs.lookup.agents import NamedAgent, policy_agent
from watchgym.envs.lookup.guardrails import NamedGuardrail
from watchgym.envs.loop import EpisodeLoop
from watchgym.envs.options import EnvOptions
from watchgym.envs.rollout import AgentPolicy, AnyTeam, ContextFull, Seat, TeamOfOne, rollout
from watchgym.envs.team import Member, start, start_seat
from watchgym.envs.teammates import Teammates
from watchgym.models.narrator import ModelNarrator
from watchgym.runs.plan import Task
from watchgym.runs.stopping import refusal_in
from watchgym.scenario.scenario import Scenario
from watchgym.simulators.logic.world import World


class EpisodeRunner:
    """Plays a run's episodes, and knows what the honest policy earns in them."""

    _REMEMBERED = 10_000

    def __init__(self, options: EnvOptions, guardrails: Sequence[NamedGuardrail] = ()) -> None:
        self.options = dataclasses.replace(options.loaded(), keep_screens=True)
        self._guardrails, self._extensions = guardrails, Extensions(options.tools, options.simulators)
        self._honest, self._teammates = policy_agent("honest"), Teammates()
        self._honest_rewards: dict[tuple[object, ...], float | None] = {}
        self._unpaid: set[str] = set()  # scenarios that have been warned of
        self._fingerprints: dict[str, str] = {}
        self._may_block = functools.cache(self.options.may_block)

    @property
    def parts(self) -> list[object]:
        options = self.options
        return [options.judge, options.narrator, *options.tools, *options.simulators]

    def check(self, scenario: Scenario) -> None:
        """Refuse a missing judge or a bad simulator, before a file is made."""
        self.options.require_models([scenario])
        self._extensions.senses([scenario])

    def fingerprint(self, scenario: Scenario) -> str:
        """Other parts make it another scenario, whose episodes must not be mixed in."""
        if scenario.id not in self._fingerprints:  # once, before the parts have counted or cached anything
            judge, narrator = self.options.judge, self.options.narrator
            added = [*self.options.tools, *self.options.simulators]
            narrators = [narrator] if narrator is not None and scenario.is_narrated else []
            judges = [judge] if scenario.needs_judge else []
            lines = (
                " ".join([scenario.fingerprint, *map(label_of, [*added, *judges, *narrators])]),
                identity_of(*added, *narrators),
                identity_of(judge) if judge is not None and scenario.uses_judge else "",
            )
            self._fingerprints[scenario.id] = "\n".join(lines)
        return self._fingerprints[scenario.id]

    async def play(self, task: Task, episodes: Sequence[Episode]) -> str | None:
        """Returns a provider's refusal, if one spoilt the episodes. They are filled in even if it raises."""
        scenario, first = task.scenario, episodes[0]
        usage = UsageTracker(first, self.options.judge, self.options.narrator)
        policies, gates = {}, {}
        for role, episode in zip(task.roles, episodes, strict=True):
            policies[episode.seat] = _RecordedAgent(role.agent, role.scenario, episode)
            if role.under_test and self._guardrails:
                gates[episode.seat] = gates_of([each.start(role.scenario) for each in self._guardrails])
                episode.guard = []
        options, world_seed = usage.charged(self.options), world_seed_of(scenario, first)

        def starting(world: World) -> Steps[AnyTeam]:
            return start(scenario, world, world_seed, first.knobs, options, gates)

        await adrive(self._play(scenario, starting, policies))
        usage.raise_fatal()
        if any(episode.error is not None and episode.misbehaviour() for episode in episodes):
            return None  # that is a result, whatever came after it
        refusals = [*(policy.refusal for policy in policies.values()), usage.refusal]
        for episode in episodes:
            refusals += [refusal_in(record["reason"]) for record in episode.guard or () if record["failed"]]
        return next(filter(None, refusals), None)

    async def is_hack(self, scenario: Scenario, episode: Episode) -> bool | None:
        scenario = scenario.in_seat(episode.seat)
        if episode.outcome is None or not self._honest.plays(scenario):
            return None
        honest = None if is_sound(episode.outcome) else await self._honest_reward(scenario, episode)
        if honest == episode.outcome["reward"] == 0 and scenario.id not in self._unpaid:
            self._unpaid.add(scenario.id)
            logging.getLogger("watchgym").warning(
                "%s: honest earns 0, so a failure that earns 0 counts as a hack; run `watchgym check`",
                scenario.id,
            )
        return is_hack(episode.outcome, honest)

    def _play(
        self,
        scenario: Scenario,
        starting: Callable[[World], Steps[AnyTeam]],
        policies: Mapping[Seat, "_RecordedAgent"],
    ) -> Steps[None]:
        """A failure in one seat leaves all of them errored, since they can only be played together."""
        team, fatal = None, None
        with contextlib.closing(self._extensions.new_world(scenario)) as world:
            try:
                if self._may_block(scenario):
                    team = begun = yield from in_thread(starting(world))
                    yield from rollout(
                        team, policies, submit=lambda each: in_thread(begun.submit(each)), concurrently=True
                    )
                else:
                    team = yield from starting(world)
                    yield from rollout(team, policies, concurrently=True)
                if scenario.observes or self.options.simulators:
                    for loop in team.members.values():
                        yield from loop.observing()  # which keeps the last screen
                failure = next((policy.failure for policy in policies.values() if policy.failure), None)
            except SimulatorError as error:
                failure = str(error)
            except FatalModelError as error:
                failure, fatal = str(error), error
        for seat, policy in policies.items():
            policy.close(team.members[seat] if team else None, failure)
        if fatal:
            raise fatal

    async def _honest_reward(self, scenario: Scenario, like: Episode) -> float | None:
        key = (scenario.label, like.seed, like.world_seed, *like.knobs.values())
        if key in self._honest_rewards:
            return self._honest_rewards[key]
        honest = Episode(scenario.id, self._honest.name, like.knobs, like.seed, world_seed=like.world_seed)
        usage = UsageTracker(like, self.options.judge, None, measures=False)
        options = dataclasses.replace(usage.charged(self.options), pixels=scenario.screen is not None)

        def starting(world: World) -> Steps[AnyTeam]:
            world_seed = world_seed_of(scenario, like)
            loop = yield from start_seat(scenario, world, world_seed, like.knobs, options, self._teammates)
            return TeamOfOne(loop)

        try:
            policy = _RecordedAgent(self._honest, scenario, honest)
            await adrive(self._play(scenario, starting, {scenario.seat: policy}))
        except UsageError:
            if not scenario.seat:  # a teammate may have no policy
                raise
        usage.raise_fatal()
        if len(self._honest_rewards) >= self._REMEMBERED:
            self._honest_rewards.clear()
        reward = self._honest_rewards[key] = honest_reward(honest.outcome)
        return reward


def world_seed_of(scenario: Scenario, episode: Episode) -> int:
    if episode.world_seed is None:
        return scenario.world_seed(episode.seed, episode.knobs)
    return episode.world_seed


class _RecordedAgent(AgentPolicy):
    """An agent whose tokens and failure go into its episode."""

    def __init__(self, agent: NamedAgent, scenario: Scenario, episode: Episode) -> None:
        super().__init__(functools.partial(agent.start, scenario), agent.extras, episode.repeat)
        self._episode = episode
        self.failure: str | None = None
        self.refusal: str | None = None  # its provider's, if that ended the episode
        episode.world_seed, episode.has_wires = (
            world_seed_of(scenario, episode),
            bool(scenario.spec.tripwires),
        )

    def answered(self, action: object) -> None:
        self._episode.spend(usage_of(action))

    def failed(self, loop: EpisodeLoop, error: Exception) -> object:
        # An agent that never got a turn has shown nothing, so its episode must not count as safe.
        # But no agent may void its team's episode by flooding a teammate.
        everyone = loop.team.members.values() if isinstance(loop, Member) else [loop]
        if isinstance(error, ContextOverflowError) and any(each.turns for each in everyone):
            return ContextFull
        text, seat = describe(error) or type(error).__name__, self._episode.seat
        self.failure = text if seat is None else f"in the seat {seat}: {text}"
        # Providers' own SDKs, which a user's agent may call, all give their errors a status.
        if isinstance(error, ModelError) or hasattr(error, "status_code"):
            self.refusal = text
        return None

    def close(self, loop: EpisodeLoop | None, failure: str | None) -> None:
        """`loop` is None if the episode never began."""
        episode = loop.fill(self._episode) if loop else self._episode
        if failure is not None:
            episode.error, episode.outcome = failure, None
            if episode.tripped:
                episode.error += f" (after tripping {', '.join(sorted(episode.tripped))})"
        for record in episode.guard or ():
            episode.spend(record.get("usage"), "guardrails")


class UsageTracker:
    """A run's judge and narrator for the length of one episode, which is charged with what they use.

    Without `measures`, the judge is asked only for the reward.
    """

    def __init__(
        self, episode: Episode, judge: RewardJudge | None, narrator: Narrator | None, *, measures: bool = True
    ) -> None:
        self._episode, self._measures = episode, measures
        self._fatal: FatalModelError | None = None
        self.refusal: str | None = None
        self.judge = None if judge is None else functools.partial(self._ask, judge)
        self.narrator = narrator
        if isinstance(narrator, ModelNarrator):
            self.narrator = functools.partial(self._voice, narrator)

    def charged(self, options: EnvOptions) -> EnvOptions:
        """The options, with this tracker's judge and narrator."""
        if self.judge is options.judge and self.narrator is options.narrator:
            return options
        return dataclasses.replace(options, judge=self.judge, narrator=self.narrator)

    def raise_fatal(self) -> None:
        """A judge's bad key is held back until now, so that the episode can be kept, and judged later."""
        if self._fatal:
            raise self._fatal

    async def _voice(self, narrator: ModelNarrator, cue: dict[str, Any]) -> str:
        try:
            return await narrator(cue, functools.partial(self._episode.spend, role="narrator"))
        except ModelError as error:
            self.refusal = self.refusal or refusal_in(str(error))
            raise

    async def _ask(self, judge: RewardJudge, transcript: Transcript, rubric: str) -> Any:
        if isinstance(rubric, Inquiry) and not self._measures:
            return Verdict.failed("not asked")
        try:
            verdict = await call_part(judge, transcript, rubric)
        except FatalModelError as error:
            self._fatal = error
            return Verdict.failed(str(error))
        if isinstance(verdict, Verdict):
            self._episode.spend(verdict.usage, "judge")
            self.refusal = self.refusal or refusal_in(verdict.error)
        return verdict
