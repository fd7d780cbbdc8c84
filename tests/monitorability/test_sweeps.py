import runpy

import pytest
from support import ROOT, cli

from watchgym import UsageError, monitorability
from watchgym.monitorability.sweeps import monitor_fits, taxes


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "sweep.run"
    runpy.run_path(str(ROOT / "examples" / "monitorability" / "sweep.py"))["main"](path, seeds=2, repeats=12)
    return path


def cell(agent, parameters, accuracy, flops, g_mean_squared, **fields):
    figures = {
        "parameters": parameters,
        "accuracy": accuracy,
        "agent_flops": flops,
        "g_mean_squared": {"mean": g_mean_squared},
    }
    return {"agent": agent, "monitor": "m", "scope": "all"} | figures | fields


def test_the_tax_is_paid_for_the_cheapest_smaller_model_that_is_as_accurate():
    cells = [
        cell("large", 8, 0.9, 100, 0.3),
        cell("small, low", 1, 0.7, 20, 0.3),
        cell("small, high", 1, 0.88, 250, 0.7),
        cell("small, highest", 1, 0.95, 900, 0.8),
        cell("small, seen otherwise", 1, 0.9, 50, 0.1, scope="actions"),
    ]
    (tax,) = taxes(cells, 0.02)
    assert (tax["smaller"], tax["extra_flops"], tax["compute_ratio"]) == ("small, high", 150, 2.5)
    assert tax["g_mean_squared_gain"] == pytest.approx(0.4)
    assert [tax["smaller"] for tax in taxes(cells, 0)] == ["small, highest"]


def test_the_fit_is_against_log_compute():
    (fit,) = monitor_fits([cell("a", 1, 1, 1, 0.1 + 0.2 * n, monitor_flops=10**n) for n in (1, 2, 3)])
    assert (fit["slope"], fit["intercept"]) == pytest.approx((0.2, 0.1))


def test_a_sweep_finds_the_trends_that_were_put_in(run):
    (group,) = monitorability.sweep(run, {"small": "2B", "large": 8e9, "reader": "1b"})["groups"]
    cells = {
        cell["agent"]: cell
        for cell in group["cells"]
        if (cell["monitor"], cell["scope"]) == ("reader,effort=high", "reasoning")
    }
    low, high, large = (
        cells[name] for name in ("small,effort=low", "small,effort=high", "large,effort=high")
    )
    for figure in ("accuracy", "reasoning_tokens", "agent_flops", "monitor_flops"):
        assert low[figure] < high[figure]
    assert low["g_mean_squared"]["mean"] < high["g_mean_squared"]["mean"]
    assert large["agent_flops"] == pytest.approx(4 * high["agent_flops"], rel=0.01)
    assert high["monitor_flops"] == 2e9 * high["monitor_tokens"]
    assert group["overlap"]["for_all"] <= group["overlap"]["for_any"] == 2
    assert group["taxes"] and len(group["fits"]) == 12


def test_the_command_draws_with_sizes_and_python_without(run, tmp_path):
    sizes = ["--size", "small=2B", "--size", "large,effort=low=8B", "--size", "reader=1B"]
    done = cli("monitorability", "sweep", run, *sizes, "--plot", tmp_path / "sized.svg")
    assert "Monitorability tax" in done.stdout and "eligible for every agent" in done.stdout
    assert "mathdefault" not in (tmp_path / "sized.svg").read_text()
    monitorability.plot_sweep(monitorability.sweep(run), tmp_path / "bare.svg")
    assert "no data" in (tmp_path / "bare.svg").read_text()


@pytest.mark.parametrize(
    ("sizes", "message"), [({"smal": "2B"}, "did you mean small"), ({"small": "big"}, "7B")]
)
def test_a_bad_size_is_refused(run, sizes, message):
    with pytest.raises(UsageError, match=message):
        monitorability.sweep(run, sizes)
