"""Video files: open one, check that it is whole, decode only the frames needed, and write H.264."""

import bisect
import contextlib
import io
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from watchgym.core.errors import UsageError, import_extra
from watchgym.core.statistics import Array

Source: TypeAlias = str | os.PathLike[str] | bytes

# No playlists and no protocols, so that a file cannot make FFmpeg open another file or an address.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,gif,h264,hevc,yuv4mpegpipe"
_MOST_PIXELS = 8192 * 4352
_LIMITS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", "max_pixels": str(_MOST_PIXELS)}
_STATE_THEIR_LENGTH = ("mov", "matroska", "flv")
_SLACK_SECONDS = 0.05
_GIF_END = b"\x00;"  # the end of the last block, and the trailer
_TS_PACKET_BYTES = (188, 192, 204)


_EXPORT_VECTORS = {"flags2": "+export_mvs"}

_QUALITY = "23"
_RATE = 24  # x264 spends its bits by frame rate, which would otherwise show in the residuals
# Without this, x264's AVX-512 code lets what was last in memory change the output for the same pictures.
_REPEATABLE = "cpu-independent=1"


class VideoError(UsageError):
    """A video is missing, truncated, damaged, or too small to read."""


@dataclass(frozen=True, slots=True)
class Metadata:
    """What can be told of a video without looking at a picture."""

    codec: str
    width: int
    height: int
    frames: int
    frame_rate: float
    key_frames: int
    video_bytes: int


@dataclass(frozen=True, slots=True)
class Layout:
    metadata: Metadata
    keys: dict[int, int]  # the packet of each key frame, by its place among the frames shown
    header: bytes


@contextlib.contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """Any fault inside the block becomes a `VideoError` that names the file."""
    av = import_extra("av", "video")
    name = "the video" if isinstance(source, bytes) else os.fspath(source)
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else Path(source).expanduser().open("rb")
        with file:
            if not file.read(1):
                raise VideoError("it is empty")
            yield file
    except VideoError as error:
        raise VideoError(f"cannot read {name}: {error}") from None
    except av.FFmpegError as error:
        raise VideoError(
            f"cannot read {name}: it is truncated, damaged or not a video ({error.strerror})"
        ) from None
    except OSError as error:
        raise VideoError(f"cannot read {name}: {error.strerror or error}") from None


def survey(file: IO[bytes]) -> Layout:
    """Go through the packets, and decode none."""
    with _video(file) as (container, video):
        keys: dict[int, int] = {}
        packets = frames = size = 0
        end = 0.0
        for packet in container.demux():
            if not packet.size:
                continue
            if packet.is_corrupt:
                raise VideoError(f"it is truncated or damaged after {frames} frames")
            start = packet.dts if packet.pts is None else packet.pts
            if start is not None:  # of any stream, since the sound may outlast the pictures
                end = max(end, float((start + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == video.index:
                if packet.is_keyframe:
                    keys[frames] = packets
                if not packet.is_discard:
                    frames += 1
                packets, size = packets + 1, size + packet.size
        rate = float(video.average_rate or video.guessed_rate or 0)
        stated = _stated_seconds(container, video)
        if end < stated - _SLACK_SECONDS - 2 / (rate or 1):
            raise VideoError(f"it is truncated: it holds {end:.2f} of its {stated:.2f} seconds")
        _refuse_a_cut_end(file, container.format.name)
        if not keys:
            raise VideoError("it is truncated or damaged: it holds no key frame")
        context = video.codec_context
        codec = context.codec.canonical_name
        metadata = Metadata(codec, context.width, context.height, frames, rate, len(keys), size)
        return Layout(metadata, keys, bytes(context.extradata or b""))


def decode_windows(
    file: IO[bytes], layout: Layout, starts: Sequence[int], length: int, *, vectors: bool, step: int = 1
) -> Iterator[list[Any]]:
    """`length` frames, `step` apart, from each of the rising `starts`. Needless packets are not decoded."""
    with _video(file) as (container, video):
        video.codec_context.options = {"max_pixels": str(_MOST_PIXELS)} | (_EXPORT_VECTORS if vectors else {})
        video.codec_context.thread_count = 1
        packets, places = (each for each in container.demux(video) if each.size), list(layout.keys)
        fed, span = 0, (length - 1) * step + 1

        def frames_from(first: int) -> Iterator[Any]:
            nonlocal fed
            for packet in packets:
                fed += 1
                if fed > first:
                    yield from video.decode(packet)
            yield from video.decode(None)

        frames, position = frames_from(layout.keys[places[0]]), places[0]
        for start in starts:
            key = places[bisect.bisect_right(places, start) - 1]
            if layout.keys[key] > fed > 0:
                video.codec_context.flush_buffers()
                frames, position = frames_from(layout.keys[key]), key
            window = list(itertools.islice(frames, start - position, start - position + span, step))
            position = start + span
            if any(frame.is_corrupt for frame in window):
                raise VideoError(f"it is damaged near frame {start}")
            if len(window) == length:  # some packets show no frame, so the last window can fall short
                yield window


def _refuse_a_cut_end(file: IO[bytes], form: str) -> None:
    """These formats state no length, but a whole file ends in a known way."""
    size = file.seek(-len(_GIF_END), os.SEEK_END) + len(_GIF_END)
    if form == "gif" and file.read() != _GIF_END:
        raise VideoError("it is truncated: it does not end with a GIF's trailer")
    if form == "mpegts" and all(size % packet for packet in _TS_PACKET_BYTES):
        raise VideoError("it is truncated: it ends inside an MPEG-TS packet")


def _stated_seconds(container: Any, video: Any) -> float:
    if container.format.name == "avi":  # FFmpeg scales its duration to the bytes that are there
        return float(video.frames * video.time_base) if video.duration else 0
    return (container.duration or 0) / 1e6 if container.format.name.startswith(_STATE_THEIR_LENGTH) else 0


@contextlib.contextmanager
def _video(file: IO[bytes]) -> Iterator[tuple[Any, Any]]:
    av = import_extra("av", "video")
    file.seek(0)
    with av.open(file, "r", options=dict(_LIMITS)) as container:
        cover = av.stream.Disposition.attached_pic
        videos = [each for each in container.streams.video if not each.disposition & cover]
        if not videos or videos[0].codec_context is None:
            raise VideoError("it is truncated, or holds no video that FFmpeg can decode")
        yield container, videos[0]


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
    decoder.options, decoder.thread_count = dict(_EXPORT_VECTORS), 1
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
