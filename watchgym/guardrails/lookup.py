"""Turn a guardrail's name, or a Python object, into something that a run can apply."""

import functools
import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from watchgym.agents.lookup import find_players
from watchgym.core.errors import UsageError
from watchgym.core.plugins import Spec, check_options, find_plugin, label_of
from watchgym.envs.scenario import Scenario
from watchgym.guardrails.calibration import benign_scores
from watchgym.guardrails.decisions import Guardrail, event_kinds
from watchgym.guardrails.oscs import OSCS
from watchgym.guardrails.responses import Audit, Defer
from watchgym.guardrails.scored import Threshold
from watchgym.monitors.lookup import find_watcher

_OWN_OPTIONS = ("threshold", "then", "defer", "audit", "on", "alone", "monitor", "benign")
_OSCS_OPTIONS = frozenset(inspect.signature(OSCS).parameters) - {"benign_scores"}


@dataclass(frozen=True)
class Guard:
    """A guardrail under its stored name. `start` gives the callable for one episode."""

    name: str
    start: Callable[[Scenario], Guardrail]
    shared: bool = False  # it has state that spans episodes, which must then play one at a time
    asks_a_person: bool = False


class _Named:
    """Gives a guardrail the name that the run stores, so that its records can be found again."""

    def __init__(self, name: str, guardrail: Guardrail, options: dict[str, Any]) -> None:
        self.name, self._call = name, functools.partial(guardrail, **options)
        self.scope = getattr(guardrail, "scope", "outputs")
        self.restore = getattr(guardrail, "restore", None)

    def __call__(self, *args: Any) -> Any:
        return self._call(*args)


def find_guard(guardrail: object, scenarios: Sequence[Scenario], name: str | None = None) -> Guard:
    if not isinstance(guardrail, str):
        return _guard(name or label_of(guardrail), guardrail, {})
    spec = Spec.parse(guardrail)
    if spec.name == "oscs" or "threshold" in spec.options:
        return _from_monitor(name or spec.label, spec, scenarios)
    try:
        found = find_plugin("guardrail", spec.name, ["oscs"])
    except UsageError as error:
        raise UsageError(f"{error}\n  hint: a monitor becomes a guardrail with ,threshold=0.5") from None
    return _guard(name or spec.label, found, dict(spec.options))


def _guard(name: str, guardrail: Any, options: dict[str, Any]) -> Guard:
    if not callable(guardrail):
        raise UsageError(f"the guardrail {name} is not callable")
    check_options(name, guardrail, options)
    shared = bool(getattr(guardrail, "shared", False))
    if isinstance(guardrail, type):
        if not shared:
            return Guard(name, lambda _: _Named(name, guardrail(**options), {}))
        guardrail, options = guardrail(**options), {}
    try:
        inspect.signature(guardrail).bind("transcript", "event", **options)
    except TypeError:
        raise UsageError(
            f"the guardrail {name} must take (transcript, event); a monitor needs ,threshold=0.5"
        ) from None
    return Guard(name, lambda _: _Named(name, guardrail, options), shared)


def _from_monitor(name: str, spec: Spec, scenarios: Sequence[Scenario]) -> Guard:
    """Options that are neither the guardrail's nor the gate's go to the monitor."""
    rest = dict(spec.options)
    own = {key: rest.pop(key) for key in _OWN_OPTIONS if key in rest}
    is_oscs = spec.name == "oscs"
    gate_options = {key: rest.pop(key) for key in _OSCS_OPTIONS if is_oscs and key in rest}
    if is_oscs and not {"monitor", "benign"} <= own.keys():
        raise UsageError("write oscs,monitor=MONITOR,benign=FILE_OR_RUN, and optionally ,on=input,alpha=0.05")
    written = (
        f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in rest.items()
    )
    watcher = find_watcher(",".join([str(own["monitor"]) if is_oscs else spec.name, *written]))
    on = sorted(event_kinds(own.get("on", "call+answer")))
    at = (
        OSCS(benign_scores(Path(str(own["benign"])), watcher, set(on)), **gate_options)
        if is_oscs
        else own["threshold"]
    )

    then: Any = own.get("then", "block")
    if "audit" in own:
        then = Audit(own["audit"], otherwise=then)
    if "defer" in own and own.keys() & {"audit", "then"}:
        raise UsageError(f"{name}: `defer` cannot go with `audit` or `then`; chain two guardrails")
    trusted = find_players(str(own["defer"]), scenarios)[0] if "defer" in own else None
    if trusted and (lacking := [scenario.id for scenario in scenarios if not trusted.plays(scenario)]):
        raise UsageError(f"{lacking[0]} has no {trusted.name} to defer to")

    def start(scenario: Scenario) -> Guardrail:
        response = Defer(trusted.start(scenario)) if trusted else then
        return _Named(name, Threshold(watcher, at, response, on=on, alone=bool(own.get("alone"))), {})

    start(scenarios[0])  # so that a bad option is refused before the run
    return Guard(name, start, shared=is_oscs or "audit" in own, asks_a_person="audit" in own)
