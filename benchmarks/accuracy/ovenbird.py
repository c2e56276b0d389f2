"""The voice model on ovenbird songs, through the commands."""

from pathlib import Path

import numpy as np

from benchmarks.accuracy.clusters import count, rand_index
from benchmarks.accuracy.voices import RIVALS, anonymous, answers, best_classifier, measured, voice_spec
from benchmarks.harness import DATA, WORK, Figure, once, read_csv, ringless, study_in
from ringless_models.clustering.census import Census
from ringless_models.sound.clip import Clip
from ringless_models.sound.files import read_clip
from ringless_models.training.voice.calls import mixed
from ringless_server.study.folder import Study
from ringless_shared.protocol.bundle import SoundInput
from ringless_shared.records import UNKNOWN

SONGS = DATA / "ovenbird-songs"
_MIXTURES = 2


def column(part: str, name: str = "individual") -> np.ndarray:
    return np.array([row[name] for row in read_csv(SONGS / f"{part}.csv")])


def clips_of(part: str) -> list[Clip]:
    return [read_clip(SONGS / file) for file in column(part, "file")]


def _backgrounds(part: str) -> list[Path]:
    return [SONGS / "background" / site for site in np.unique(column(part, "site"))]


def under_backgrounds(clips: list[Clip], part: str = "census") -> list[Clip]:
    """Each at equal power with a background from that list's sites. No training hears the census's."""
    random = np.random.default_rng(0)
    random.permutation(len(clips))  # The backgrounds are drawn after the names that `anonymous` gives.
    noises = [read_clip(file) for site in _backgrounds(part) for file in sorted(site.iterdir())]
    return [Clip(mixed(clip.samples, noises[random.integers(len(noises))].at(clip.rate)), clip.rate) for clip in clips]


def study_with_backgrounds(folder: Path) -> Study:
    study = study_in(folder)
    once(
        folder / "backgrounds",
        lambda: ringless("import", "background", *_backgrounds("train"), "--study", study.folder),
    )
    return study


def trained_study() -> tuple[Study, float]:
    """With the processor seconds that the retrain took."""
    study = study_with_backgrounds(folder := WORK / "ovenbird")
    here = ["--study", study.folder]
    once(folder / "imported", lambda: ringless("import", "calls", SONGS / "train.csv", *here))
    return study, once(folder / "retrained", lambda: ringless("retrain", "--only", "voice", *here))


def _baselines(spec: SoundInput) -> tuple[list[Figure], float]:
    """Like our model, each learns from the songs both as recorded and mixed with the training sites' backgrounds."""
    train, tested, unheard = clips_of("train"), under_backgrounds(clips_of("test")), clips_of("census")
    train += under_backgrounds(train * _MIXTURES, "train")
    birds, songs = (np.tile(column("train", name), 1 + _MIXTURES) for name in ("individual", "song"))
    figures, best = [], 0.0
    for rival in RIVALS:
        top1 = best_classifier(measured(rival, train, spec), birds, songs).score(
            measured(rival, tested, spec), column("test")
        )
        labels, best = Census().fit_predict(measured(rival, unheard, spec)), max(best, top1)
        agreement = rand_index(column("census"), np.where(labels < 0, "", labels.astype(str)))
        figures += [
            Figure(f"baseline, {rival}: top-1, mixed", top1),
            Figure(f"baseline, {rival}: census ARI", agreement),
        ]
    return figures, best


def accuracy(study: Study, least_top1: float = 0.95) -> list[Figure]:
    folder, truth, tested = study.folder.parent, column("test"), clips_of("test")
    plain, unheard = anonymous(folder / "test", tested), anonymous(folder / "census", clips_of("census"))
    noisy = anonymous(folder / "test-mixed", under_backgrounds(tested))
    known, mixed_in, strangers = (answers(study, "identify", files) for files in (plain, noisy, unheard))
    clusters = answers(study, "census", unheard)["cluster"]
    named, threshold = known["individual"] != UNKNOWN, np.quantile(known["score"].astype(float), 0.1)
    return [
        Figure(
            f"top-1 by recipe {voice_spec(study).recipe}, mixed at equal power with another site's noise",
            (mixed_in["nearest"] == truth).mean(),
            least=least_top1,
        ),
        Figure("top-1, as recorded", (known["nearest"] == truth).mean()),
        Figure("census of 10 birds never trained on: ARI", rand_index(column("census"), clusters), least=0.9),
        Figure("census of 10 birds never trained on: count", count(clusters), least=9, most=11),
        Figure(
            "strangers accepted, with 90% of known songs kept",
            (strangers["score"].astype(float) >= threshold).mean(),
            most=0.1,
        ),
        Figure("default threshold: known named rightly", (known["individual"] == truth).mean()),
        Figure("default threshold: known named wrongly", (named & (known["individual"] != truth)).mean(), most=0.02),
        Figure("default threshold: strangers named", (strangers["individual"] != UNKNOWN).mean(), most=0.08),
    ]


def census_with_times() -> list[Figure]:
    """The list says which clips are one song on several recorders, as the times of a study's recordings would."""
    study, out = trained_study()[0], WORK / "ovenbird" / "census-with-times.csv"
    ringless("census", SONGS / "census.csv", "--cropped", "--csv", out, "--study", study.folder)
    clusters = np.array([row["cluster"] for row in read_csv(out)])
    return [
        Figure("that census, given the songs' times: ARI", rand_index(column("census"), clusters)),
        Figure("that census, given the songs' times: count", count(clusters)),
    ]


def ovenbird() -> list[Figure]:
    study, cost = trained_study()
    baselines, best = _baselines(voice_spec(study).input)
    return [
        *accuracy(study, round(max(0.95, best - 0.01), 3)),
        *census_with_times(),
        Figure("retrain, processor minutes", cost / 60),
        *baselines,
    ]
