"""`watchgym audit`: the methods that need no agent, on a user's own model or file."""

import typer

from watchgym.cli.audit import carbon, circuits, fss, rashomon, reward, sae, sufficiency, video

app = typer.Typer(
    help="Run a method that needs no agent on your own model or file.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

for _method in (sae, circuits, reward, carbon, sufficiency, rashomon, video, fss):
    app.add_typer(_method.app)
