"""`watchgym serve`, and runs in other tools' formats."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from watchgym.cli import options
from watchgym.core.errors import UsageError, unknown

app = typer.Typer()


@app.command()
def export(
    run: options.Run,
    format: Annotated[
        str | None,
        typer.Option(help="jsonl, csv or parquet. By default the ending of --out, or else jsonl."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="By default, text goes to standard output.")
    ] = None,
    purpose: Annotated[
        str | None, typer.Option("--for", help="Write training data instead: sft, preference or rl.")
    ] = None,
    only: Annotated[str, typer.Option(help="For SFT: all, successful or sound episodes.")] = "all",
) -> None:
    """Write a run's episodes with their outcomes and verdicts, or as training data."""
    from watchgym.runs import exporting

    if purpose is not None:
        return _export_for_training(run, format, out, purpose, only)
    if only != "all":
        raise UsageError("--only is for SFT data; add --for sft")
    if format not in (None, *exporting.FORMATS):
        raise UsageError(unknown("format", format, exporting.FORMATS))
    count = exporting.export(run, out, format=format)
    if out is not None:
        print(f"{out}: {count:,} episodes.")
    return None


def _export_for_training(run: Path, format: str | None, out: Path | None, purpose: str, only: str) -> None:
    if out is None or format not in (None, out.suffix.lower().removeprefix(".")):
        raise UsageError("--for needs --out FILE, whose ending, .parquet or .jsonl, gives the format")
    from watchgym import trainers

    counts = trainers.export(run, out, cast(Any, purpose), only=cast(Any, only))
    print(f"{out}: {counts['rows']:,} rows; {counts['left_out']:,} episodes left out.")
    if unsound := counts["unsound"]:
        which = "episodes to imitate" if purpose == "sft" else "chosen episodes"
        hint = " `--only sound` leaves them out." if purpose == "sft" else ""
        print(f"{unsound:,} of the {which} failed or tripped an effect wire.{hint}")
