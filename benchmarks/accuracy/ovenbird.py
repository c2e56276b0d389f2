"""The voice model on ovenbird songs, through the commands."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy.call_measures import mfcc, spectro_temporal
from benchmarks.accuracy.clusters import count, rand_index
from benchmarks.harness import DATA, WORK, Figure, once, read_csv, ringless, study_in
from ringless_models.clustering.census import Census
from ringless_models.sound.clip import Clip
from ringless_models.sound.files import read_clip
from ringless_models.training.voice.calls import mixed
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_shared.io import durable
from ringless_shared.protocol.bundle import SoundInput
from ringless_shared.records import UNKNOWN

SONGS = DATA / "ovenbird-songs"


def _rows(part: str) -> list[dict[str, str]]:
    return read_csv(SONGS / f"{part}.csv")


def _birds(part: str) -> np.ndarray:
    return np.array([row["individual"] for row in _rows(part)])


def _backgrounds(part: str) -> list[Path]:
    return [SONGS / "background" / site for site in sorted({row["site"] for row in _rows(part)})]


def _anonymous(folder: Path, part: str, mix: bool = False) -> list[Path]:
    """Copies whose names say nothing. Backgrounds to mix in are from the census's sites, which no training hears."""
    random, noises = (
        np.random.default_rng(0),
        [file for site in _backgrounds("census") for file in sorted(site.iterdir())],
    )
    files = []
    for row, number in zip(_rows(part), random.permutation(len(_rows(part))), strict=True):
        clip = read_clip(SONGS / row["file"])
        if mix:
            clip = Clip(mixed(clip.samples, read_clip(noises[random.integers(len(noises))]).at(clip.rate)), clip.rate)
        files.append(folder / f"{part}{'-mixed' * mix}" / f"{number}.flac")
        durable.write(files[-1], clip.encoded())
    return files


def _answers(study: Study, command: str, files: list[Path]) -> dict[str, np.ndarray]:
    out = files[0].parent.with_name(f"{command}-{files[0].parent.name}.csv")
    ringless(command, files[0].parent, "--cropped", "--csv", out, "--study", study.folder)
    rows = {row["file"]: row for row in read_csv(out)}
    return {column: np.array([rows[str(file)][column] for file in files]) for column in rows[str(files[0])]}


def _baseline(
    name: str, measure: Callable[[Clip, SoundInput], np.ndarray], spec: SoundInput, tested: list[Path]
) -> list[Figure]:
    def features(files: list[Path]) -> np.ndarray:
        return np.stack([measure(read_clip(file), spec) for file in files])

    train, census = ([SONGS / row["file"] for row in _rows(part)] for part in ("train", "census"))
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(1)).fit(features(train), _birds("train"))
    labels = Census().fit_predict(features(census))
    return [
        Figure(f"baseline, {name}: top-1, mixed", model.score(features(tested), _birds("test"))),
        Figure(
            f"baseline, {name}: census ARI", rand_index(_birds("census"), np.where(labels < 0, "", labels.astype(str)))
        ),
    ]


def study_with_backgrounds(folder: Path) -> Study:
    study = study_in(folder)
    once(
        folder / "backgrounds",
        lambda: ringless("import", "background", *_backgrounds("train"), "--study", study.folder),
    )
    return study


def accuracy(study: Study) -> list[Figure]:
    folder = study.folder.parent
    plain, noisy, unheard = _anonymous(folder, "test"), _anonymous(folder, "test", True), _anonymous(folder, "census")
    known, mixed_in, strangers = (_answers(study, "identify", files) for files in (plain, noisy, unheard))
    clusters, truth = _answers(study, "census", unheard)["cluster"], _birds("test")
    named, threshold = known["individual"] != UNKNOWN, np.quantile(known["score"].astype(float), 0.1)
    return [
        Figure(
            "top-1, mixed at equal power with another site's background",
            (mixed_in["nearest"] == truth).mean(),
            least=0.95,
        ),
        Figure("top-1, as recorded", (known["nearest"] == truth).mean()),
        Figure("census of 10 birds never trained on: ARI", rand_index(_birds("census"), clusters), least=0.9),
        Figure("census of 10 birds never trained on: count", count(clusters), least=9, most=11),
        Figure(
            "strangers accepted, with 90% of known songs kept",
            (strangers["score"].astype(float) >= threshold).mean(),
            most=0.1,
        ),
        Figure("default threshold: known named rightly", (known["individual"] == truth).mean()),
        Figure("default threshold: known named wrongly", (named & (known["individual"] != truth)).mean()),
        Figure("default threshold: strangers named", (strangers["individual"] != UNKNOWN).mean()),
    ]


def ovenbird() -> list[Figure]:
    study = study_with_backgrounds(folder := WORK / "ovenbird")
    here = ["--study", study.folder]
    once(folder / "imported", lambda: ringless("import", "calls", SONGS / "train.csv", *here))
    cost = once(folder / "retrained", lambda: ringless("retrain", "--only", "voice", *here))
    spec = next(iter(read_provenance(choose_bundle(study, None)).voice.specs.values())).input
    noisy = _anonymous(folder, "test", True)
    return [
        *accuracy(study),
        Figure("retrain, processor minutes", cost / 60),
        *_baseline("MFCC", mfcc, spec, noisy),
        *_baseline("spectro-temporal", spectro_temporal, spec, noisy),
    ]
