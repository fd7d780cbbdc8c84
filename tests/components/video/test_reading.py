import io
import itertools

import av
import numpy as np
import pytest
from scipy import ndimage

from watchgym.components.video import VideoError, containers, read_stream, reading, synthetic_clip
from watchgym.components.video.reading import sample, window_starts
from watchgym.core.errors import UsageError

SIMPLE = {"crf": "23", "x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=0:ref=1:weightp=0"}


def share_of_known_motion(stream, within=0):
    return np.mean((np.abs(np.moveaxis(stream.motion, 2, -1) - (-3, -2)) <= within).all(-1))


def lumas(clip):
    with av.open(io.BytesIO(clip)) as container:
        return [each.to_ndarray(format="yuv420p")[: each.height] for each in container.decode(video=0)]


def test_a_files_own_vectors_give_the_known_motion(encode):
    clip = encode(options=SIMPLE)
    stream, frames = read_stream(clip, frames=11), np.array(lumas(clip), int)
    assert stream.reencoded is None and stream.motion.shape == (2, 11, 2, 16, 20)
    assert np.array_equal(stream.i_frames[:, 0], frames[[0, 12]])
    assert share_of_known_motion(stream) > 0.85
    assert np.mean(stream.residuals == 0) > 0.85
    assert np.abs(stream.residuals).mean() < np.abs(np.diff(frames, axis=0)).mean() / 15


def test_fields_and_residuals_match_a_loop_over_the_vectors(encode):
    clip = encode(options=SIMPLE, height=120, width=152)  # so that blocks hang over the edge
    stream, frames = read_stream(clip, groups=1, crop=64), lumas(clip)
    with av.open(io.BytesIO(clip)) as container:
        container.streams.video[0].codec_context.options = {"flags2": "+export_mvs"}
        decoded = list(itertools.islice(container.decode(video=0), 5))
    for index, frame in enumerate(decoded[1:]):
        field = np.zeros((2, 128, 160))
        for each in frame.side_data["MOTION_VECTORS"]:
            top, left = each.dst_y - each.h // 2, each.dst_x - each.w // 2
            field[0, top : top + each.h, left : left + each.w] = each.motion_y / each.motion_scale
            field[1, top : top + each.h, left : left + each.w] = each.motion_x / each.motion_scale
        places = (np.indices((128, 160)) + field)[:, 16:80, 32:96]
        predicted = ndimage.map_coordinates(frames[index].astype(float), places, order=1, mode="nearest")
        assert np.array_equal(stream.motion[0, index], field[::-1, 16:80:8, 32:96:8])
        assert np.abs(frames[index + 1][16:80, 32:96] - predicted - stream.residuals[0, index]).max() <= 0.5


def test_sampling_matches_scipy_inside_and_past_the_edges():
    random = np.random.default_rng(0)
    picture, (y, x) = random.integers(256, size=(9, 13), dtype=np.uint8), random.uniform(-3, 16, (2, 500))
    expected = ndimage.map_coordinates(picture.astype(float), [y, x], order=1, mode="nearest")
    assert sample(picture, x, y) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({}, "several references"),
        ({"options": {"x264-params": "bframes=0:ref=3"}}, "several references"),
        (
            {"codec": "libx265", "options": {"preset": "ultrafast", "x265-params": "log-level=none"}},
            "hevc gives no",
        ),
        ({"codec": "libvpx-vp9", "form": "webm", "options": {"deadline": "realtime"}}, "vp9 gives no"),
        ({"codec": "ffv1", "form": "matroska", "pixels": "yuv444p10le", "width": 161}, "ffv1 gives no"),
        ({"codec": "mjpeg", "form": "avi", "pixels": "yuvj420p"}, "mjpeg gives no"),
        ({"codec": "mpeg4", "options": {"bf": "2"}}, "not followed by"),
        ({"options": {"x264-params": "keyint=1:ref=1"}}, ""),
        ({"form": "h264"}, "several references"),
        ({"form": "matroska", "sound": 3}, "several references"),
        ({"form": "flv"}, "several references"),
        ({"muxing": {"movflags": "frag_keyframe+empty_moov"}}, "several references"),
        ({"codec": "mpeg4", "form": "avi"}, None),
        ({"options": SIMPLE, "form": "mpegts"}, None),
        ({"options": SIMPLE | {"profile": "baseline"}}, None),
    ],
)
def test_no_codec_or_container_is_read_as_still(encode, settings, reason):
    stream = read_stream(encode(**settings), crop=96)
    assert stream.reencoded is None if reason is None else reason in stream.reencoded
    assert share_of_known_motion(stream, within=0.25) > 0.8  # a lossy codec's noise moves the best match


