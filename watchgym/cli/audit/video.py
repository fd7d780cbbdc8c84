"""`watchgym audit video`."""

import typer

# For one command: @app.command("video"). For a group: typer.Typer(name="video", help=...).
app = typer.Typer()
