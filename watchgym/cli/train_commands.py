"""The train subcommands."""

import typer

app = typer.Typer()
