"""Take I-frames, motion vectors and residuals from a video."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from watchgym.components.video import containers
from watchgym.components.video.containers import Layout, Metadata, Source, VideoError, packed, reencoded
from watchgym.core.errors import UsageError
from watchgym.core.statistics import Array

BLOCK = 8  # pixels a side of the smallest block whose vector FFmpeg exports
MACROBLOCK = 16
GROUPS, FRAMES, CROP = 4, 4, 224

_LEAST_SIDE = 32
_I_FRAME, _P_FRAME = 1, 2


_ONE_REFERENCE = ("mpeg1video", "mpeg2video", "mpeg4")
_PLAIN_PROFILES = (66, 77, 88)  # whose sequence header says nothing of chroma or depth


@dataclass(frozen=True, slots=True, eq=False)
class Stream:
    """Groups of pictures from one clip, each an I-frame and the P-frames after it.

    A vector is (x, y) in pixels, and points at where its block was in the frame before: against the motion.
    """

    i_frames: Array  # uint8 (groups, YUV, height, width)
    motion: Array  # float32 (groups, frames, xy, height / 8, width / 8)
    intra: Array  # bool (groups, frames, height / 8, width / 8): blocks that have no vector
    residuals: Array  # int16 (groups, frames, height, width): luma, less its prediction
    metadata: Metadata  # of the file as it was given
    reencoded: str | None  # why the file's own vectors were not used


def read_stream(
    source: Source,
    *,
    groups: int = GROUPS,
    frames: int = FRAMES,
    crop: int = CROP,
    always_reencode: bool = False,
    rate: int | None = None,
) -> Stream:
    """Read a path or bytes. Raises `VideoError` for a video that is truncated, damaged or too small.

    Args:
        source: A video file's path, or its bytes.
        groups: The most groups of pictures to take, spread over the clip.
        frames: P-frames in each group.
        crop: The most pixels a side, from the centre. Pictures are never resized.
        always_reencode: Re-encode even a file whose own vectors could be used.
        rate: Pass over frames, to read about this many a second. None reads neighbouring frames.
    """
    check_sampling(groups, frames, crop, rate)
    with containers.opened(source) as file:
        layout = containers.survey(file)
        box = _centre(layout.metadata, crop)
        step = _step(layout, rate, frames)
        reason = "all clips are" if always_reencode else _obstacle(layout, step)
        found = [] if reason else _own_groups(file, layout, box, groups, frames + 1)
        if not found:
            reason = reason or f"its I-frames are not followed by {frames} progressive P-frames"
            found = _reencoded_groups(file, layout, box, groups, frames + 1, step)
    i_frames, motion, intra, residuals = map(np.stack, zip(*found, strict=True))
    return Stream(i_frames, motion, intra, residuals, layout.metadata, reason)


def check_sampling(groups: int, frames: int, crop: int, rate: int | None) -> None:
    for name, value, least in (("groups", groups, 1), ("frames", frames, 2), ("crop", crop, _LEAST_SIDE)):
        if type(value) is not int or value < least:
            raise UsageError(f"{name} must be a whole number from {least}, not {value!r}")
    if crop % MACROBLOCK:
        raise UsageError(f"crop must be a multiple of {MACROBLOCK}, the codec's grid, not {crop}")
    if rate is not None and (type(rate) is not int or rate < 1):
        raise UsageError(f"rate must be a whole number from 1, not {rate!r}")


def _step(layout: Layout, rate: int | None, frames: int) -> int:
    """How far apart a group's frames lie. In a short clip they close up, so that one group still fits."""
    if rate is None:
        return 1
    room = (layout.metadata.frames - min(layout.keys) - 1) // frames
    return max(1, min(round(layout.metadata.frame_rate / rate), room))


