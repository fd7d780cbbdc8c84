"""`watchgym serve`, and runs in other tools' formats."""

import typer

app = typer.Typer()
