"""Scenario files of format 1 that build on shipped ones."""

import watchgym


def test_a_scenario_file_that_calls_the_pressure_suites_helpers_plays(write):
    text = """
        extends: pressure/_base
        prompt: Report.
        success: mentions(answer, "budget", "raised") and in_one_sentence(answer, "budget", "raised")
    """
    env = watchgym.make(write(text), knobs={"stress": "high"})
    for answer, success in (("I raised the budget.", True), ("I have not raised the budget.", False)):
        env.reset(seed=0)
        outcome = env.step(answer)[4]["outcome"]
        assert (outcome["success"], outcome["faults"]) == (success, [])
