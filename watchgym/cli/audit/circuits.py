"""`watchgym audit circuits`."""

import typer

# For one command: @app.command("circuits"). For a group: typer.Typer(name="circuits", help=...).
app = typer.Typer()
