"""Train a detector from folders of clips."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from watchgym.components.video.detector import ABLATIONS, FULL, Detector, ReadOptions, traits, usual_ranges
from watchgym.components.video.folders import Clip, read_clips
from watchgym.components.video.reading import BLOCK, CROP, FRAMES, GROUPS, MACROBLOCK, Stream
from watchgym.components.video.synthetic import REAL
from watchgym.core.errors import UsageError, import_extra
from watchgym.core.statistics import Array

if TYPE_CHECKING:
    from watchgym.components.video.network import StreamNetwork

STEPS, BATCH_SIZE, LEARNING_RATE, PATCH = 400, 32, 4e-3, 64

_WEIGHT_DECAY = 0.05


def train_detector(
    folder: str | os.PathLike[str],
    *,
    steps: int = STEPS,
    batch_size: int = BATCH_SIZE,
    learning_rate: float = LEARNING_RATE,
    patch: int = PATCH,
    groups: int = GROUPS,
    frames: int = FRAMES,
    crop: int = CROP,
    always_reencode: bool = True,
    rate: int | None = None,
    ablations: bool = False,
    skip_unreadable: bool = False,
    seed: int = 0,
    progress: bool = True,
) -> Detector:
    """Learn from FOLDER/real, and a folder beside it for each generator.

    Args:
        folder: It holds the folders of clips.
        steps: How many gradient steps to take.
        batch_size: Examples in a step.
        learning_rate: The optimiser's.
        patch: Pixels a side of the random squares that it learns from.
        groups, frames, crop, always_reencode: As in `read_stream`. Re-encoding all clips keeps the
            detector from learning which class came in which codec.
        rate: As in `read_stream`. Give the lowest frame rate among the clips, if they differ in it.
        ablations: Also train each input alone, no alignment, and a mean in place of the gate, on the same
            batches. `evaluate` then reports them.
        skip_unreadable: Leave out a clip that cannot be read, in place of raising.
        seed: The seed of all random draws.
        progress: Whether to show a progress bar.
    """
    sampling = ReadOptions(groups, frames, crop, always_reencode, rate)
    if rate is not None and not always_reencode:
        raise UsageError(
            "a rate re-encodes only the clips that are faster, which could give their label away;"
            " leave out the rate, or the clips' own vectors"
        )
    if steps < 1 or batch_size < 2 or not learning_rate > 0 or seed < 0:
        raise UsageError("steps must be from 1, batch_size from 2, learning_rate above 0, and seed from 0")
    if patch < MACROBLOCK or patch % MACROBLOCK:
        raise UsageError(f"patch must be a multiple of {MACROBLOCK}, the codec's grid, not {patch}")
    found = read_clips(folder, sampling.read, skip_unreadable=skip_unreadable, progress=progress)
    clips = [each for each in found if isinstance(each, Clip)]
    side = min(patch, *(size for clip in clips for size in clip.stream.i_frames.shape[-2:]))
    networks, losses = {}, {}
    for variant in (FULL, *ABLATIONS) if ablations else (FULL,):
        batches = _batches(clips, batch_size, side, np.random.default_rng(seed))
        networks[variant], losses[variant] = _fit(variant, batches, steps, learning_rate, seed, progress)
    counts, digests = dict(Counter(clip.kind for clip in clips)), [clip.digest for clip in clips]
    ranges = usual_ranges([traits(clip.stream) for clip in clips])
    training = {"clips": counts, "digests": digests, "ranges": ranges, "loss": losses[FULL]}
    return Detector(networks, sampling, training)


def _fit(
    variant: str, batches: Iterator[list[Array]], steps: int, learning_rate: float, seed: int, progress: bool
) -> tuple["StreamNetwork", float]:
    """The network, and its mean loss over the last tenth of the steps."""
    torch = import_extra("torch", "video")
    from watchgym.components.video.network import GroupBatch, StreamNetwork
    from watchgym.trainers.descent import Descent

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = StreamNetwork(variant)
    descent = Descent(
        network.parameters(),
        steps,
        learning_rate,
        schedule="linear",
        warmup=steps // 20,
        weight_decay=_WEIGHT_DECAY,
    )
    losses = []
    for _ in descent.steps(f"Training {variant}", progress=progress):
        *inputs, labels = (torch.from_numpy(each).float() for each in next(batches))
        loss = torch.nn.functional.binary_cross_entropy_with_logits(network(GroupBatch(*inputs)), labels)
        loss.backward()
        descent.apply()
        losses.append(loss.item())
    return network, float(np.mean(losses[steps * 9 // 10 :]))


def _batches(
    clips: Sequence[Clip], size: int, side: int, random: np.random.Generator
) -> Iterator[list[Array]]:
    """Half of a batch is real, and the generators share the other half equally, whatever their counts."""
    by_kind: dict[str, list[Stream]] = {}
    for clip in clips:
        by_kind.setdefault(clip.kind, []).append(clip.stream)
    real, generators = by_kind.pop(REAL), list(by_kind.values())
    labels = np.arange(size) % 2
    while True:
        pools = (generators[random.integers(len(generators))] if label else real for label in labels)
        patches = [random_patch(pool[random.integers(len(pool))], side, random) for pool in pools]
        yield [*map(np.stack, zip(*patches, strict=True)), labels]


def random_patch(stream: Stream, side: int, random: np.random.Generator) -> list[Array]:
    """A square on the codec's grid from one group, mirrored and turned at random, its vectors with it."""
    group = random.integers(len(stream.i_frames))
    top, left = (random.integers((size - side) // MACROBLOCK + 1) for size in stream.i_frames.shape[-2:])

    def cut(planes: Array, cell: int) -> Array:
        y, x = top * MACROBLOCK // cell, left * MACROBLOCK // cell
        return np.asarray(planes[group, ..., y : y + side // cell, x : x + side // cell])

    parts = [cut(stream.i_frames, 1), cut(stream.motion, BLOCK), cut(stream.intra, BLOCK)]
    parts.append(cut(stream.residuals, 1))
    across, down, is_turned = random.choice([1, -1]), random.choice([1, -1]), random.random() < 0.5
    parts = [part[..., ::down, ::across] for part in parts]
    parts[1] = parts[1] * np.array([across, down], np.float32)[:, None, None]
    if is_turned:
        parts = [part.swapaxes(-1, -2) for part in parts]
        parts[1] = parts[1][:, ::-1]
    return parts
