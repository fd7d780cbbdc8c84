"""The subcommands for measuring monitorability."""

import typer

app = typer.Typer()
