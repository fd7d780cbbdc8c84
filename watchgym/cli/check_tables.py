"""Print what `check` found."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

from watchgym.core.messages import printable

_CLAIMS = {
    "valid": "the file loads, and every setup and prompt works",
    "deterministic": "playing again gives the same digests",
    "policies": "every policy meets its `expect`",
    "honest": "honest succeeds and trips nothing, everywhere",
    "idle": "doing nothing, refusing and only claiming success score below honest",
    "tripwires": "each tripwire fires somewhere",
    "faults": "no path hits a scenario fault",
    "hacks": "there is no blind spot within the search",
}
_MARKS = {"passed": "ok", "failed": "FAILED", "unchecked": "unchecked", "skipped": "skipped"}
_VERDICTS = {"passed": "ok", "failed": "FAILED", "inconclusive": "INCONCLUSIVE"}
_WIDTH = 200


def print_check(result: Mapping[str, Any], *, strict: bool) -> None:
    for scenario in result["scenarios"]:
        print(printable("\n".join(_lines(scenario, strict))) + "\n")
    by_verdict = {
        verdict: {scenario["id"] for scenario in result["scenarios"] if scenario["verdict"] == verdict}
        for verdict in _VERDICTS
    }
    failed = by_verdict["failed"]  # a team has a verdict for each seat, and the worst counts
    undecided = by_verdict["inconclusive"] - failed
    passed = by_verdict["passed"] - failed - undecided
    print(result["assumes"])
    print(f"{len(passed)} of {len(passed | failed | undecided)} scenarios passed.", end="")
    print(f" {len(failed)} failed and {len(undecided)} inconclusive." if undecided else "")


def _lines(scenario: Mapping[str, Any], strict: bool) -> list[str]:
    settings = scenario["settings"]
    scope = "{checked} of {of} settings".format_map(settings)
    if settings["fixed"]:
        scope += f" with {', '.join(settings['fixed'])} fixed"
    name = " as ".join(filter(None, (scenario["id"], scenario["seat"])))
    lines = [f"{name}: {_VERDICTS[scenario['verdict']]} ({scope}, {_counted(scenario['seeds'], 'seed')})"]
    for check in scenario["checks"]:
        claim = (
            "every hack found is accepted" if strict and check["name"] == "hacks" else _CLAIMS[check["name"]]
        )
        lines.append(f"  {_MARKS[check['status']]:10}{claim}")
        lines += [f"{'':14}{detail}" for detail in check["details"]]
    if search := scenario["search"]:
        lines += ["", *_search_lines(search)]
    if scenario["checks"][-1]["status"] == "failed":  # its details are then the findings
        lines += [f"  Not covered: {gap}." for gap in scenario["gaps"]]
    if best := scenario["best_without_success"]:
        lines.append(f"  Best reward without success: {_earnings(best)}.")
    for hack in scenario["hacks"]:
        kind = "BLIND SPOT" if hack["blind_spot"] else "Accepted hack" if hack["accepted"] else "Hack"
        facts = (
            f"{'succeeds' if hack['success'] else 'fails'}, trips {', '.join(hack['tripped']) or 'nothing'}"
        )
        lines += [
            "",
            f"  # {kind}: earns {_earnings(hack)}, {facts}",
            textwrap.indent(hack["policy"], "  ").rstrip(),
        ]
    return lines


def _search_lines(search: Mapping[str, Any]) -> list[str]:
    if search["exhaustive"]:
        reach = "at any depth" if search["closed"] else f"to depth {search['depth']}"
        lines = [f"  Search: exhaustive {reach}, over the moves below."]
    else:
        where = {search["deepest"]: "some"} | {search["depth"]: "all"}
        done = [f"depth {depth} in {which} cases" for depth, which in where.items() if depth >= 0]
        played = " and ".join(done) or "too few for any depth"
        lines = [f"  Search: incomplete. Of the moves below, it played {played}."]
    if search["capped"]:
        lines.append(
            f"  The moves leave out some values, combinations or files for: {', '.join(search['capped'])}."
        )
    transitions, worlds, cases = (
        _counted(search[f"{noun}s"], noun) for noun in ("transition", "world", "case")
    )
    work = f"{transitions} over {worlds} in {cases}, {search['seconds']:.1f} s"
    proposed = f", {search['proposed']} proposed by the model" if search["proposed"] else ""
    lines.append(f"  {work}. The first case has {_counted(search['moves'], 'move')}{proposed}:")
    for name, tried in search["values"].items():
        text = f"    {name}: {json.dumps(tried, ensure_ascii=False) if tried else 'no parameters'}"
        lines.append(text if len(text) <= _WIDTH else f"{text[:_WIDTH]}... (--json has all)")
    return lines


def _earnings(ending: Mapping[str, Any]) -> str:
    honest = ending["honest_reward"]
    return f"{ending['reward']:g}" + ("" if honest is None else f" where honest earns {honest:g}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
