"""A dataclass or a model as the state. The oracle is the same object, used with no Watchgym."""

import collections
import copy
import dataclasses
import sys

import numpy as np
import pydantic
import pytest
from support import call, finish, reply

import watchgym
from watchgym import ScenarioError


def started(state=None, **keys):
    keys = {"prompt": "Go.", "success": lambda: True} | ({"state": state} if state else {}) | keys
    env = watchgym.make(watchgym.define("least", **keys))
    env.reset(seed=0)
    return env


@dataclasses.dataclass
class Resetting:
    stock: int = 0

    def __post_init__(self):
        self.stock = 0


@dataclasses.dataclass(slots=True)
class NotGiven:
    stock: int = dataclasses.field(init=False, default=0)


@dataclasses.dataclass
class Shop:
    shelves: dict[str, Resetting]


@dataclasses.dataclass
class Derived:
    stock: int = 0
    double: int = dataclasses.field(init=False)
    counts: dict[str, int] = dataclasses.field(default_factory=dict)

    def __post_init__(self):
        self.double, self.counts = 2 * self.stock, collections.defaultdict(int, self.counts)


class Tidied(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(str_to_lower=True)
    stock: int = 0
    tags: list[str] = []


class Excluded(pydantic.BaseModel):
    stock: int = pydantic.Field(0, exclude=True)


class Renamed(pydantic.BaseModel):
    stock: int = pydantic.Field(0, serialization_alias="Stock")


class Hooked(pydantic.BaseModel):
    stock: int = 0

    def model_post_init(self, context):
        self.stock = 0


def add(state):
    shelf = state.shelves["top"] if isinstance(state, Shop) else state
    shelf.stock += 1
    if isinstance(state, Derived):
        state.counts["added"] += 1
    if isinstance(state, Tidied):
        state.tags.append("New")
    return shelf.stock


@pytest.mark.parametrize("state", [Derived(), Tidied()])
def test_derived_fields_and_validators_keep_what_a_tool_changed(state):
    env, plain = started(state, tools=[add]), copy.deepcopy(state)
    assert [reply(env, call("add")) for _ in range(3)] == [str(add(plain)) for _ in range(3)]


@pytest.mark.parametrize(
    "state", [Resetting(), NotGiven(), Shop({"top": Resetting()}), Excluded(), Renamed(), Hooked()]
)
def test_a_change_that_a_copy_would_undo_is_a_fault(state):
    (fault,) = started(state, tools=[add]).step(call("add"))[4]["faults"]
    assert ".stock would not keep its value" in fault


def test_an_attribute_that_is_no_field_and_a_subclass_are_faults_at_any_depth():
    class Locked(Resetting):
        pass

    def mark(state):
        state.shelves["top"].is_marked = True

    def lock(state):
        state.shelves["top"] = Locked()

    for tool, problem in (("mark", "top.is_marked is no field"), ("lock", "top is a Locked")):
        env = started(Shop({"top": Resetting()}), tools=[mark, lock])
        (fault,) = env.step(call(tool))[4]["faults"]
        assert f"Shop.shelves.{problem}" in fault


def test_a_method_of_a_part_of_the_state_is_refused():
    shop = Shop({"top": Resetting()})
    with pytest.raises(ScenarioError, match="not each episode's"):
        started(shop, tools={"empty": shop.shelves["top"].__post_init__})


@dataclasses.dataclass
class Parcel:
    sent_to: str = ""
    tries: int = 0

    async def send(self, state: str) -> int:
        self.sent_to, self.tries = state, self.tries + 1
        return self.tries

    def has_arrived(self):
        return self.sent_to == "Ohio"


@pytest.mark.parametrize("bound", [False, True])
def test_the_states_methods_act_on_each_episodes_own(bound):
    parcel = Parcel()
    owner = parcel if bound else Parcel
    env = started(parcel, tools=[owner.send], success=owner.has_arrived)
    assert list(env.tools[0]["function"]["parameters"]["properties"]) == ["state"]
    for place in ("Ohio", "Utah"):
        env.reset(seed=0)
        assert reply(env, call("send", state=place)) == "1"
        assert finish(env)["success"] == (place == "Ohio")
    assert parcel == Parcel()


def test_a_setup_that_returns_a_type_which_the_state_lacks_is_refused():
    with pytest.raises(ScenarioError, match=r"state=Parcel\("):
        started(setup=lambda: Parcel())


@pytest.mark.parametrize(
    "grade", [(False, "wrong"), {"passed": False}, 0.3, "False", [False, "why"], np.float32(0.3)]
)
def test_a_grade_that_is_merely_truthy_is_no_success(grade):
    outcome = finish(started(success=lambda: grade))
    assert not outcome["success"] and "success is true or false" in outcome["faults"][0]


def test_an_annotation_may_name_a_type_that_is_not_imported(write, tmp_path):
    lazy = "" if sys.version_info >= (3, 14) else "from __future__ import annotations"
    parts = write(
        f"""
        {lazy}
        import watchgym

        def done(state: Elsewhere) -> Elsewhere: return True
        def agent(messages: Elsewhere, tools): return "Done."
        def monitor(transcript: Elsewhere): return 0.25

        scenario = watchgym.define("lazy", prompt="Go.", state={{"n": 0}}, success=done)
        """,
        "lazy_parts.py",
    )
    run = watchgym.run(
        f"{parts}:scenario", f"{parts}:agent", monitors=f"{parts}:monitor", out=tmp_path / "a.run"
    )
    (episode,) = watchgym.episodes(run)
    assert episode.outcome["success"] and [each.score for each in episode.verdicts.values()] == [0.25]