@pytest.mark.parametrize(
    ("rate", "count", "step", "groups"),
    [(24, 24, 1, 2), (60, 24, 1, 2), (8, 40, 3, 3), (1, 10, 2, 1), (1, 5, 1, 1)],
)
def test_a_rate_spaces_the_frames_as_far_as_the_clip_allows(encode, rate, count, step, groups):
    stream = read_stream(encode(options=SIMPLE, count=count), crop=96, rate=rate)
    assert len(stream.motion) == groups and (stream.reencoded is None) == (step == 1)
    assert np.abs(np.median(stream.motion, (3, 4)) - [-3 * step, -2 * step]).max() <= 0.25


def test_a_rate_of_zero_is_refused():
    with pytest.raises(UsageError, match="rate must be a whole number from 1"):
        read_stream(b"", rate=0)


@pytest.mark.parametrize(("count", "pixels"), [(1, "yuv444p"), (2, "yuv420p10le"), (5, "yuv420p")])
def test_the_number_of_references_is_what_the_encoder_was_told(encode, count, pixels):
    clip = encode(options={"x264-params": f"bframes=0:ref={count}"}, pixels=pixels, count=2)
    assert reading._h264_references(containers.survey(io.BytesIO(clip)).header) == count


@pytest.mark.parametrize("keyint", [7, 30, 250])
def test_skipping_packets_gives_the_frames_of_a_full_decode(encode, keyint):
    clip = encode(options={"x264-params": f"keyint={keyint}:scenecut=0"}, count=100, height=48, width=64)
    file, frames = io.BytesIO(clip), lumas(clip)
    layout = containers.survey(file)
    starts = window_starts(layout, 4, 5)
    assert [start // 25 for start in starts] == [0, 1, 2, 3]
    for start, window in zip(
        starts, containers.decode_windows(file, layout, starts, 5, vectors=False), strict=True
    ):
        assert np.array_equal([each.to_ndarray()[:48] for each in window], frames[start : start + 5])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"form": "matroska"},
        {"form": "flv"},
        {"codec": "mpeg4", "form": "avi"},
        {"muxing": {"movflags": "frag_keyframe+empty_moov"}},
    ],
)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.8])
def test_a_truncated_video_is_an_error_that_names_it(encode, tmp_path, settings, share):
    clip = encode(**settings)
    (path := tmp_path / "cut.mp4").write_bytes(clip[: int(len(clip) * share)])
    with pytest.raises(VideoError, match=r"cut\.mp4: it is truncated"):
        read_stream(path)


def test_a_clip_trimmed_without_reencoding_is_whole_and_its_hidden_frames_are_not_read(encode):
    clip, file = encode(count=40), io.BytesIO()
    with av.open(io.BytesIO(clip)) as source, av.open(file, "w", format="mp4") as trimmed:
        stream = trimmed.add_stream_from_template(source.streams.video[0])
        for packet in (each for each in source.demux() if each.size):
            packet.pts, packet.dts = (time - 10 * packet.duration for time in (packet.pts, packet.dts))
            packet.stream = stream
            trimmed.mux(packet)
    stream = read_stream(file.getvalue())
    assert stream.metadata.frames == 30 and len(stream.i_frames) == 4
    assert np.abs(stream.i_frames[0, 0] - lumas(clip)[10].astype(int)).mean() < 6


def test_other_unreadable_input_says_why(encode, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(encode())
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.mp4\n")
    for source, message in [
        (tmp_path / "none.mp4", "No such file"),
        (tmp_path, "directory"),
        (tmp_path / "list.mp4", "not a video"),
        (b"", "empty"),
        (b"<html>Not found</html>", "not a video"),
        (encode(count=3), "5 frames are needed, and it has 3"),
        (encode(height=16), "32 pixels a side"),
    ]:
        with pytest.raises(VideoError, match=message):
            read_stream(source)
    with pytest.raises(UsageError, match="multiple of 16"):
        read_stream(b"", crop=100)


def test_the_same_pictures_are_always_encoded_alike():
    clips, residuals = set(), set()
    for seed in range(5):
        read_stream(synthetic_clip("boil", seed=seed))  # leaves other values in the encoder's memory
        clips.add(clip := synthetic_clip())
        residuals.add(read_stream(clip).residuals.tobytes())
    assert len(clips) == len(residuals) == 1


def test_a_tag_that_is_not_utf8_changes_nothing(encode):
    clip = encode(options=SIMPLE)
    at = clip.index(b"Lavf")
    damaged = clip[:at] + b"\xff\xfe" + clip[at + 2 :]
    assert np.array_equal(read_stream(damaged).motion, read_stream(clip).motion)


def test_a_rate_cannot_go_with_the_clips_own_vectors(tmp_path):
    from watchgym.components.video import train_detector

    with pytest.raises(UsageError, match="could give their label away"):
        train_detector(tmp_path, rate=6, always_reencode=False)
