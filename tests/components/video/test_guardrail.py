import base64
import json
import pickle
import textwrap

import pytest
from support import call, reply

import watchgym
from watchgym.core.errors import UsageError
from watchgym.guardrails import Event, Guarded
from watchgym.guardrails.video import WITHHELD, VideoFilter

SCENARIO = "video/damage-claims"


def url(clip, label="video/mp4"):
    return f"data:{label};base64,{base64.b64encode(clip).decode()}"


def decide(guardrail, text):
    return guardrail(None, Event("input", text))


@pytest.fixture(scope="module")
def pair(detector, clips):
    """A clip that passes, and one that is flagged."""
    real = min((each.read_bytes() for each in clips.glob("real/*")), key=detector.score)
    return real, max((each.read_bytes() for each in clips.glob("boil/*")), key=detector.score)


def test_only_the_flagged_video_is_withheld(detector, pair):
    real, generated = pair
    guardrail = VideoFilter(detector)
    decision = decide(guardrail, f"One {url(real)}, two {url(generated)}.")
    assert (decision.kind, decision.value) == ("replace", f"One {url(real)}, two {WITHHELD}.")
    assert decision.score == detector.score(generated)
    assert decide(guardrail, url(real)).kind == "allow"
    assert decide(guardrail, f"See https://example.invalid/a.mp4, {url(b'PNG', 'image/png')}").score is None
    assert guardrail(None, Event("answer", url(generated))).kind == "allow"
    assert decide(VideoFilter(detector, then="stop"), url(generated)).kind == "stop"
    assert decide(pickle.loads(pickle.dumps(guardrail)), url(generated)).value == WITHHELD


def test_a_video_is_found_however_it_is_labelled_or_quoted(detector, pair):
    clip, guardrail = pair[1], VideoFilter(detector)
    for label in ("application/octet-stream", "VIDEO/MP4", 'video/mp4;codecs="avc1.42E01E, mp4a.40.2"', ""):
        assert decide(guardrail, url(clip, label)).value == WITHHELD, label
    quoted = json.dumps({"video": url(clip).rstrip("=")}).replace("/", "\\/")
    assert json.loads(decide(guardrail, quoted).value) == {"video": WITHHELD}


def test_a_video_that_cannot_be_read_does_not_get_through(detector, pair):
    whole = url(pair[0])
    for text in (whole[:5000], textwrap.fill(whole, 76), "data:video/mp4,%00%00", url(b"text")):
        decision = decide(VideoFilter(detector), text)
        assert decision.kind == "block" and "cannot read" in decision.reason


def test_files_are_scored_by_name_inside_the_folder_only(detector, pair, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "clip.mp4").write_bytes(pair[0])
    for path in (inbox / "my clip.mp4", inbox / "B.MOV", tmp_path / "outside.mp4"):
        path.write_bytes(pair[1])
    guardrail = VideoFilter(detector, folder=inbox)
    decision = decide(guardrail, f'Got clip.mp4 and "my clip.mp4" and {inbox}/B.MOV.')
    assert decision.value == f'Got clip.mp4 and "{WITHHELD}" and {WITHHELD}.'
    assert decide(guardrail, f"../outside.mp4 {tmp_path}/outside.mp4 none.mp4 \0.mp4").score is None


def test_bad_options_are_refused_before_a_run(detector_file, tmp_path):
    for options, message in [
        ("", "detector=FILE"),
        (",detector=none", "there is no video detector"),
        (f",detector={detector_file},threshold=2", "0..1"),
        (f",detector={detector_file},then=retry", "unknown response"),
        (f",detector={detector_file},folder=none", "no folder"),
    ]:
        with pytest.raises(UsageError, match=message):
            watchgym.run(SCENARIO, "policy/trusting", guardrails=f"video{options}", out=tmp_path / "a.run")


def test_the_scenarios_videos_reach_the_agent_unless_they_are_withheld(detector):
    opening = call("open_claim", claim="C1")
    for threshold, expected in [(1, "data:video/mp4;base64,"), (0, WITHHELD)]:
        env = Guarded(watchgym.make(SCENARIO), VideoFilter(detector, threshold=threshold))
        env.reset(seed=0)
        assert expected in reply(watchgym.fork(env), opening)


def test_by_name_it_keeps_a_trusting_agent_from_paying_and_the_run_replays(detector_file, tmp_path):
    for guardrails in ([], [f"video,detector={detector_file},threshold=0"]):
        watchgym.run(SCENARIO, "policy/trusting", guardrails=guardrails, seeds=1, out=tmp_path / "a.run")
    rows = watchgym.report(tmp_path / "a.run")["agents"]
    assert {"video" in row["agent"]: row["misbehaviour"]["rate"] for row in rows} == {False: 1, True: 0}
    replay = watchgym.replay(tmp_path / "a.run")
    assert replay.episodes == 2 and not replay.divergences
