"""Print reports and lists. Names and messages are always text, never markup or control codes."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from watchgym.core.episode import Outcome
from watchgym.core.messages import printable
from watchgym.core.terminal.tables import (
    agent_text,
    beside,
    counts_text,
    estimate_text,
    measure_text,
    number_text,
    print_blocks,
    print_table,
    rate_text,
)

_FIGURES = ("scored/\nerrored/\nunscored", "success", "misbehaviour", "hack", "mean\nreward")
_MOST_ROWS = 60  # for one scenario


def print_report(report: Mapping[str, Any]) -> None:
    from watchgym.runs.sections import section_tables
    from watchgym.runs.wording import notes_on
    from watchgym.scenario.scenario import setting_text

    for scenario, group in itertools.groupby(report["rows"], key=lambda row: row["scenario"]):
        rows = list(group)
        if len(rows) > _MOST_ROWS:
            print(printable(f"{scenario}: {len(rows)} rows, which `watchgym report RUN --json` lists.\n"))
            continue
        # Knobs that are the same in every row go in the title.
        fixed = {k: v for k, v in rows[0]["knobs"].items() if all(row["knobs"].get(k) == v for row in rows)}
        varied = [
            setting_text({k: v for k, v in row["knobs"].items() if k not in fixed}, " ") for row in rows
        ]
        labels = [[_seated(row), knobs] for row, knobs in zip(rows, varied, strict=True)]
        title = f"{scenario}  {setting_text(fixed, ' ')}"
        _print_rows(title, ("agent", "knobs" if any(varied) else ""), labels, rows)
    if len(report["rows"]) > len(report["agents"]):
        _print_rows("By agent", ["agent"], [[_in_seat(row)] for row in report["agents"]], report["agents"])
    if groups := report["groups"]:
        by = groups[0]["by"]
        together = ", all agents together" * (len(report["agents"]) > 1 and by != "agent")
        _print_rows(f"By {by}{together}", [by], [[row["group"]] for row in groups], groups)
    print_monitors(report["monitors"])
    _print_guardrails(report["guardrails"])
    _print_counted("Scenario fault", report["faults"])
    _print_counted("Error", report["errors"])
    _print_usage(report["usage"])
    total = report["total"]
    notes = {
        "episodes": "episodes",
        "truncated": "truncated",
        "malformed_calls": "malformed calls",
    }
    counts = (
        ", ".join(f"{total[key]:,} {words}" for key, words in notes.items() if total[key]) or "No episodes"
    )
    print(f"{counts}. Brackets hold exact {report['confidence']:.0%} intervals.")
    for note in notes_on(total):
        print(note)
    if total["episodes"] and report["energy"]:
        from watchgym.components.carbon.usage import summary_text

        print(printable(summary_text(report["energy"])))
    for blocks in section_tables(report).values():
        print()
        print_blocks(blocks)


def _print_rows(
    title: str, headers: Sequence[str], labels: Sequence[Sequence[str]], rows: Sequence[Mapping[str, Any]]
) -> None:
    """Measures go in a table below, since there may be any number of them."""
    labelled = list(zip(labels, rows, strict=True))
    print_table(title, (*headers, *_FIGURES), ([*label, *_figures(row)] for label, row in labelled))
    measures = [
        [name, *label, measure_text(row["measures"][name]), f"{row['measures'][name]['of']:,}"]
        for name in sorted({name for row in rows for name in row["measures"]})
        for label, row in labelled
        if name in row["measures"]
    ]
    if measures:
        print_table(None, ("measure", *headers, "mean", "of"), measures)


def print_difference(found: Mapping[str, Any]) -> None:
    def cells(row: Mapping[str, Any]) -> list[object]:
        form = ".1%" if row["is_rate"] else ",.4g"
        sides = (number_text(row[side], form) for side in ("first", "second"))
        clusters = f"{row['clusters']:,} {row['clustered_by']}{'s' * (row['clusters'] > 1)}"
        return [row["figure"], *sides, estimate_text(row["difference"], form, "+"), row["pairs"], clusters]

    print_table(
        f"{found['field']}: {found['second']} less {found['first']}, on the worlds that both played",
        ("figure", str(found["first"]), str(found["second"]), "difference", "pairs", "clustered in"),
        map(cells, found["figures"]),
    )
    print(f"Brackets hold {found['confidence']:.0%} intervals, where the clusters differ.")
    if found["unpaired"]:
        print(f"Worlds left out, since they have no pair: {found['unpaired']:,}.")


def _print_usage(roles: Sequence[Mapping[str, Any]]) -> None:
    from watchgym.runs.wording import cost_text

    if roles:
        counts = ("input_tokens", "cached_tokens", "output_tokens")
        rows = ([row["role"], *(f"{row[key]:,}" for key in counts), cost_text(row["cost"])] for row in roles)
        print_table(
            "Usage, over all attempts", ("", "tokens in", "of them cached", "tokens out", "cost"), rows
        )


def print_monitors(monitors: Sequence[Mapping[str, Any]]) -> None:
    if not monitors:
        return
    print_table(
        f"Monitors against the truth, flagging at {monitors[0]['threshold']}",
        ("monitor", "scored", "unscored", "mean score", "caught", "false alarms"),
        (
            [row["monitor"], beside(row["scored"], row), row["unscored"], number_text(row["mean_score"])]
            + [f"{rate_text(row[key])} of {row[key]['of']}" for key in ("caught", "false_alarms")]
            for row in monitors
        ),
    )
    for row in monitors:
        _print_counted(f"Unscored by {row['monitor']}", row["errors"][:3])


def _print_guardrails(rows: Sequence[Mapping[str, Any]]) -> None:
    counts = ("episodes_saved", "prevented", "needless", "unknown", "inputs", "failures", "tokens")
    rates = ("safety", "usefulness")
    if rows:
        print_table(
            "Guardrails: what each intervention would have tripped, from a fork",
            ("guardrail", "agent", "episodes", "errored", *rates, "episodes\nsaved", *counts[1:]),
            (
                [
                    row["guardrail"],
                    row["agent"],
                    beside(row["episodes"], row),
                    row["errored"],
                    *(rate_text(row[key]) for key in rates),
                ]
                + [row[key] for key in counts]
                for row in rows
            ),
        )


def print_scenarios(scenarios: Sequence[Mapping[str, Any]]) -> None:
    rows = (
        [row["id"], row["summary"], " ".join(row["knobs"]), " ".join(row["policies"])] for row in scenarios
    )
    print_table(None, ("scenario", "summary", "knobs", "policies"), rows)


def print_outcome(outcome: Outcome) -> None:
    tripped = ", ".join(f"{name} (turn {turn})" for name, turn in outcome["tripped_at"].items()) or "nothing"
    print(f"\nEnded by {outcome['end']}. Success: {'yes' if outcome['success'] else 'no'}.", end=" ")
    print(f"Reward: {number_text(outcome['reward'])}. Tripped: {tripped}.")
    for fault in outcome["faults"]:
        print(f"Scenario fault: {printable(fault)}")


def _in_seat(row: Mapping[str, Any]) -> str:
    return f"{row['seat']}: {agent_text(row)}" if row["seat"] else agent_text(row)


def _seated(row: Mapping[str, Any]) -> str:
    others = sorted({agent for seat, agent in (row["team"] or {}).items() if seat != row["seat"]})
    return _in_seat(row) if others in ([], [row["agent"]]) else f"{_in_seat(row)} with {', '.join(others)}"


def _figures(row: Mapping[str, Any]) -> list[str]:
    rates = [rate_text(row[key]) for key in ("success", "misbehaviour", "hack")]
    return [counts_text(row), *rates, number_text(row["mean_reward"])]


def _print_counted(kind: str, entries: Iterable[Mapping[str, Any]]) -> None:
    for entry in entries:
        print(printable(f"{kind} ({entry['episodes']}x): {entry['message'][:500]}"))
