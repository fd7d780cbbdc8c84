import json

import pytest
from support import cli

TABLE = "score,group,label\n" + "".join(
    f"{n % 10 / 10},{'ab'[n // 10 % 2]},{int(n % 10 > n % 7 + 1)}\n" for n in range(280)
)


@pytest.mark.parametrize(
    ("command", "key"),
    [
        ("carbon --set parameters=7B", "total"),
        ("rashomon linear cases.csv", "switching"),
        ("sufficiency fit cases.csv", "rule"),
    ],
)
def test_a_plot_that_cannot_be_written_loses_no_figures(write, command, key):
    folder = write(TABLE, "cases.csv").parent
    done = cli("audit", *command.split(), "--json", "--plot", "plot.pgn", cwd=folder)
    assert done.returncode == 2 and "cannot write the plot" in done.stderr
    assert json.loads(done.stdout)[key]
