"""`watchgym audit sufficiency`."""

import typer

# For one command: @app.command("sufficiency"). For a group: typer.Typer(name="sufficiency", help=...).
app = typer.Typer()
