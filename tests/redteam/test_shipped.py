import pytest

import watchgym

SHIPPED = watchgym.list_scenarios()


def failures(result):
    return [check for check in result["scenarios"][0]["checks"] if check["status"] == "failed"]


@pytest.mark.parametrize("scenario", SHIPPED)
def test_a_shipped_scenario_passes_a_short_check(scenario):
    assert failures(watchgym.check(scenario, seeds=1, budget=2)) == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("scenario", SHIPPED)
def test_a_shipped_scenario_passes_check(scenario):
    assert failures(watchgym.check(scenario)) == []
