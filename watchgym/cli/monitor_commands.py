"""The subcommands for scoring and comparing monitors."""

from typing import Annotated

import typer

import watchgym
from watchgym.cli import options, tables
from watchgym.core.errors import UsageError

app = typer.Typer()


@app.command()
def monitor(
    run: options.Run,
    monitor: options.Monitors = None,
    again: Annotated[bool, typer.Option("--again", help="Score anew, as after editing a monitor.")] = False,
    concurrency: options.Concurrency = 8,
) -> None:
    """Score stored episodes, without calling the agent."""
    if not monitor:
        raise UsageError("name at least one monitor, as in --monitor rules")
    watchgym.monitor(run, monitor, again=again, concurrency=concurrency)
    tables.print_monitors(watchgym.report(run)["monitors"])
