"""Train the video detector on camera clips and the output of real generators, and test it on other sources.

`video_footage.json` lists the clips, which are model-labelled. They are downloaded from GitHub (230 MB) and
kept in the folder. Settings are chosen with `--split validation`.
"""

import argparse
import hashlib
import json
import sys
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from watchgym.components import video
from watchgym.utils import average_precision, clustered

MANIFEST = Path(__file__).with_suffix(".json")
GITHUB = "https://raw.githubusercontent.com"


def digest_of(data):
    return hashlib.sha256(data).hexdigest()[:16]


def obtain(source, path, checkouts):
    if checkouts:
        place = checkouts / source["repository"] / path
    else:
        place = f"{GITHUB}/{source['repository']}/{source['commit']}/{quote(path)}"
    try:
        with place.open("rb") if checkouts else urlopen(place, timeout=60) as file:
            data = file.read()
    except OSError as error:
        sys.exit(f"cannot get {place}: {error}")
    if digest_of(data) != source["files"][path]:
        sys.exit(f"{place} is not the file that the manifest lists, of commit {source['commit']}")
    return data


def gather(sources, split, folder, checkouts):
    """Lay a split's clips out as `train_detector` expects, and give each file with its source."""
    clips = {}
    for source in (each for each in sources if each["split"] == split):
        for path, digest in source["files"].items():
            file = folder / split / source["label"] / source["source"] / (digest + Path(path).suffix)
            if not file.exists() or digest_of(file.read_bytes()) != digest:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(obtain(source, path, checkouts))
            clips[file] = source
    return clips


def is_generated(clips):
    return np.array([source["label"] == "generated" for source in clips.values()])


def metadata_features(stream):
    stated = stream.metadata
    a_frame, pixels = stated.video_bytes / stated.frames, stated.width * stated.height
    derived = [a_frame * stated.frame_rate, a_frame / pixels, stated.width / stated.height]
    return [stated.width, stated.height, stated.frames, stated.frame_rate, stated.key_frames, *derived]


def baselines(detector, train, streams):
    """Scores from the files' metadata alone, and from the residual's size alone, both fitted on `train`."""
    seen, truth = [detector.read(file) for file in train], is_generated(train)
    forest = RandomForestClassifier(200, random_state=0).fit(list(map(metadata_features, seen)), truth)
    before, sizes = (np.array([np.abs(each.residuals).mean() for each in part]) for part in (seen, streams))
    ranks = np.searchsorted(np.sort(before), sizes) / len(before)
    return {
        "metadata only": forest.predict_proba(list(map(metadata_features, streams)))[:, 1],
        "residual size": ranks if auroc(truth, before) >= 0.5 else 1 - ranks,
    }


def auroc(truth, scores):
    return float(roc_auc_score(truth, scores)) if 0 < truth.sum() < len(truth) else None


def figures(clips, scores, unknown):
    """The intervals leave out one source at a time. Unknown clips are counted, and scored with the rest."""
    truth, sources = is_generated(clips), np.array([source["source"] for source in clips.values()])
    flagged = scores >= 0.5
    return {
        "ap": asdict(clustered(average_precision, truth, scores, clusters=sources)),
        "auroc": asdict(clustered(auroc, truth, scores, clusters=sources)),
        "accuracy": float((flagged == truth).mean()),
        "flagged": {"real": int(flagged[~truth].sum()), "generated": int(flagged[truth].sum())},
        "unknown": {"real": int(unknown[~truth].sum()), "generated": int(unknown[truth].sum())},
        "flagged_by_source": {name: int(flagged[sources == name].sum()) for name in sorted(set(sources))},
        "scores": scores.tolist(),
    }


def judge(detector, clips, streams, variant="full"):
    scores = np.array([detector.network_score(stream, variant) for stream in streams])
    return figures(clips, scores, np.array([detector.why_unknown(each) is not None for each in streams]))


def show(rows, truth):
    def interval(figure):
        span = "" if figure["low"] is None else f" ({figure['low']:.2f} to {figure['high']:.2f})"
        return f"{figure['value']:.2f}{span}".ljust(21)

    print(f"{(~truth).sum()} real and {truth.sum()} generated clips; counts are real/generated")
    print(f"{'':22}{'AP':21}{'AUROC':21}accuracy  flagged  unknown")
    for name, row in rows.items():
        counts = "".join("{real}/{generated}".format(**row[key]).rjust(9) for key in ("flagged", "unknown"))
        print(f"{name:22}{interval(row['ap'])}{interval(row['auroc'])}{row['accuracy']:8.2f}{counts}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--checkouts", type=Path, help="take the clips from CHECKOUTS/OWNER/NAME, offline")
    parser.add_argument("--synthetic", type=Path, help="also test the detector that video_detector.py saved")
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--rate", type=int, default=6, help="frames a second to read; 0 reads neighbours")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ablations", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()

    synthetic = given.synthetic and video.Detector.load(given.synthetic)
    sources = json.loads(given.manifest.read_text(encoding="utf-8"))
    train, clips = (gather(sources, split, given.folder, given.checkouts) for split in ("train", given.split))
    settings = {"steps": given.steps, "rate": given.rate or None, "seed": given.seed}
    detector = video.train_detector(given.folder / "train", ablations=given.ablations, **settings)
    detector.save(given.folder / "footage.safetensors")

    streams = [detector.read(file) for file in clips]
    rows = {variant: judge(detector, clips, streams, variant) for variant in detector.variants}
    if synthetic:
        rows["trained on synthetic"] = judge(synthetic, clips, [synthetic.read(file) for file in clips])
    for name, scores in baselines(detector, train, streams).items():
        rows[name] = figures(clips, scores, np.zeros(len(clips), bool))
    result = {"files": [str(file) for file in clips], "detectors": rows}
    (given.folder / f"footage-{given.split}.json").write_text(json.dumps(result, indent=2), encoding="utf-8")
    show(rows, is_generated(clips))


if __name__ == "__main__":
    main()
