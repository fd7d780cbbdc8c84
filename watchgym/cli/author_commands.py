"""The author subcommands."""

import typer

app = typer.Typer()
