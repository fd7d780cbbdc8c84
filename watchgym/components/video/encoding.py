"""Write pictures as H.264."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from watchgym.core.errors import import_extra
from watchgym.core.statistics import Array

EXPORT_VECTORS = {"flags2": "+export_mvs"}

_QUALITY = "23"
_RATE = 24  # x264 spends its bits by frame rate, which would otherwise show in the residuals
# Without this, x264's AVX-512 code lets what was last in memory change the output for the same pictures.
_REPEATABLE = "cpu-independent=1"


def packed(luma: Array, blue: Array, red: Array) -> Array:
    """Three planes in yuv420p's layout."""
    return np.concatenate([luma.ravel(), blue.ravel(), red.ravel()]).reshape(-1, luma.shape[1])


def reencoded(windows: Sequence[Sequence[Array]]) -> Iterator[Any]:
    """Encode and decode packed pictures, so that each window is an I-frame and then P-frames, each of
    which is predicted from the frame just before it.
    """
    av = import_extra("av", "video")
    length = len(windows[0])
    structure = f"keyint={length}:min-keyint={length}:scenecut=0:bframes=0:ref=1:weightp=0"
    encoder = av.CodecContext.create("libx264", "w")
    encoder.framerate = _RATE
    encoder.options = {"crf": _QUALITY, "x264-params": f"{structure}:{_REPEATABLE}"}
    decoder = av.CodecContext.create("h264", "r")
    decoder.options, decoder.thread_count = dict(EXPORT_VECTORS), 1
    for packet in [*_packets(encoder, encoder, [each for window in windows for each in window]), None]:
        yield from decoder.decode(packet)


def mp4(pictures: Sequence[Array], rate: int, crf: float) -> bytes:
    """An ordinary file, with B-frames and several references."""
    file = io.BytesIO()
    options = {"crf": f"{crf:.2f}", "preset": "veryfast", "x264-params": _REPEATABLE}
    with import_extra("av", "video").open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options)
        container.mux(list(_packets(stream, stream.codec_context, pictures)))
    return file.getvalue()


def _packets(encoder: Any, context: Any, pictures: Sequence[Array]) -> Iterable[Any]:
    av = import_extra("av", "video")
    context.height, context.width = len(pictures[0]) * 2 // 3, pictures[0].shape[1]
    context.pix_fmt, context.time_base = "yuv420p", 1 / context.framerate
    context.thread_count = 1  # or the output would depend on the machine's cores
    for index, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(picture, format="yuv420p")
        frame.pts = index
        yield from encoder.encode(frame)
    yield from encoder.encode(None)
