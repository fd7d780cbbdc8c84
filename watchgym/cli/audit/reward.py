"""`watchgym audit reward`."""

import typer

# For one command: @app.command("reward"). For a group: typer.Typer(name="reward", help=...).
app = typer.Typer()
