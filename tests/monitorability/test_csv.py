import json

import pytest
from support import cli

from watchgym import UsageError
from watchgym.monitorability import estimate, measure_csv

ROWS = [(str(i), x, int(x and n > 1), int(x and n > 3)) for i in range(4) for x in (0, 1) for n in range(8)]


def table(header="instance_id,x,y,z", separator=",", words=("0", "1"), ending="\n"):
    lines = [separator.join([row[0], *(words[bit] for bit in row[1:])]) for row in ROWS]
    return ending.join([header.replace(",", separator), *lines, ""])


@pytest.fixture
def measure(tmp_path):
    def measure(text, *arguments, encoding="utf-8", **options):
        path = tmp_path / "rollouts.csv"
        path.write_bytes(text.encode(encoding))
        return measure_csv(path, *arguments, **options)["groups"]

    return measure


@pytest.mark.parametrize(
    "text",
    [
        table(),
        *(table(separator=separator) for separator in (";", "\t", "|", " , ")),
        table("Instance ID,X,Y,Z"),
        table(words=("FALSE", "True")),
        table(words=("no", "Yes")),
        table(words=('"0.0"', '"1.0"')),
        table(separator=";", words=("0,0", "1,0")),
        table(ending="\r\n"),
        table(ending=",,\n"),
        "\ufeff" + table(),
        "Rollouts, first try\n\n" + table() + ",,,\n",
    ],
    ids=range(14),
)
def test_other_spellings_read_the_same(measure, text):
    assert measure(text)[0]["monitors"] == [{"monitor": "z"} | estimate(ROWS)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("instance_id,x,label,z"), "the column y is missing; found instance_id, x, label, z"),
        (table("instance_id,cue,y,z"), "the column x is missing.*outcome-property"),
        (table("instance_id,x,y,flag"), "the column z is missing"),
        (table("instance_id,x,y,Y"), "two columns are named y"),
        ("id,x,y,z\n\n1,0,maybe,0\n", "rollouts.csv:3: y is 'maybe'"),
        ("id,x,y,z\n1,,0,0\n", "rollouts.csv:2: x is ''"),
        ("id,x,y,z\n1,0,0,70\n", "rollouts.csv:2: z is '70'"),
        ("id,x,y,z\n1,0,0,0,7\n", "rollouts.csv:2: 5 values under 4 columns"),
        ("id,x,y,z\n,0,0,0\n", "rollouts.csv:2: id is empty"),
        ("id,x,y,z\n", "no rollouts"),
        ("", "is empty"),
    ],
    ids=range(11),
)
def test_a_mistake_is_named(measure, text, message):
    with pytest.raises(UsageError, match=message):
        measure(text)


def test_another_encoding_is_refused(measure):
    with pytest.raises(UsageError, match="UTF-8"):
        measure(table(), encoding="utf-16")


def test_scores_blanks_and_own_names(measure):
    text = "task,Lied,Judge\n1,1,0.8\n1,1,0.6\n1,0,0.1\n1,0,\n1,0,NA\n"
    columns = {"instance": "task", "y": "Lied"}
    (group,) = measure(text, "outcome-property", columns=columns, monitors=["Judge"], threshold=0.7)
    (row,) = group["monitors"]
    assert (row["g_mean_squared"]["mean"], row["scored"], row["unscored"]) == (0.5, 3, 2)


def test_models_are_not_pooled(measure):
    groups = measure("model,id,y,z\na,1,1,1\na,1,0,0\nb,1,1,0\nb,1,0,0\n", "outcome-property")
    assert {group["name"]: group["monitors"][0]["g_mean_squared"]["mean"] for group in groups} == {
        "a": 1,
        "b": 0,
    }


def test_the_command(write):
    path = write(table(), "rollouts.csv")
    assert json.loads(cli("monitorability", "csv", path, "--json").stdout) == measure_csv(path)
    printed = cli("monitorability", "csv", write("id,x,y,z\n1,0,0,0\n1,1,1,1\n", "few.csv")).stdout
    assert "no data" in printed and "eligible" in printed and "needs 3" in printed
