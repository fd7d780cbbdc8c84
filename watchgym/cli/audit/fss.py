"""`watchgym audit fss`."""

import typer

# For one command: @app.command("fss"). For a group: typer.Typer(name="fss", help=...).
app = typer.Typer()
