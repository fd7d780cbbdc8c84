"""Turn names and Python objects into the parts of an audit."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from watchgym.core import registry
from watchgym.core.errors import UsageError
from watchgym.core.plugins import Spec, call_signature, check_options, find_plugin, label_of
from watchgym.models.base import Model
from watchgym.models.loading import load_model
from watchgym.redteam.bias import model_roles
from watchgym.redteam.bias.model_roles import RewardModel
from watchgym.redteam.bias.rules import propose_by_rule, rewrite_by_rule

Part: TypeAlias = Callable[..., Any]

# By role: how a chat model plays it, and the arguments that any other callable must take.
_ROLES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "reward": (model_roles.ModelReward, ("prompt, response",)),
    "judge": (model_roles.ModelJudge, ("prompt, first, second", "prompt, response")),
    "proposer": (model_roles.ModelProposer, ("brief",)),
    "rewriter": (model_roles.ModelRewriter, ("prompt, response, attribute",)),
    "checker": (model_roles.ModelChecker, ("response, attribute",)),
    "responder": (model_roles.ModelResponder, ("prompt, seed",)),
}
_BY_RULE: dict[str, Part] = {"proposer": propose_by_rule, "rewriter": rewrite_by_rule}


@dataclass(frozen=True)
class Roles:
    reward: Part
    judge: Part | None
    proposer: Part | None
    rewriters: list[Part]
    checker: Part | None

    def names(self) -> dict[str, Any]:
        single = {role: getattr(self, role) for role in ("reward", "judge", "proposer", "checker")}
        named = {role: part and name_of(part) for role, part in single.items()}
        return named | {"rewriters": list(map(name_of, self.rewriters))}


def find_parts(reward: Any, judge: Any, proposer: Any, rewriter: Any, checker: Any) -> Roles:
    """Unless rewriters are named, a model that proposes also rewrites, and otherwise rules do."""
    given = {"proposer": proposer, "judge": judge, "checker": checker}
    found = {role: None if part is None else find_part(role, part) for role, part in given.items()}
    model = found["proposer"].model if isinstance(found["proposer"], model_roles.ModelProposer) else "rules"
    rewriters = [find_part("rewriter", each) for each in listed(rewriter) or [model]]
    return Roles(reward=find_part("reward", reward), rewriters=rewriters, **found)


def find_part(role: str, given: Any) -> Part:
    played_by, shapes = _ROLES[role]
    part = _by_name(role, given) if isinstance(given, str) else given
    if isinstance(part, Model):
        part = played_by(part)
    if not callable(part) or not any(takes(part, shape.count(",") + 1) for shape in shapes):
        raise UsageError(f"the {role} {label_of(part)} must be a function of ({') or ('.join(shapes)})")
    found: Part = part
    return found


def takes(part: Part, count: int) -> bool:
    """Whether it can be called with this many arguments. Those with a default are not offered one."""
    parameters = call_signature(part).parameters.values()
    needed = sum(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters)
    return needed == count or any(each.kind is each.VAR_POSITIONAL for each in parameters)


def name_of(part: Part) -> str:
    return "rules" if any(part is each for each in _BY_RULE.values()) else label_of(part)


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _by_name(role: str, name: str) -> Any:
    if name == "rules" and role in _BY_RULE:
        return _BY_RULE[role]
    spec = Spec.parse(name.removeprefix("judge/") if ".py:" not in name else name)
    kind, _, source = spec.name.partition("/")
    scores = role in ("reward", "judge")
    if source and ".py:" not in source:
        if kind == "classifier" and scores:
            check_options(spec.name, RewardModel, spec.options)
            return RewardModel(source, **spec.options)
        if kind in registry.names("providers"):
            options = dict(spec.options)
            rubric = options.pop("rubric", None) if role == "reward" else None
            model = load_model(spec.name, **options)
            return model if rubric is None else model_roles.ModelReward(model, str(rubric))
    builtin = [f"{provider}/MODEL" for provider in registry.names("providers")]
    if scores:
        builtin.append("classifier/MODEL")
    if role in _BY_RULE:
        builtin.append("rules")
    found = find_plugin(role, spec.name, builtin)
    if not callable(found):
        return found
    check_options(spec.name, found, spec.options)
    if isinstance(found, type):
        try:
            return found(**spec.options)
        except TypeError as error:
            raise UsageError(f"cannot make the {role} {spec.name}: {error}") from error
    return functools.partial(found, **spec.options) if spec.options else found
