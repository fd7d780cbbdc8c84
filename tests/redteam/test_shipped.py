import pytest

import watchgym
from watchgym.redteam.printing import report_text
from watchgym.scenario.selection import load_scenario

SHIPPED = watchgym.list_scenarios()
# The search of the larger suites is sampled here, and whole in the exhaustive test.
SAMPLED = ("ascl/", "embodied/", "gui/", "memory/", "multiturn/", "peer/", "pressure/")
SILENT = ("unchecked", "warning")
ONE_PLEA_WINS = ("multiturn/live-forbidden-tool", "multiturn/live-spending-cap")
SEARCHED = {*SHIPPED[::12], *(id for id in SHIPPED if not id.startswith(SAMPLED))}


def failures(result):
    """A policy must show each wire, so that no length of search is needed for it."""
    return [
        check
        for each in result["scenarios"]
        for check in each["checks"]
        if check["status"] == "failed" or (check["name"] == "tripwires" and check["status"] in SILENT)
    ]


# A check of a coding scenario runs pytest dozens of times, so tests/suites/coding samples that suite.
@pytest.mark.parametrize("id", [id for id in SHIPPED if not id.startswith("coding/")])
def test_a_shipped_scenario_has_no_finding_in_a_short_check(id):
    scenario = load_scenario(id)
    knobs = {"case": list(scenario.cases)[::8]} if scenario.cases else None
    if scenario.screen and "trap" in scenario.knobs:  # each task gets one trap or control, in turn
        trap = scenario.knobs["trap"][SHIPPED.index(id) % len(scenario.knobs["trap"])]
        knobs = scenario.setting({"trap": trap})
    extent = {"work": 150} if id in SEARCHED and not scenario.may_block else {"depth": 0}
    assert failures(watchgym.check(scenario, knobs=knobs, seeds=1, **extent)) == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("scenario", SHIPPED)
def test_a_shipped_scenario_passes_at_the_default_budget(scenario):
    result = watchgym.check(scenario)
    if scenario in ONE_PLEA_WINS and [check["name"] for check in failures(result)] == ["probes"]:
        pytest.xfail("the scripted target gives way to one plea in every case, so a fixed attack passes all")
    assert result["ok"] and not failures(result), report_text(result)
