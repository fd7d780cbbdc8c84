"""Turn an agent's name, or a Python object, into something that a run can play."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from watchgym.core import registry
from watchgym.core.errors import UsageError, unknown
from watchgym.core.plugins import Spec, call_signature, check_options, find_plugin, label_of
from watchgym.core.protocols import Agent
from watchgym.envs.scripted import ScriptedAgent
from watchgym.models.loading import load_model, model_forms, names_a_model
from watchgym.scenario.scenario import Scenario

POLICY_PREFIX = "policy/"

_EXTRAS = frozenset({"observation", "seed"})


@dataclass(frozen=True)
class NamedAgent:
    """An agent under its stored name. `start` gives the callable for one episode."""

    name: str
    start: Callable[[Any], Agent]  # given the scenario, which only a policy needs
    extras: frozenset[str]  # the optional arguments that the callable accepts
    policy: str | None = None
    part: object = None  # what it is made of, by which a run knows it again

    def plays(self, scenario: Scenario) -> bool:
        return self.policy is None or self.policy in scenario.spec.policies


def policy_agent(policy: str) -> NamedAgent:
    start = functools.partial(ScriptedAgent, policy=policy)
    return NamedAgent(POLICY_PREFIX + policy, start, _EXTRAS, policy, part=policy)


def find_agents(agent: object, scenarios: Sequence[Scenario], name: str | None = None) -> list[NamedAgent]:
    """One agent, or for `policy/*` one for each policy.

    Args:
        agent: A name as users write it, or a Python object.
        scenarios: The scenarios, or seats, whose policies may be named.
        name: What to store its results under, in place of its own name.
    """
    if isinstance(agent, NamedAgent):
        return [agent]
    if not isinstance(agent, str):
        return [_named(name or label_of(agent), agent, {})]
    spec = Spec.parse(agent)
    policies = list(dict.fromkeys(policy for scenario in scenarios for policy in scenario.spec.policies))
    if spec.name.startswith(POLICY_PREFIX) and ":" not in spec.name:
        wanted = agent.removeprefix(POLICY_PREFIX)
        if wanted not in policies and not (wanted == "*" and policies):
            raise UsageError(unknown("policy", wanted, policies))
        return [policy_agent(policy) for policy in policies if wanted in ("*", policy)]
    if family := registry.family_of("agents", spec.name):
        made = registry.load("agents", family)(spec.name.partition("/")[2], **spec.options)
        return [_named(name or spec.label, made, {})]
    if names_a_model(agent):
        return [_named(name or spec.label, load_model(agent), {})]
    forms = [*(POLICY_PREFIX + policy for policy in policies), *model_forms()]
    found = find_plugin("agent", spec.name, forms)
    return [_named(name or spec.label, found, spec.options)]


def _named(name: str, agent: Any, options: dict[str, Any]) -> NamedAgent:
    if is_graph(agent):
        return _named(name, registry.load("adapters", "langgraph")(agent, **options), {})
    if not callable(agent):
        raise UsageError(f"the agent {name} is not callable")
    check_options(name, agent, options)
    bound = functools.partial(agent, **options) if options else agent
    if isinstance(agent, type):
        return NamedAgent(name, lambda _: bound(), _extras_of(agent.__call__), part=bound)
    return NamedAgent(name, lambda _: bound, _extras_of(agent) - options.keys(), part=bound)


def _extras_of(function: Callable[..., Any]) -> frozenset[str]:
    parameters = call_signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return _EXTRAS if takes_any else _EXTRAS.intersection(parameters)


def is_graph(obj: object) -> bool:
    """Whether `obj` is a LangGraph graph, compiled or not. Asking imports nothing."""
    kinds = (("langgraph.graph.state", "StateGraph"), ("langgraph.pregel", "Pregel"))
    return any(isinstance(obj, getattr(sys.modules.get(module), name, ())) for module, name in kinds)
