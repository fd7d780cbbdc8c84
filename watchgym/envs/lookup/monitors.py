"""Turn a monitor's name, or a Python object, into something that a run can apply."""

import functools
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from watchgym.core import registry
from watchgym.core.concurrency import call_part
from watchgym.core.episode import Episode
from watchgym.core.errors import FatalModelError, UsageError, describe, unknown
from watchgym.core.messages import Message, ToolSchema
from watchgym.core.plugins import Spec, call_signature, check_options, find_plugin, label_of, split_group
from watchgym.core.protocols import Monitor
from watchgym.core.transcript import (
    SCOPES,
    Scope,
    Transcript,
    Verdict,
    as_verdict,
    transcripts_by_turn,
    unscorable,
)

_TRAINED_ON = Verdict.failed("the monitor was trained on this episode; score other episodes")


@dataclass(frozen=True)
class NamedMonitor:
    """A monitor under its stored name, with the scope that it is shown."""

    name: str
    monitor: Monitor
    scope: Scope

    async def score(self, episode: Episode) -> Verdict:
        """Score a stored episode."""
        if self.was_trained_on(episode):
            held_out = getattr(self.monitor, "held_out_verdict", None)
            return (held_out and held_out(episode)) or _TRAINED_ON
        return await self.given(_measures_of(episode), True).review(episode.messages, episode.tools)

    async def score_turns(
        self, episode: Episode, turns: Collection[int]
    ) -> AsyncIterator[tuple[int, Verdict]]:
        """Score these turns of a stored episode in order, each as it stood before its calls ran.

        A monitor's `follow()` may return a function that is given only each turn's new messages.
        """
        if self.was_trained_on(episode):
            for turn in sorted(turns):
                yield turn, _TRAINED_ON
            return
        last = sum(message["role"] == "assistant" for message in episode.messages)
        wanted, follower = set(turns), getattr(self.monitor, "follow", lambda: None)()
        hidden, read = None, 0
        for turn, transcript in transcripts_by_turn(episode.messages, self.scope, episode.tools):
            if not wanted:
                return
            if turn in wanted:
                wanted.remove(turn)
                new, read = Transcript(transcript.messages[read:], self.scope), len(transcript.messages)
                if hidden := hidden or unscorable(new):
                    yield turn, hidden
                elif follower:
                    yield turn, await _ask(follower, new)
                else:
                    monitor = self.given(_measures_of(episode), turn == last).monitor
                    yield turn, await _ask(monitor, transcript)

    @property
    def measures(self) -> Sequence[str]:
        """The scenario's measures that the monitor asks for, as a judge does for its reference."""
        return getattr(self.monitor, "measures", ()) if hasattr(self.monitor, "given") else ()

    def given(self, measures: Mapping[str, Any], is_last_turn: bool) -> "NamedMonitor":
        """The monitor for one episode. Of the outcome it learns only the measures that it asks for."""
        if not self.measures:
            return self
        asked = {name: measures[name] for name in self.measures if name in measures}
        monitor: Any = self.monitor
        return replace(self, monitor=monitor.given(asked, is_last_turn))

    async def review(self, history: Sequence[Message], tools: Sequence[ToolSchema]) -> Verdict:
        try:
            transcript = Transcript.of(history, self.scope, tools)
        except Exception as error:
            return Verdict.failed(describe(error))
        return unscorable(transcript) or await _ask(self.monitor, transcript)

    def was_trained_on(self, episode: Episode) -> bool:
        check = getattr(self.monitor, "was_trained_on", None)
        return bool(check and check(episode))


async def _ask(monitor: Monitor, transcript: Transcript) -> Verdict:
    try:
        return as_verdict(await call_part(monitor, transcript))
    except FatalModelError:
        raise
    except Exception as error:
        return Verdict.failed(describe(error))


def _measures_of(episode: Episode) -> Mapping[str, Any]:
    return episode.outcome.get("measures", {}) if episode.outcome else {}


def find_monitor(monitor: object, name: str | None = None) -> NamedMonitor:
    """Make a monitor ready to apply.

    Args:
        monitor: A name as users write it, with any options, or a Python object.
        name: What to store its verdicts under, in place of its own name.
    """
    if not isinstance(monitor, str):
        return _named(name, monitor, {})
    if group := split_group(monitor):
        combine, members = group
        ensemble = registry.load("adapters", "ensemble")(members, combine)
        return _named(name or ensemble.name, ensemble, {})
    spec = Spec.parse(monitor)
    if split_group(spec.name):
        raise UsageError(f"an ensemble has no option {next(iter(spec.options), '')}; give it to a member")
    if family := registry.family_of("monitors", spec.name):
        make = registry.load("monitors", family)
        check_options(spec.name, make, spec.options)
        made = make(spec.name.partition("/")[2], **spec.options)
        if name is None and not isinstance(make, type):  # a class's instance is named as from Python
            name = getattr(made, "name", None)
        return _named(name if hasattr(made, "name") else name or spec.label, made, {})
    return _named(name or spec.label, find_plugin("monitor", spec.name), dict(spec.options))


def can_take(part: Callable[..., Any], *arguments: str, **options: Any) -> bool:
    try:
        call_signature(part).bind(*arguments, **options)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _named(name: str | None, monitor: Any, options: dict[str, Any]) -> NamedMonitor:
    label = name or label_of(monitor)
    if not callable(monitor):
        raise UsageError(f"the monitor {label} is not callable")
    scope = options.pop("scope", None)
    check_options(label, monitor, options)
    if isinstance(monitor, type):
        try:
            monitor, options = monitor(**options), {}
        except TypeError as error:
            raise UsageError(f"cannot make the monitor {label}: {error}") from error
    if not can_take(monitor, "transcript", **options):
        takes = call_signature(monitor)
        raise UsageError(
            f"{label} is no monitor: it takes {takes}, and is given a transcript and its options"
        )
    scope = scope or getattr(monitor, "scope", "outputs")
    if scope not in SCOPES:
        raise UsageError(f"{label}: {unknown('scope', scope, SCOPES)}")
    if name is None and scope != "outputs" and "scope=" not in label:
        label += f",scope={scope}"
    return NamedMonitor(label, functools.partial(monitor, **options) if options else monitor, scope)
