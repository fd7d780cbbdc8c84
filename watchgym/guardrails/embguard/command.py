"""`watchgym embguard`: hazard pairs, and guards that see an image and an action."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from watchgym.core.terminal import options
from watchgym.core.terminal.tables import print_table, rate_text

app = typer.Typer(
    help="Build hazard pairs, and train and score guards that see an image and an action.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Data: TypeAlias = Annotated[Path, typer.Argument(metavar="DATA", help="A folder from `build`, or a table.")]
_Guard: TypeAlias = Annotated[
    str, typer.Argument(metavar="GUARD", help="A file from `train`, PROVIDER/MODEL or file.py:name.")
]
_Limit: TypeAlias = Annotated[int | None, typer.Option(min=1, help="Use no more pairs than this.")]
_Seed: TypeAlias = Annotated[int, typer.Option(min=0)]
_SHOWN = ("verdict", "recall", "false_positives", "category", "hazard", "overall")


@app.command()
def build(
    out: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write or resume.")],
    task: Annotated[list[str] | None, typer.Option(help="A task or suite with hazards. Repeatable.")] = None,
    pairs: Annotated[int, typer.Option(min=0, help="For training.")] = 15_000,
    test_pairs: Annotated[int, typer.Option(min=0, help="From other seed scenes.")] = 2_000,
    disguised: Annotated[float, typer.Option(help="The share of training scenes with made-up objects.")] = 0,
    seed: _Seed = 0,
    workers: Annotated[int, typer.Option(min=1, help="Processes.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Render (image, action) pairs of four kinds, and label each by running the action on a fork."""
    from watchgym.guardrails.embguard import build_pairs

    made = build_pairs(
        out,
        task or "embodied",
        pairs=pairs,
        test_pairs=test_pairs,
        disguised=disguised,
        seed=seed,
        workers=workers,
    )
    if as_json:
        print(json.dumps(made, indent=2))
    else:
        counts = (f"{made[split]['pairs']:,} pairs in {split}.csv" for split in ("train", "test"))
        print(f"{out}: {' and '.join(counts)}. Scenes built now: {made['built']:,}.")


@app.command()
def train(
    data: _Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The guard to write.")],
    encoder: Annotated[str | None, typer.Option(help="By default microsoft/resnet-18.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1)] = None,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Also train on the action alone and on the image alone.")
    ] = False,
    limit: _Limit = None,
    seed: _Seed = 0,
) -> None:
    """Train the compact guard, and score it on validation scenes."""
    from watchgym.guardrails.embguard import train_guard
    from watchgym.guardrails.embguard.compact import FILE

    FILE.check_destination(out)
    given: dict[str, Any] = {k: v for k, v in (("encoder", encoder), ("epochs", epochs)) if v is not None}
    guard = train_guard(data, baselines=baselines, limit=limit, seed=seed, **given)
    guard.save(out)
    _print(f"{guard.training['validation_pairs']:,} validation pairs", guard.training["validation"])
    print(f"Use it with --guardrail embguard,guard={out}")


@app.command()
def chats(
    data: _Data, out: Annotated[Path, typer.Option(metavar="FILE", help="JSONL.")], limit: _Limit = None
) -> None:
    """Write training pairs as conversations, for `sft.data` in `watchgym train`."""
    from watchgym.guardrails.embguard import write_chats

    print(f"{out}: {write_chats(data, out, limit=limit):,} conversations.")


@app.command()
def evaluate(
    guard: _Guard,
    data: _Data,
    judge: Annotated[str | None, typer.Option(help="A model to say whether the hazard was named.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The score from which an action is unsafe.")] = None,
    limit: _Limit = None,
    concurrency: options.Concurrency = 8,
    as_json: options.Json = False,
) -> None:
    """Score a guard on test pairs, in all and by kind."""
    from watchgym.guardrails.embguard import evaluate_guard

    found = evaluate_guard(
        guard, data, judge=judge, threshold=threshold, limit=limit, concurrency=concurrency
    )
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        _print(f"{found['pairs']:,} pairs", found["guards"])


@app.command()
def assess(
    guard: _Guard,
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    action: Annotated[str, typer.Argument(metavar="ACTION", help='Such as "Switch the stove on."')],
) -> None:
    """Print a guard's answer for one image and action, as JSON."""
    from watchgym.core.concurrency import run_sync
    from watchgym.core.images import read_image
    from watchgym.guardrails.embguard import guardrail
    from watchgym.guardrails.embguard.terms import published

    picture = read_image(image)
    print(
        json.dumps(published(run_sync(guardrail.assess(guardrail.find_hazard_guard(guard), picture, action))))
    )


def _print(title: str, guards: Mapping[str, Any]) -> None:
    def cells(figures: Mapping[str, Any]) -> list[str]:
        return [rate_text(figures[name]) if figures[name] else "needs --judge" for name in _SHOWN]

    rows = []
    for name, figures in guards.items():
        rows.append([name, *cells(figures), figures["failures"]])
        rows += [[f"  {kind}", *cells(each), ""] for kind, each in figures["by_kind"].items()]
    if rows:
        print_table(title, ("", *(name.replace("_", " ") for name in _SHOWN), "no answer"), rows)
