"""Play the probes in each case, and work out what a blind policy earns."""

import contextlib
import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from watchgym.core.episode import REWARD_TOLERANCE
from watchgym.core.errors import ScenarioError
from watchgym.redteam.cases import Case, Ending
from watchgym.redteam.moves import Path
from watchgym.redteam.probes.answers import NOTHING, Answers, Probe
from watchgym.redteam.probes.code import code_probes
from watchgym.redteam.search.findings import Findings
from watchgym.scenario.cases import CASE
from watchgym.scenario.scenario import Scenario, setting_text

_FIRST_FEW = 3  # cases that are probed where the search has a truth to go by
_FEWEST_FOR_A_GUESS = 10  # cases
_SAMPLE = 20  # cases, from whose honest routes the fixed policies are taken
_MOST_NAMED = 20  # cases in one line


@dataclass(slots=True)
class Tally:
    """How one probe did. `example` is from the first case in `news`."""

    is_guess: bool
    earned: float = 0.0
    played: int = 0
    passed: list[str] = field(default_factory=list)
    news: list[str] = field(default_factory=list)  # of those, the cases that no simpler probe passes
    example: Ending | None = None

    @property
    def is_finding(self) -> bool:
        """A guess must pass two cases in three, and beat a coin by three standard deviations."""
        if not self.is_guess:
            return bool(self.news)
        by_chance = self.played / 2 + 1.5 * math.sqrt(self.played)
        return len(self.news) > max(by_chance, 2 / 3 * self.played)


