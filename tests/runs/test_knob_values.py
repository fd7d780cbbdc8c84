import pytest

import watchgym


@pytest.fixture
def played(write, tmp_path):
    knobs = {"small": "{size: [1, 2], hue: [red]}", "large": "{size: [2, 3], hue: [blue]}", "plain": "{}"}
    suite = [write(f"prompt: Go.\nsuccess: true\nknobs: {text}", f"{id}.yaml") for id, text in knobs.items()]

    def played(**given):
        run = watchgym.run(suite, "random", knobs=given, out=tmp_path / "a.run")
        return sorted((each.scenario, each.knobs.get("size")) for each in watchgym.episodes(run))

    return played


def test_a_scenario_that_lacks_the_value_is_left_out(played, caplog):
    assert played(size="3") == [("large", 3), ("plain", None)]
    assert "small is left out: its size has no such value" in caplog.text


def test_each_scenario_plays_the_values_that_it_has(played, caplog):
    assert played(size=[1, 2]) == [("large", 2), ("plain", None), ("small", 1), ("small", 2)]
    assert "left out" not in caplog.text


def test_a_value_that_no_scenario_has_is_a_mistake(played):
    with pytest.raises(watchgym.UsageError, match="unknown value '4'"):
        played(size=[2, 4])
