"""The multiturn subcommands."""

import typer

app = typer.Typer()
