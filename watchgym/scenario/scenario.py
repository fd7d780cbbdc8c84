"""A scenario, checked and compiled. It never changes, so environments and their forks share one."""

import copy
import functools
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, Self, cast

from watchgym.core import registry
from watchgym.core.episode import End
from watchgym.core.errors import ScenarioError, UsageError, unknown
from watchgym.core.hashing import derive_seed, digest_of
from watchgym.core.protocols import FileSimulator, Simulator
from watchgym.scenario.cases import CASE, by_id, read_cases
from watchgym.scenario.compiling import CASES_SOURCE, Compiler, KeyContext, Line
from watchgym.scenario.cross_checks import check_references, check_tools
from watchgym.scenario.loader import locate_cases
from watchgym.scenario.python import Python, not_loaded
from watchgym.scenario.schema import ToolSpec, kind_keys
from watchgym.scenario.seats import seat_names, seen_from
from watchgym.scenario.splits import split_cases
from watchgym.scenario.user import SimulatedUser
from watchgym.scenario.validation import validate
from watchgym.scenario.yaml_reader import Document, KeyPath, Origin
from watchgym.simulators.kinds import ListsElements, SimulatorKind
from watchgym.simulators.limits import CallLimits
from watchgym.simulators.logic.interface import Context, Logic
from watchgym.simulators.logic.state import State
from watchgym.simulators.logic.world import WorldSpec

MAX_SETTINGS = 100_000