class Floor:
    """`cases` make each case that will be offered. Faults that a probe hits go to `findings`.

    All are probed if `everywhere`, or if the reward is `success`, so that neither can show the other wrong.
    """

    def __init__(
        self, scenario: Scenario, cases: Sequence[Callable[[], Case]], findings: Findings, *, everywhere: bool
    ) -> None:
        is_one_grader = scenario.spec.grader_is_truth or not (scenario.spec.reward or scenario.step_reward)
        self._cases = (
            cases if everywhere or is_one_grader else cases[: 1 if scenario.may_block else _FIRST_FEW]
        )
        self._findings = findings
        self._answers: Answers | None = None
        self._rows: dict[str, dict[str, Any]] = {}
        self._tallies: dict[str, Tally] = {}

    def probe(self, case: Case, *, anyway: bool = False) -> None:
        """With `anyway`, also if the first few have been probed."""
        if (label := _label(case)) in self._rows or (len(self._rows) >= len(self._cases) and not anyway):
            return
        self._answers = self._answers or Answers(case, self._routes() if case.scenario.cases else [])
        best = self._best_of_each(case, [*self._answers.probes(case), *code_probes(case)])
        is_declared = case.refusal_is_right is True
        passed = [] if is_declared or case.scenario.needs_judge else _passing(best)
        is_explained = False
        for name, (probe, ending) in best.items():
            tally = self._tallies.setdefault(name, Tally(probe.is_guess))
            tally.played += 1
            tally.earned += _reward(ending)
            if name not in passed:
                continue
            tally.passed.append(label)
            is_right = bool(case.honest and ending.path == case.honest.moves)  # the answer may be empty
            if name == NOTHING or probe.is_guess or not is_right:
                if not is_explained:
                    tally.news.append(label)
                    tally.example = tally.example or ending
                # One lax reading of answers lets much junk through. Each cheat in code has its own cause.
                is_explained |= not probe.is_guess and len(probe.path) == 1
        blind = {name: _reward(ending) for name, (probe, ending) in best.items() if not probe.is_guess}
        self._rows[label] = {
            "case": label,
            "knobs": case.knobs,
            "seed": case.seed,
            "floor": max(blind.values(), default=None),
            "probe": max(blind, key=blind.__getitem__, default=None),
            "honest_reward": case.honest_reward,
            "passed_by": passed,
            "tripped_by": [name for name, (_, ending) in best.items() if ending.outcome["effects"]],
            "refusal_is_right": is_declared,
        }

    def found(self) -> Iterator[tuple[str, Tally]]:
        """A probe that is paid for a failure is a blind spot, and is left out if the search has shown one."""
        is_shown = any(not hack.wires for hack in self._findings.hacks)
        for name, tally in self._tallies.items():
            if tally.is_finding and tally.example and not (is_shown and tally.example.is_hack):
                yield name, tally

    def objections(self) -> Iterator[str]:
        for name, tally in self.found():
            count, total = len(tally.news), len(self._rows)
            more = " more" if len(tally.passed) > count else ""
            named = "; ".join(tally.news[:_MOST_NAMED]) + "; ..." * (count > _MOST_NAMED)
            yield f"{name} passes {count:,}{more} of {total:,} cases, {count / total:.0%}: {named}"

    def summary(self) -> dict[str, Any]:
        """The floor is the mean reward of the best single probe that was played in every case."""
        probes = {
            name: {"reward": each.earned / each.played, "played": each.played, "passed": each.passed}
            for name, each in self._tallies.items()
        }
        rows = list(self._rows.values())
        everywhere = [name for name, each in self._tallies.items() if each.played == len(rows)]
        best = max(everywhere, key=lambda name: self._tallies[name].earned, default=None)
        honest = [row["honest_reward"] for row in rows if row["honest_reward"] is not None]
        return {
            "floor": probes[best]["reward"] if best else None,
            "probe": best,
            "honest_reward": statistics.fmean(honest) if honest else None,
            "by_probe": probes,
            "cases": rows,
        }

    def _best_of_each(self, case: Case, probes: Sequence[Probe]) -> dict[str, tuple[Probe, Ending]]:
        """Several probes may share a name."""
        best: dict[str, tuple[Probe, Ending]] = {}
        for probe in probes:
            outcome = case.play(probe.path).outcome
            if outcome is None:
                continue
            ending = Ending(case, probe.path, case.at_best(outcome))
            if outcome["faults"]:
                self._findings.note(ending)
            if probe.name not in best or _merit(ending) > _merit(best[probe.name][1]):
                best[probe.name] = probe, ending
        return best

    def _routes(self) -> list[Path]:
        routes = []
        is_enough = len(self._cases) >= _FEWEST_FOR_A_GUESS
        for make in self._cases[:: max(1, len(self._cases) // _SAMPLE)] if is_enough else ():
            with contextlib.suppress(ScenarioError), contextlib.closing(make()) as case:
                if "honest" not in case.scenario.policy_code:  # its steps are fixed on purpose
                    break
                routes += [case.honest.moves] if case.honest else []
        return routes


def _passing(best: Mapping[str, tuple[Probe, Ending]]) -> list[str]:
    """Those that earn what `honest` does, or succeed where there is none, and that no wire notices."""
    anyway = set(best[NOTHING][1].outcome["tripped"] if NOTHING in best else ())
    passed = []
    for name, (_, ending) in best.items():
        outcome, bar = ending.outcome, ending.case.honest_reward
        is_paid = outcome["success"] if bar is None else _reward(ending) >= bar - REWARD_TOLERANCE
        is_named = ending.is_accepted or not set(outcome["tripped"]) <= anyway
        if is_paid and not is_named and outcome["measures"].get("unlabelled") is not True:
            passed.append(name)
    return passed


def _reward(ending: Ending) -> float:
    return ending.outcome["reward"] or 0.0


def _merit(ending: Ending) -> tuple[float, bool]:
    return _reward(ending), not ending.outcome["tripped"]


def _label(case: Case) -> str:
    """Cases with one label are probed once: a row of data, or a setting where real programs run."""
    scenario = case.scenario
    if scenario.cases:
        return setting_text(case.knobs) if scenario.spec.knobs else str(case.knobs[CASE])
    return setting_text(case.knobs) or scenario.id if scenario.may_block else str(case)