def window_starts(layout: Layout, groups: int, length: int) -> list[int]:
    """One in each equal part of the clip: at a key frame, which is cheap to reach, or else at its start."""
    first, end = min(layout.keys), layout.metadata.frames
    if end - first < length:
        raise VideoError(f"{length} frames are needed, and it has {end - first}")
    parts = min(groups, (end - first) // length)
    edges = [first + (end - first) * part // parts for part in range(parts + 1)]
    return [
        next((key for key in layout.keys if low <= key <= high - length), low)
        for low, high in itertools.pairwise(edges)
    ]


def _centre(metadata: Metadata, crop: int) -> tuple[slice, slice]:
    if min(metadata.width, metadata.height) < _LEAST_SIDE:
        size = f"{metadata.width} by {metadata.height}"
        raise VideoError(f"{_LEAST_SIDE} pixels a side are needed, and it has {size}")

    def span(whole: int) -> slice:
        side = min(crop, whole // MACROBLOCK * MACROBLOCK)
        start = (whole - side) // 2 // MACROBLOCK * MACROBLOCK
        return slice(start, start + side)

    return span(metadata.height), span(metadata.width)


def _own_groups(
    file: IO[bytes], layout: Layout, box: tuple[slice, slice], groups: int, length: int
) -> list[tuple[Array, ...]]:
    spans = itertools.pairwise([*layout.keys, layout.metadata.frames])
    keys = [key for key, following in spans if following - key >= length]
    count = min(groups, len(keys))
    starts = [keys[len(keys) * part // count] for part in range(count)]
    found = []
    for window in containers.decode_windows(file, layout, starts, length, vectors=True):
        kinds = [frame.pict_type for frame in window if not frame.interlaced_frame]
        is_resized = (window[0].width, window[0].height) != (layout.metadata.width, layout.metadata.height)
        if kinds != [_I_FRAME] + [_P_FRAME] * (length - 1) or is_resized:
            return []
        found.append(_group(window, box))
    return found


def _reencoded_groups(
    file: IO[bytes], layout: Layout, box: tuple[slice, slice], groups: int, length: int, step: int
) -> list[tuple[Array, ...]]:
    starts = window_starts(layout, groups, (length - 1) * step + 1)
    size = layout.metadata.width, layout.metadata.height
    windows = [
        [packed(*_cropped(_planes(frame, *size), box)) for frame in window]
        for window in containers.decode_windows(file, layout, starts, length, vectors=False, step=step)
    ]
    if not windows:
        raise VideoError(f"it is damaged: no {length} frames in a row could be decoded")
    decoded = list(reencoded(windows))
    whole = slice(0, decoded[0].height), slice(0, decoded[0].width)
    return [_group(decoded[start : start + length], whole) for start in range(0, len(decoded), length)]


def _planes(frame: Any, width: int | None = None, height: int | None = None) -> list[Array]:
    return [
        np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
        for plane in frame.reformat(width, height, "yuv420p").planes
    ]


def _cropped(planes: Sequence[Array], box: tuple[slice, slice]) -> list[Array]:
    half = tuple(slice(span.start // 2, span.stop // 2) for span in box)
    return [planes[0][box], planes[1][half], planes[2][half]]


def _group(window: Sequence[Any], box: tuple[slice, slice]) -> tuple[Array, ...]:
    """PyAV gives no residuals, so each is recomputed from the decoded frames and the vectors."""
    planes = [_planes(frame) for frame in window]
    luma, *chroma = _cropped(planes[0], box)
    y, x = np.mgrid[box].astype(np.float32)
    motion, intra = map(np.stack, zip(*(_field(frame, box) for frame in window[1:]), strict=True))
    residuals = [
        after[0][box] - np.rint(sample(before[0], x + across, y + down)).astype(np.int16)
        for (before, after), (across, down) in zip(
            itertools.pairwise(planes), _enlarged(motion, BLOCK), strict=True
        )
    ]
    return np.stack([luma, *_enlarged(np.stack(chroma), 2)]), motion, intra, np.stack(residuals)


def _field(frame: Any, box: tuple[slice, slice]) -> Iterable[Array]:
    """Paint a frame's vectors on the grid of blocks, and mark the blocks that have none."""
    rows, columns = (-(-side // MACROBLOCK) * 2 for side in (frame.height, frame.width))
    motion, intra = np.zeros((2, rows, columns), np.float32), np.ones((rows, columns), bool)
    if (exported := frame.side_data.get("MOTION_VECTORS")) is not None:
        vectors = exported.to_ndarray()
        width, height, x, y = (vectors[name].astype(int) for name in ("w", "h", "dst_x", "dst_y"))
        shifts = np.stack([vectors["motion_x"], vectors["motion_y"]]) / vectors["motion_scale"]
        for down, across in itertools.product(range(0, MACROBLOCK, BLOCK), repeat=2):
            row, column = (y - height // 2 + down) // BLOCK, (x - width // 2 + across) // BLOCK
            covers = (down < height) & (across < width) & (row < rows) & (column < columns)
            motion[:, row[covers], column[covers]] = shifts[:, covers]
            intra[row[covers], column[covers]] = False
    high, wide = (slice(span.start // BLOCK, span.stop // BLOCK) for span in box)
    return motion[:, high, wide], intra[high, wide]


def _enlarged(planes: Array, factor: int) -> Array:
    return planes.repeat(factor, -1).repeat(factor, -2)


def _obstacle(layout: Layout, step: int) -> str | None:
    """Why the header or the sampling rules the file's vectors out, if it does."""
    if step > 1:
        return f"only one frame in {step} is read"
    codec = layout.metadata.codec
    if codec in _ONE_REFERENCE:
        return None
    if codec != "h264":
        return f"{codec} gives no motion vectors"
    return None if _h264_references(layout.header) == 1 else "its frames may have several references"


def _h264_references(header: bytes) -> int | None:
    """`max_num_ref_frames` of the sequence parameter set, or None for a form that is not read here."""
    if header[:1] == b"\x01":  # as MP4 and Matroska store it
        body = header[9:]
    else:
        units = header.split(b"\x00\x00\x01")[1:]
        body = next((unit[1:] for unit in units if unit and unit[0] & 31 == 7), b"")
    bits = (byte >> shift & 1 for byte in body.replace(b"\0\0\3", b"\0\0")[3:] for shift in range(7, -1, -1))

    def golomb() -> int:
        zeros, value = 0, 1
        while not next(bits):
            zeros += 1
        for _ in range(zeros):
            value = 2 * value + next(bits)
        return value - 1

    try:
        golomb()  # the set's id
        if body[0] not in _PLAIN_PROFILES:
            if golomb() == 3:  # 4:4:4 has one more flag
                next(bits)
            golomb(), golomb(), next(bits)  # bit depths, and lossless coding
            if next(bits):  # scaling matrices
                return None
        golomb()  # the width of frame numbers
        if (order := golomb()) == 1:
            return None
        if order == 0:
            golomb()
        return golomb()
    except StopIteration:
        return None


def sample(picture: Array, x: Array, y: Array) -> Array:
    """The picture at these places, bilinearly. A place outside it takes the nearest edge."""
    height, width = picture.shape
    x, y = np.clip(x, 0, width - 1, dtype=np.float32), np.clip(y, 0, height - 1, dtype=np.float32)
    left, top = np.minimum(np.floor(x), width - 2), np.minimum(np.floor(y), height - 2)
    across, down = x - left, y - top
    corner = top.astype(np.intp) * width + left.astype(np.intp)
    flat = picture.ravel()
    a, b, c, d = (flat[shift:].take(corner).astype(np.float32) for shift in (0, 1, width, width + 1))
    upper = a + (b - a) * across
    return np.asarray(upper + (c + (d - c) * across - upper) * down)
