"""`watchgym audit rashomon`."""

import typer

# For one command: @app.command("rashomon"). For a group: typer.Typer(name="rashomon", help=...).
app = typer.Typer()
