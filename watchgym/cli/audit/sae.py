"""`watchgym audit sae`."""

import typer

# For one command: @app.command("sae"). For a group: typer.Typer(name="sae", help=...).
app = typer.Typer()
