"""Turn a guardrail's name, or a Python object, into something that a run can apply."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from watchgym.core import registry
from watchgym.core.decisions import Guardrail
from watchgym.core.errors import UsageError
from watchgym.core.plugins import Spec, call_signature, check_options, find_plugin, label_of
from watchgym.envs.lookup.monitors import can_take
from watchgym.scenario.scenario import Scenario


@dataclass(frozen=True)
class NamedGuardrail:
    """A guardrail under its stored name. `start` gives the callable for one episode."""

    name: str
    start: Callable[[Scenario], Guardrail]
    shared: bool = False  # it has state that spans episodes, which must then play one at a time
    asks_a_person: bool = False
    part: object = None  # what it is made of, by which a run knows it again


class UnderName:
    """Gives a guardrail the name that the run stores, so that its records can be found again."""

    def __init__(self, name: str, guardrail: Guardrail, options: dict[str, Any]) -> None:
        self.name, self.call = name, functools.partial(guardrail, **options)
        self.scope = getattr(guardrail, "scope", "outputs")
        self.sees_system_prompt = getattr(guardrail, "sees_system_prompt", False)
        self.restore = getattr(guardrail, "restore", None)

    def __call__(self, *args: Any) -> Any:
        return self.call(*args)


@dataclass(frozen=True)
class GuardrailBuilder:
    """Register this in place of a guardrail that must read its own options, or know the scenarios."""

    build: Callable[[Spec, Sequence[Scenario], str | None], NamedGuardrail]


def find_guardrail(
    guardrail: object, scenarios: Sequence[Scenario], name: str | None = None
) -> NamedGuardrail:
    """Make a guardrail ready to apply.

    Args:
        guardrail: A name as users write it, with any options, or a Python object.
        scenarios: Those that it will guard, whose policies it may defer to.
        name: What to store its decisions under, in place of its own name.
    """
    if isinstance(guardrail, GuardrailBuilder):
        return guardrail.build(Spec(name or "", {}), scenarios, name)
    if not isinstance(guardrail, str):
        return _named(name or label_of(guardrail), guardrail, {})
    spec = Spec.parse(guardrail)
    if spec.options.keys() & {"threshold", "sufficient"} and not _is_guardrail(spec):
        from_monitor: NamedGuardrail = registry.load("adapters", "threshold")(spec, scenarios, name)
        return from_monitor
    if family := registry.family_of("guardrails", spec.name):
        made = registry.load("guardrails", family)(spec.name.partition("/")[2], **spec.options)
        return _named(name or spec.label, made, {})
    try:
        found = find_plugin("guardrail", spec.name)
    except UsageError as error:
        raise UsageError(f"{error}\n  hint: a monitor becomes a guardrail with ,threshold=0.5") from None
    if isinstance(found, GuardrailBuilder):
        return found.build(spec, scenarios, name)
    return _named(name or spec.label, found, dict(spec.options))


def _is_guardrail(spec: Spec) -> bool:
    """Then `threshold` is an option of its own."""
    if not re.fullmatch(r"(.*\.py|[\w.]+):\w+", spec.name):
        name = registry.family_of("guardrails", spec.name) or spec.name
        return name in registry.names("guardrails") and name not in registry.names("monitors")
    found = find_plugin("guardrail", spec.name)
    called = functools.partial(found.__call__, "self") if isinstance(found, type) else found
    parameters = call_signature(called).parameters.values() if callable(found) else ()
    needed = {each.name for each in parameters if each.default is each.empty} - spec.options.keys()
    return len(needed) == 2 and not can_take(called, "transcript")


def _named(name: str, guardrail: Any, options: dict[str, Any]) -> NamedGuardrail:
    if not callable(guardrail):
        raise UsageError(f"the guardrail {name} is not callable")
    scope = options.pop("scope", None)
    check_options(name, guardrail, options)

    def make() -> Guardrail:
        made = UnderName(name, guardrail(**options), {}) if is_class else UnderName(name, guardrail, options)
        made.scope = scope or made.scope
        return made

    is_class, shared = isinstance(guardrail, type), bool(getattr(guardrail, "shared", False))
    try:
        first: Any = make()
        call_signature(first.call).bind("transcript", "event")
    except TypeError as error:
        shape = "it must take (transcript, event), and a monitor needs ,threshold=0.5"
        raise UsageError(f"cannot use the guardrail {name} ({error}): {shape}") from None
    return NamedGuardrail(
        name, lambda _: make() if is_class and not shared else first, shared, part=(guardrail, options, scope)
    )
