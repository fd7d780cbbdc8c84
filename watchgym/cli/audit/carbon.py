"""`watchgym audit carbon`."""

import typer

# For one command: @app.command("carbon"). For a group: typer.Typer(name="carbon", help=...).
app = typer.Typer()
