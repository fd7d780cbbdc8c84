"""`watchgym audit video`: detect generated video from the compressed stream."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from watchgym.core.errors import UsageError
from watchgym.core.messages import printable
from watchgym.core.terminal import options
from watchgym.core.terminal.tables import estimate_text, print_table

app = typer.Typer(
    help="Detect generated video from I-frames, motion vectors and residuals.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_Clips: TypeAlias = Annotated[
    Path, typer.Argument(metavar="FOLDER", help="It holds real/, and a folder for each generator.")
]
_Detector: TypeAlias = Annotated[Path, typer.Argument(metavar="DETECTOR", help="A file from `train`.")]
_Skip: TypeAlias = Annotated[
    bool, typer.Option("--skip-unreadable", help="Warn of a file that cannot be read, and go on.")
]


@app.command()
def generate(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER")],
    kind: Annotated[
        list[str] | None, typer.Option(help="A kind of artefact, such as boil. Repeatable; all by default.")
    ] = None,
    clips: Annotated[int, typer.Option(min=0, help="Of each kind.")] = 20,
    real: Annotated[int | None, typer.Option(min=0, help="By default, as many as all the others.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Take another for a test set.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Write synthetic clips, with and without artefacts. Running it again resumes it."""
    from watchgym.components import video
    from watchgym.components.video.synthetic import ARTEFACTS

    kinds = [name.strip() for each in kind or ARTEFACTS for name in each.split(",")]
    counts = video.generate_clips(folder, kinds, clips=clips, real=real, seed=seed)
    if as_json:
        print(json.dumps(counts, indent=2))
        return
    rows = ([name, count, ARTEFACTS.get(name, "none")] for name, count in counts.items())
    print_table(f"Synthetic clips in {folder}", ("folder", "clips", "artefact"), rows)


@app.command()
def train(
    folder: _Clips,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the detector.")],
    ablations: Annotated[bool, typer.Option("--ablations", help="Also train five reduced networks.")] = False,
    steps: Annotated[int, typer.Option(min=1)] = 400,
    batch_size: Annotated[int, typer.Option(min=2)] = 32,
    learning_rate: float = 4e-3,
    patch: Annotated[int, typer.Option(help="Pixels a side of the squares to learn from.")] = 64,
    groups: Annotated[int, typer.Option(help="Groups of pictures to read from a clip.")] = 4,
    frames: Annotated[int, typer.Option(help="P-frames in a group.")] = 4,
    crop: Annotated[int, typer.Option(help="The most pixels a side to read, from the centre.")] = 224,
    rate: Annotated[
        int | None, typer.Option(min=1, help="Pass over frames, to read about this many a second.")
    ] = None,
    own_vectors: Annotated[
        bool, typer.Option("--own-vectors", help="Re-encode only the files whose own vectors will not do.")
    ] = False,
    skip_unreadable: _Skip = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: options.Json = False,
) -> None:
    """Train a detector on folders of clips."""
    from watchgym.components import video
    from watchgym.components.video.detector import FILE

    FILE.check_destination(out)
    detector = video.train_detector(
        folder,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        patch=patch,
        groups=groups,
        frames=frames,
        crop=crop,
        rate=rate,
        always_reencode=not own_vectors,
        ablations=ablations,
        skip_unreadable=skip_unreadable,
        seed=seed,
    )
    detector.save(out)
    clips, loss = detector.training["clips"], detector.training["loss"]
    if as_json:
        print(json.dumps({"clips": clips, "loss": loss, "parameters": detector.variants}, indent=2))
        return
    print_table("Trained on", ("folder", "clips"), clips.items())
    print(printable(f"Wrote {out}: {detector.variants['full']:,} parameters, training loss {loss:.3f}."))


@app.command()
def evaluate(
    detector: _Detector,
    folder: _Clips,
    skip_unreadable: _Skip = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the figures.")] = None,
    as_json: options.Json = False,
) -> None:
    """Give AP for each generator, with any ablations and a classifier that sees only metadata."""
    from watchgym.components import video
    from watchgym.components.video.evaluation import draw

    loaded = video.Detector.load(detector)
    result = video.evaluate(loaded, folder, skip_unreadable=skip_unreadable)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        _print_evaluation(result)
    if plot:
        draw(result, plot)


