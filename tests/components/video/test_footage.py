"""examples/video_footage.py, and its manifest."""

import json
import runpy
import sys

import pytest
from support import ROOT

from watchgym.components import video

EXAMPLE = runpy.run_path(str(ROOT / "examples/video_footage.py"))


def test_no_repository_family_or_file_is_in_two_splits():
    splits = {}
    for source in json.loads(EXAMPLE["MANIFEST"].read_text(encoding="utf-8")):
        family = source["family"] if source["label"] == "generated" else source["source"]
        for name in (source["repository"], family, *source["files"].values()):
            assert splits.setdefault(name, source["split"]) == source["split"], name


def test_the_experiment_checks_its_files_and_runs_on_a_tiny_budget(tmp_path, monkeypatch):
    sources = []
    for split, kind in [("train", "real"), ("train", "boil"), ("test", "real"), ("test", "shake")]:
        name, data = f"{split}-{kind}", video.synthetic_clip(kind, seed=len(sources))
        file = tmp_path / "site/owner" / name / "abc/a clip.mp4"
        file.parent.mkdir(parents=True)
        file.write_bytes(data)
        label = "real" if kind == "real" else "generated"
        origin = {
            "repository": f"owner/{name}",
            "commit": "abc",
            "files": {file.name: EXAMPLE["digest_of"](data)},
        }
        sources.append({"source": name, "label": label, "split": split, **origin})
    (tmp_path / "manifest.json").write_text(json.dumps(sources))
    options = ["--manifest", str(tmp_path / "manifest.json"), "--steps", "2", "--no-ablations"]
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), *options])
    monkeypatch.setitem(EXAMPLE["main"].__globals__, "GITHUB", (tmp_path / "site").as_uri())

    file.write_bytes(b"another file")
    with pytest.raises(SystemExit, match="is not the file that the manifest lists"):
        EXAMPLE["main"]()
    file.write_bytes(data)
    EXAMPLE["main"]()
    rows = json.loads((tmp_path / "footage-test.json").read_text())["detectors"]
    assert list(rows) == ["full", "metadata only", "residual size"] and len(rows["full"]["scores"]) == 2
    clip = video.synthetic_clip("shake")
    saved = video.Detector.load(tmp_path / "footage.safetensors").read(clip)
    assert (saved.motion == video.read_stream(clip, rate=6).motion).all()  # the file keeps the rate