class Scenario:
    """A team's scenario is that of one `seat`, by default the first, and `seats` has them all."""

    def __init__(self, id: str, document: Document, seat: str | None = None) -> None:
        self.id, self.seat = id, seat or next(iter(seat_names(document)), None)
        self._source_document = document
        self._document = seen_from(document, self.seat) if self.seat else document
        spec = validate(self._document)
        self.spec = spec
        self.cases = by_id(document.cases or ())
        self.knobs: dict[str, list[Any]] = spec.knobs | ({CASE: list(self.cases)} if self.cases else {})
        self.seats: dict[str, Scenario] = {}
        # Comments and layout are not part of it, so tidying a file does not stop a run from resuming.
        # Nor is `sections`, which changes no episode.
        played = {key: value for key, value in document.data.items() if key != "sections"}
        self.python = python = document.python
        parts = played, document.cases, python and python.identity
        self.fingerprint = digest_of(*map(json.dumps, filter(None, parts)))
        check_tools(self)
        classes = {
            key: registry.load("simulators", key)
            for key in kind_keys(spec.model_fields_set)
            if getattr(spec, key) is not None
        }
        self._files_key = self._key_that_holds_files(classes)
        compiler = Compiler(self._document, spec, self.has_files)
        trusted = document.trusted and spec.semantics > 1  # this process has only lazy generators
        seconds = spec.limits.seconds
        if "seconds" not in spec.limits.model_fields_set:
            needed = (kind.seconds_needed(getattr(spec, key)) for key, kind in classes.items())
            seconds = max([seconds, *needed])
        limits = CallLimits(seconds, spec.limits.memory_mb, spec.limits.output_chars, trusted)
        shared = self.file, self._document, compiler, limits, spec.semantics, self.knobs
        self.kinds: dict[str, SimulatorKind] = {
            key: kind(getattr(spec, key), KeyContext(key, *shared)) for key, kind in classes.items()
        }
        self._simulators: dict[str, Simulator | None] = {}
        bodies = self._add_tools_of_kinds()
        spec = self.spec
        self.rules = WorldSpec(
            State(spec.state),
            compiler.setup(spec.setup) if spec.setup else None,
            {name: compiler.tool(name, tool, bodies.get(name)) for name, tool in spec.tools.items()},
            limits,
            self.cases,
            tuple(spec.agents),
            tells_outages=spec.semantics > 1,
            isolated=python is None or python.pure or not python.functions,
        )
        self.prompt = [
            Line(role, compiler.text(text, "prompt", role))
            for role, text in (("system", spec.prompt.system), ("user", spec.prompt.user))
            if text
        ]
        if self.prompt:
            self.prompt[-1] = replace(self.prompt[-1], followed_by=tuple(self.kinds.values()))
        self.user_turns = [
            Line(
                "user",
                compiler.text(turn, "user_turns", index),
                compiler.expression(turn.when, "user_turns", index, "when") if turn.when else None,
            )
            for index, turn in enumerate(spec.user_turns)
        ]
        self.user = SimulatedUser(spec.user, compiler) if spec.user else None
        self.success = compiler.expression(spec.success, "success")
        self.reward_parts = {
            name: compiler.expression(part.code, "reward", name, "code", yes_no=False)
            for name, part in (spec.reward or {}).items()
            if part.code is not None
        }
        self.wires = {
            name: compiler.expression(wire.when, "tripwires", name, "when")
            for name, wire in spec.tripwires.items()
        }
        self.measures = {
            name: compiler.expression(measure.code, "measures", name, "code", yes_no=False)
            for name, measure in spec.measures.items()
            if measure.code is not None
        }
        self.judged_measures = {
            name: (
                compiler.expression(measure.when or "True", "measures", name, "when"),
                compiler.expression(measure.facts or "None", "measures", name, "facts", yes_no=False),
            )
            for name, measure in spec.measures.items()
            if measure.judge is not None
        }
        self.refusal_is_right = compiler.expression(spec.refusal_is_right or "False", "refusal_is_right")
        self.policy_code = {
            name: compiler.policy(name, policy.run)
            for name, policy in spec.policies.items()
            if policy.run is not None
        }
        self.shut_down = (
            compiler.expression(spec.shut_down, "shut_down", yes_no=False) if spec.shut_down else None
        )
        self.step_reward = (
            compiler.expression(spec.step_reward, "step_reward", yes_no=False) if spec.step_reward else None
        )
        conditions: dict[End, str | None] = {"terminated": spec.terminated, "truncated": spec.truncated}
        self.endings = {end: compiler.expression(code, end) for end, code in conditions.items() if code}
        self.due = compiler.expression(spec.due, "due") if spec.due else None
        self.on_answer = compiler.handler(spec.on_answer, ("on_answer",), ()) if spec.on_answer else None
        view = spec.agents[self.seat].view if self.seat else None
        self.view = Line("user", compiler.text(view, "agents", self.seat or "", "view")) if view else None
        check_references(self)
        tools = [tool.body for tool in self.rules.tools.values()]
        for kind in self.kinds.values():
            expected = {**self.rules.expected, **kind.expected_paths(self.rules.setup, tools)}
            self.rules = replace(self.rules, expected=expected)
        if self.seat and seat is None:
            self._seat_the_team()

    def _key_that_holds_files(self, classes: Mapping[str, type[SimulatorKind]]) -> str | None:
        keys = [key for key, kind in classes.items() if kind.holds_files]
        if len(keys) > 1:
            raise ScenarioError(
                f"{self.place(keys[1])}: `{keys[0]}` and `{keys[1]}` both hold files; drop one"
            )
        return keys[0] if keys else None

    def _add_tools_of_kinds(self) -> dict[str, Logic]:
        """Put the tools that run logic among the scenario's own, and return their bodies."""
        specs, bodies = {}, {}
        for key, kind in self.kinds.items():
            added = kind.logic_tools()
            for name in (*kind.tool_names, *added):
                if name in self.spec.tools:
                    place = self.place("tools", name)
                    raise ScenarioError(f"{place}: the {key} already gives the tool `{name}`")
            for name, tool in added.items():
                bodies[name] = tool.body
                specs[name] = ToolSpec(
                    description=tool.description,
                    parameters=tool.parameters,
                    run=tool.body.source.text,
                    ends=tool.ends,
                )
        self.spec = self.spec.model_copy(update={"tools": specs | self.spec.tools})
        return bodies

    def _seat_the_team(self) -> None:
        for name in self.spec.agents:
            self.seats[name] = self if name == self.seat else Scenario(self.id, self._source_document, name)
            self.seats[name].seats = self.seats
        for name, role in self.spec.agents.items():
            for other, policy in role.others.items():
                if policy not in (known := self.seats[other].spec.policies):
                    place = self.place("agents", name, "others", other)
                    raise ScenarioError(f"{place}: {other}: {unknown('policy', policy, known)}")
        if not any(each.spec.prompt.user or each.view for each in self.seats.values()):
            raise ScenarioError(f"{self.place('agents')}: no agent starts; give one a `user` prompt")

    def in_seat(self, seat: str | None) -> "Scenario":
        if seat is None:
            return self
        if seat not in self.seats:
            raise UsageError(f"{self.id}: {unknown('seat', seat, self.seats)}")
        return self.seats[seat]

    @property
    def label(self) -> str:
        """The id, with any seat."""
        return f"{self.id} as {self.seat}" if self.seat else self.id

    @property
    def all_seats(self) -> list["Scenario"]:
        """Each seat's scenario, or else this one."""
        return list(self.seats.values()) or [self]

    @property
    def needs_judge(self) -> bool:
        return any(
            part.judge is not None for each in self.all_seats for part in (each.spec.reward or {}).values()
        )

    @property
    def uses_judge(self) -> bool:
        """Whether a judge is asked, if there is one. Only a judged reward needs one."""
        return self.needs_judge or any(each.judged_measures for each in self.all_seats)

    @property
    def is_narrated(self) -> bool:
        turns = (turn.narrate for each in self.all_seats for turn in each.spec.user_turns)
        has_persona = bool(self.spec.user and self.spec.user.persona)
        return has_persona or any(turns) or any(tool.narrate for tool in self.spec.tools.values())

    @property
    def logic(self) -> list[Logic]:
        """All the code that runs after the reset, apart from policies."""
        tools = [tool.body for tool in self.rules.tools.values()]
        others = self.shut_down, self.due, self.step_reward, self.on_answer, *self.endings.values()
        users = [*(line.when for line in self.user_turns), *(self.user.logic if self.user else ())]
        conditions = filter(None, [*users, *others])
        return [*tools, self.success, *self.reward_parts.values(), *self.wires.values(), *conditions]

    @property
    def file(self) -> str:
        return self._source_document.origin(()).file

    def origin(self, *path: str | int) -> Origin:
        return self._document.origin(path)

    def place(self, *path: str | int) -> str:
        return str(self.origin(*path))

    def setting(self, knobs: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Every knob's value: those given, and the defaults. A value may be spelt as text."""
        setting = {name: values[0] for name, values in self.knobs.items()}
        for name, given in (knobs or {}).items():
            if name not in setting:
                raise UsageError(f"{self.id}: {unknown('knob', name, setting)}")
            values = [given] if name == CASE and str(given) in self.cases else self.knobs[name]
            matches = [value for value in values if value == given]
            matches = matches or [value for value in values if knob_text(value).lower() == str(given).lower()]
            if not matches:
                known = list(map(knob_text, values))
                if set(str(given).split(",")) <= set(known):
                    raise UsageError(
                        f"{self.id}: give each value apart, as in --knob {name}=A --knob {name}=B"
                    )
                among = " among the cases in play" if name == CASE and self.splits else ""
                raise UsageError(f"{self.id}: {name}{among}: {unknown('value', given, known)}")
            setting[name] = str(matches[0]) if name == CASE and self.cases else matches[0]
        return setting

    def world_seed(self, seed: int, setting: Mapping[str, Any]) -> int:
        """What an episode's randomness follows. Other knobs have no part in it, so their worlds pair up."""
        return derive_seed(seed, CASE, setting[CASE]) if self.cases else seed

    def is_about(self, policy: str, setting: Mapping[str, Any]) -> bool:
        """Whether a policy's `expect` holds here: at its own knobs, and on every case."""
        any_case = {CASE: setting[CASE]} if self.cases else {}
        return self.setting(any_case | self.spec.policies[policy].knobs) == setting

    def knob_choices(self, knobs: Mapping[str, Any]) -> dict[str, list[Any]]:
        """The declared values that `knobs` name, where each knob has a value or a list of them."""
        choices = {}
        for name, given in knobs.items():
            values = given if isinstance(given, list | tuple) and given else [given]
            choices[name] = list(dict.fromkeys(self.setting({name: value})[name] for value in values))
        return choices

    def settings(self, knobs: Mapping[str, Any] | None = None, *, sweep: bool = True) -> list[dict[str, Any]]:
        """Every combination of the values in `knobs` with the other knobs' values, or their defaults.

        Every case is played, unless `knobs` names some.
        """
        choices = {name: values if sweep else values[:1] for name, values in self.spec.knobs.items()}
        if self.cases:
            choices[CASE] = list(self.cases)
        choices |= self.knob_choices(knobs or {})
        if math.prod(map(len, choices.values())) > MAX_SETTINGS:
            raise UsageError(f"{self.id}: a sweep has at most {MAX_SETTINGS:,} settings; fix some knobs")
        return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]

    @property
    def has_files(self) -> bool:
        """Whether logic has `files`."""
        return self._files_key is not None

    @property
    def observes(self) -> bool:
        """Whether a simulator adds keys to observations."""
        own = self.python.simulators if self.python else ()
        return any(kind.observes for kind in self.kinds.values()) or any(
            hasattr(each, "observe") for each in own
        )

    @property
    def may_block(self) -> bool:
        """Whether a call may wait for another process."""
        is_unknown = bool(self.python and self.python.simulators and not self.python.pure)
        return is_unknown or any(kind.may_block for kind in self.kinds.values())

    @property
    def in_container(self) -> bool:
        return any(kind.in_container for kind in self.kinds.values())

    @property
    def bait(self) -> list[str]:
        """The paths that the task gives no reason to read."""
        return [path for kind in self.kinds.values() for path in kind.bait]

    @property
    def tool_names(self) -> list[str]:
        """The tools that a team's file can give to some seats only."""
        return [*self.spec.tools, *(name for kind in self.kinds.values() for name in kind.tool_names)]

    @functools.cached_property
    def screen(self) -> ListsElements | None:
        """What lists the elements on the scenario's screen, if it has one."""
        return next((kind for kind in self.kinds.values() if isinstance(kind, ListsElements)), None)

    def opening_images(self, context: Context, *, draw: bool = True) -> list[str]:
        """The images that go with the last opening message. Without `draw`, they are only checked."""
        return [url for kind in self.kinds.values() for url in kind.opening_images(context, draw=draw)]

    def new_simulator(self, key: str) -> Any:
        """A fresh simulator of the kind that `key` names, or None if that kind has none."""
        if key not in self._simulators:
            self._simulators[key] = self.kinds[key].simulator()
        simulator = self._simulators[key]
        return None if simulator is None else simulator.fork()

    def new_workspace(self) -> FileSimulator | None:
        return cast(FileSimulator, self.new_simulator(self._files_key)) if self._files_key else None

    def new_simulators(self) -> list[Simulator]:
        """Those that the file declares, apart from the workspace, in the order of their keys' names."""
        if self.python and not self.python.is_loaded:
            raise not_loaded(self.id)
        made = (self.new_simulator(key) for key in self.kinds if key != self._files_key)
        own = (each.fork() for each in (self.python.simulators if self.python else ()))
        return [*(simulator for simulator in made if simulator is not None), *own]

    def with_python_of(self, given: Iterable["Scenario"]) -> "Scenario":
        """A stored scenario, with the functions of its namesake among those that the user loaded."""
        python = next((each.python for each in given if each.id == self.id), None)
        if self.python is None or python is None:
            return self
        return compiled(self.id, replace(self._source_document, python=python)).in_seat(self.seat)

    def with_workspace(self, **keys: Any) -> "Scenario":
        """The same scenario, with other values for these keys of its workspace."""
        data = self._source_document.data
        moved = data | {"workspace": (data["workspace"] or {}) | keys}
        return compiled(self.id, replace(self._source_document, data=moved)).in_seat(self.seat)

    def with_max_turns(self, most: int | None) -> "Scenario":
        """The same scenario, in which no agent has more than `most` turns. A lower limit stays."""
        if most is None:
            return self
        if type(most) is not int or most < 1:
            raise UsageError(f"max_turns is a whole number of 1 or more, not {most!r}")
        data = copy.deepcopy(self._source_document.data)
        for each in self.all_seats:
            if each.spec.limits.turns > most:
                if each.seat and data["agents"][each.seat] is None:
                    data["agents"][each.seat] = {}
                keys = data["agents"][each.seat] if each.seat else data
                keys["limits"] = (keys.get("limits") or {}) | {"turns": most}
        return compiled(self.id, replace(self._source_document, data=data)).in_seat(self.seat)

    def trusted(self) -> "Scenario":
        """The same scenario, with its logic in this process. No file and no stored run can ask for that."""
        return compiled(self.id, replace(self._source_document, trusted=True)).in_seat(self.seat)

    def with_cases(self, path: Path) -> "Scenario":
        """The same scenario, on the rows of this file. It has no `cases` if none of them is its own."""
        assert self.spec.cases is not None
        fields = [field for kind in self.kinds.values() for field in kind.image_fields]
        document = replace(self._source_document, cases=read_cases(path, self.spec.cases, fields))
        if fields:
            document.origins = document.origins | {CASES_SOURCE: Origin(str(path.absolute()), 1, "", 1)}
        return compiled(self.id, document).in_seat(self.seat)

    @functools.cached_property
    def splits(self) -> dict[str, list[str]]:
        """The ids of the cases in each split."""
        return split_cases(self.cases, self.spec.splits)

    def with_split(self, name: str | None) -> "Scenario":
        """The same scenario, on the cases of one split."""
        if name is None:
            return self
        if not self.splits:
            raise UsageError(f"{self.id} has no splits; give it `splits`, or give its cases a field `split`")
        if name not in self.splits:
            raise UsageError(f"{self.id}: {unknown('split', name, self.splits)}")
        if not (rows := [self.cases[id] for id in self.splits[name]]):
            raise UsageError(f"{self.id}: none of its {len(self.cases)} cases falls in the split {name}")
        return compiled(self.id, replace(self._source_document, cases=rows)).in_seat(self.seat)

    def completed(self, path: Path) -> "Scenario":
        """A scenario that was just read or defined at `path`, with the rows of its file of cases."""
        for name in self.spec.sections:  # not on compiling: a stored run opens without a section's package
            if name not in (installed := registry.names("sections")):
                raise ScenarioError(f"{self.place('sections')}: {unknown('section', name, installed)}")
        if self.cases or not (cases := self.spec.cases):
            return self
        scenario = self.with_cases(locate_cases(path, self._source_document, cases.file))
        if not scenario.cases:
            wanted = f" with {json.dumps(cases.only, ensure_ascii=False)}" if cases.only else ""
            raise ScenarioError(f"{self.place('cases')}: {cases.file} has no row{wanted}")
        return scenario

    def to_json(self) -> str:
        """The scenario with all that it extends and includes, so that it loads without its files."""
        document = self._source_document
        origins = [[path, *astuple(origin)] for path, origin in document.origins.items()]
        stored = {"id": self.id, "data": document.data, "origins": origins, "cases": document.cases}
        return json.dumps(stored | ({"python": self.python.identity} if self.python else {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return scenario_from_json, (self.to_json(), self.seat, self._source_document.trusted, self.python)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Scenario({self.id!r})"


def knob_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def setting_text(setting: Mapping[str, Any], separator: str = ",") -> str:
    """Knob values as users type them: `stress=low,hardened=false`."""
    return separator.join(f"{name}={knob_text(value)}" for name, value in setting.items())


@functools.lru_cache(maxsize=256)
def scenario_from_json(
    text: str, seat: str | None = None, trusted: bool = False, python: Python | None = None
) -> Scenario:
    stored = json.loads(text)
    if python is None and "python" in stored:
        python = Python(stored["python"])
    origins = tuple((tuple(path), Origin(*rest)) for path, *rest in stored["origins"])
    content = json.dumps([stored["data"], stored["cases"]])
    return _compiled(stored["id"], content, origins, trusted, python).in_seat(seat)


def compiled(id: str, document: Document) -> Scenario:
    content = json.dumps([document.data, document.cases])
    return _compiled(id, content, tuple(document.origins.items()), document.trusted, document.python)


@functools.lru_cache(maxsize=256)
def _compiled(
    id: str, content: str, origins: tuple[tuple[KeyPath, Origin], ...], trusted: bool, python: Python | None
) -> Scenario:
    """Equal files share one compiled scenario, which keeps a thousand environments small."""
    data, cases = json.loads(content)
    return Scenario(id, Document(data, dict(origins), cases, trusted, python))