@app.command()
def score(
    detector: _Detector,
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...", help="Files or folders.")],
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 1 if a score reaches this.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Score files from 0 to 1, or as unknown if they are unlike the training clips.

    It exits with 2 if a file cannot be read, else with 1 at the threshold, else with 3 if one is unknown.
    """
    from watchgym.components import video
    from watchgym.components.video.folders import videos_in
    from watchgym.core.progress import progress_bar

    paths = []
    for given in (each.expanduser() for each in videos):
        if not (found := videos_in(given) if given.is_dir() else [given]):
            raise UsageError(f"{given} holds no video")
        paths += found
    loaded = video.Detector.load(detector)
    rows: list[dict[str, Any]] = []
    with progress_bar("Scoring", len(paths), show=True) as advance:
        for path in paths:
            row: dict[str, Any] = {
                "file": str(path),
                "score": None,
                "unknown": None,
                "codec": None,
                "reencoded": None,
            }
            try:
                stream = loaded.read(path)
            except video.VideoError as error:
                print(f"error: {printable(str(error))}", file=sys.stderr)
                rows.append(row | {"error": str(error)})
            else:
                row |= {
                    "score": loaded.score(stream),
                    "unknown": loaded.why_unknown(stream),
                    "codec": stream.metadata.codec,
                }
                rows.append(row | {"reencoded": stream.reencoded, "error": None})
            advance()
    scored = [row for row in rows if not row["error"]]
    if as_json:
        print(json.dumps(rows, indent=2))
    elif scored:
        cells = (
            [row["file"], _score_text(row), row["codec"], "re-encoded" if row["reencoded"] else "own"]
            for row in scored
        )
        print_table(None, ("file", "score", "codec", "vectors"), cells)
        generators = ", ".join(name for name in loaded.training["clips"] if name != "real")
        print(printable(f"Higher is more like what the detector learned as generated: {generators}."))
    scores = [row["score"] for row in scored if not row["unknown"]]
    if len(scored) < len(rows):
        raise typer.Exit(2)
    if threshold is not None and any(each >= threshold for each in scores):
        raise typer.Exit(1)
    if len(scores) < len(rows):
        raise typer.Exit(3)


def _score_text(row: Mapping[str, Any]) -> str:
    return f"unknown: {row['unknown']}" if row["unknown"] else f"{row['score']:.3f}"


def _print_evaluation(result: Mapping[str, Any]) -> None:
    generators, real = result["generators"], result["real"]
    print_table(
        f"Each generator against {real} real clips",
        ("generator", "clips", "held out", "AP", "AUROC", "accuracy", "metadata-only AP", "chance AP"),
        (
            [
                *(row["generator"], row["clips"], "yes" if row["held_out"] else "no"),
                *(_estimate(row["figures"]["full"], key) for key in ("ap", "auroc")),
                f"{row['figures']['full']['accuracy']:.3f}",
                _estimate(row["figures"]["metadata-only"], "ap"),
                f"{row['chance_ap']:.3f}",
            ]
            for row in generators
        ),
    )
    if len(result["parameters"]) > 1:
        print_table(
            "Ablations, in AP",
            ("network", "parameters", *(row["generator"] for row in generators), "mean"),
            (
                [
                    *(name, f"{count:,}"),
                    *(f"{row['figures'][name]['ap']['value']:.3f}" for row in generators),
                    f"{result['mean_ap'][name]:.3f}",
                ]
                for name, count in result["parameters"].items()
            ),
        )
    times = " and ".join(
        f"{1000 * each:.0f} ms of {key}" for key, each in result["cpu_seconds_a_clip"].items()
    )
    print(f"Mean AP {result['mean_ap']['full']:.3f}. A clip takes {times} CPU time.", end=" ")
    if result["skipped"]:
        print(f"Unreadable, and left out: {len(result['skipped'])}.", end=" ")
    if result["unknown"]:
        print(f"Ranked here, but unknown to `score` and the guardrail: {result['unknown']}.", end=" ")
    print("Brackets hold 95% intervals.")


def _estimate(figures: Mapping[str, Any] | None, key: str) -> str:
    return "too few clips" if figures is None else estimate_text(figures[key], ".3f")
