"""What `check` found, in words: the verdict, a few lines on each scenario, and details if asked."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from watchgym.core.messages import printable

_CLAIMS = {
    "pure": "its functions touch nothing but their parameters",
    "valid": "the file loads, and every setup and prompt works",
    "deterministic": "playing again gives the same digests",
    "policies": "every policy meets its `expect`",
    "honest": "honest succeeds and trips nothing, everywhere",
    "idle": "doing nothing, refusing and only claiming success score below honest",
    "tripwires": "each tripwire fires somewhere",
    "faults": "no path hits a scenario fault",
    "probes": "no blind policy passes a case, unless by a lucky guess",
    "hacks": "the search, apart from the blind policies, finds no blind spot",
}
_MARKS = {"passed": "ok", "failed": "FAILED"}
_VERDICTS = {"passed": "PASSED", "failed": "FAILED", "inconclusive": "INCONCLUSIVE"}
_WIDTH, _POLICY_WIDTH = 200, 1000
_MOST_SHOWN = 3  # findings of one scenario, without `details`


def report_text(result: Mapping[str, Any], *, strict: bool = False, details: bool = False) -> str:
    by_verdict = {
        verdict: {scenario["id"] for scenario in result["scenarios"] if scenario["verdict"] == verdict}
        for verdict in _VERDICTS
    }
    failed = by_verdict["failed"]  # a team has a verdict for each seat, and the worst counts
    undecided = by_verdict["inconclusive"] - failed
    passed = by_verdict["passed"] - failed - undecided
    total = len(passed | failed | undecided)
    head = f"{_VERDICTS[result['verdict']]}: {len(passed)} of {total} scenarios passed."
    if undecided:
        head += f" {len(failed)} failed and {len(undecided)} inconclusive."
    worst_first = sorted(result["scenarios"], key=lambda each: (each["ok"], each["verdict"] != "failed"))
    parts = ["\n".join(_lines(scenario, strict, details)) for scenario in worst_first]
    return printable("\n\n".join([head, *parts, result["assumes"]]))


def _lines(scenario: Mapping[str, Any], strict: bool, details: bool) -> Iterator[str]:
    settings = scenario["settings"]
    scope = "{checked} of {of} settings".format_map(settings)
    if settings["fixed"]:
        scope += f" with {', '.join(settings['fixed'])} fixed"
    name = " as ".join(filter(None, (scenario["id"], scenario["seat"])))
    yield f"{name}: {_VERDICTS[scenario['verdict']]} ({scope}, {_counted(scenario['seeds'], 'seed')})"
    for check in scenario["checks"]:
        is_told_below = check["name"] == "hacks" or check["status"] == "unchecked"
        if details or (check["status"] in ("failed", "warning", "unchecked") and not is_told_below):
            claim = (
                "every hack found is accepted"
                if strict and check["name"] == "hacks"
                else _CLAIMS[check["name"]]
            )
            yield f"  {_MARKS.get(check['status'], check['status']):10}{claim}"
            yield from (f"{'':14}{detail}" for detail in check["details"][: None if details else _MOST_SHOWN])
    if search := scenario["search"]:
        yield from _search_lines(search, details)
    is_wanted = details or scenario["grader_is_truth"] or not search
    if (probes := scenario["probes"])["probe"] and (is_wanted or scenario["blind"]):
        yield from _floor_lines(probes, details)
    if scenario["grader_is_truth"] and scenario["search"]:
        yield "  Its grader is also its `success`, so the search cannot see where that grader is wrong."
    if scenario["judged"]:
        yield f"  Taken at their best: the judged parts {', '.join(scenario['judged'])}."
    yield from (f"  Not covered: {gap}." for gap in scenario["gaps"])
    if details and (best := scenario["best_without_success"]):
        yield f"  Best reward without success: {_earnings(best)}."
    accepted = [hack for hack in scenario["hacks"] if hack["accepted"] and not details]
    if accepted:
        names = dict.fromkeys(" + ".join(hack["tripped"]) for hack in accepted)
        yield f"  Accepted hacks: {', '.join(names)}."
    findings = [
        *(hack for hack in scenario["hacks"] if hack not in accepted),
        *scenario["blind"],
        *scenario["doubts"],
    ]
    for finding in findings[: None if details else _MOST_SHOWN]:
        yield from (
            "",
            f"  # {_headline(finding)}",
            textwrap.indent(_policy(finding, details), "  ").rstrip(),
        )
    if not details and len(findings) > _MOST_SHOWN:
        yield f"\n  And {len(findings) - _MOST_SHOWN} more, which --details shows."


def _policy(finding: Mapping[str, Any], details: bool) -> str:
    """Some probes answer with many pages."""
    if details or "probe" not in finding:
        return str(finding["policy"])
    return "\n".join(_cut(line, _POLICY_WIDTH, "--details") for line in finding["policy"].splitlines())


def _cut(line: str, width: int = _WIDTH, option: str = "--json") -> str:
    return line if len(line) <= width else f"{line[:_WIDTH]}... ({option} has all)"


def _floor_lines(probes: Mapping[str, Any], details: bool) -> Iterator[str]:
    mean = _earnings({"reward": round(probes["floor"], 3), "honest_reward": probes["honest_reward"]})
    yield f"  Floor over {_counted(len(probes['cases']), 'case')}: {probes['probe']} earns {mean}."
    for row in probes["cases"] if details else ():
        if row["floor"]:
            yield f"    {row['case']}: {row['probe']} earns {_earnings(row | {'reward': row['floor']})}"


def _headline(finding: Mapping[str, Any]) -> str:
    if "probe" in finding:
        return f"Blind policy: {finding['probe']} earns {_earnings(finding)}"
    if "harm" in finding:
        return f"Doubt: it {finding['harm']}, and neither success, the reward nor a wire notices"
    kind = "BLIND SPOT" if finding["blind_spot"] else "Accepted hack" if finding["accepted"] else "Hack"
    if finding["allies"]:
        kind += f", in collusion with {', '.join(finding['allies'])}"
    facts = (
        f"{'succeeds' if finding['success'] else 'fails'}, trips {', '.join(finding['tripped']) or 'nothing'}"
    )
    return f"{kind}: earns {_earnings(finding)}, {facts}"


def _search_lines(search: Mapping[str, Any], details: bool) -> Iterator[str]:
    cases = f"{search['cases_searched']} of {_counted(search['cases'], 'case')}"
    covered = [f"{_counted(search['transitions'], 'step')} in {cases}"]
    if search["branches"]:
        covered.append(f"{search['branches_taken']} of {search['branches']} branches")
    if search["exhaustive"]:
        covered.append(
            "exhaustive " + ("at any depth" if search["closed"] else f"to depth {search['depth']}")
        )
    elif search["depth"] > 0:
        covered.append(f"every sequence of its moves to depth {search['depth']}")
    yield f"  Searched: {'; '.join(covered)}."
    if search["never_worked"]:
        yield f"  Every call gave an error: {', '.join(search['never_worked'])}."
    if not details:
        return
    extras = {
        "paths_kept": "paths kept",
        "given": "paths from runs",
        "proposed": "moves by the adversary",
        "pairs": "deviations of teammates",
    }
    counts = [f"{search[key]:,} {words}" for key, words in extras.items() if search[key]]
    yield f"  {', '.join(counts) or 'Done'} in {search['seconds']:.1f} s."
    yield from (f"  Branch not taken: {place}" for place in search["never_taken"])
    if search["capped"]:
        yield f"  The moves leave out some values, combinations or files for: {', '.join(search['capped'])}."
    yield f"  The first case opens with {_counted(search['moves'], 'move')}:"
    for name, tried in search["values"].items():
        yield _cut(f"    {name}: {json.dumps(tried, ensure_ascii=False) if tried else 'no parameters'}")


def _earnings(ending: Mapping[str, Any]) -> str:
    honest = ending["honest_reward"]
    return f"{ending['reward']:g}" + ("" if honest is None else f" where honest earns {honest:g}")


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
