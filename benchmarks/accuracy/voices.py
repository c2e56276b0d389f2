"""What the checks of the voice model share: the commands' answers, and the rivals that train no network."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy.call_measures import mfcc_means, mfcc_statistics, spectro_temporal
from benchmarks.harness import read_csv, ringless
from ringless_models.sound.clip import Clip
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.folder import Study
from ringless_shared.io import durable
from ringless_shared.protocol import bundle
from ringless_shared.protocol.bundle import SoundInput, VoiceSpec

RIVALS: dict[str, Callable[[Clip, SoundInput], np.ndarray]] = {
    "MFCC means and deviations": mfcc_statistics,
    "MFCC means": mfcc_means,
    "spectro-temporal": spectro_temporal,
}


def anonymous(folder: Path, clips: Sequence[Clip]) -> list[Path]:
    """Copies whose names say nothing."""
    files = [folder / f"{number}.flac" for number in np.random.default_rng(0).permutation(len(clips))]
    for file, clip in zip(files, clips, strict=True):
        durable.write(file, clip.encoded())
    return files


def answers(study: Study, command: str, files: list[Path], *options: object) -> dict[str, np.ndarray]:
    """The columns that `identify` or `census` writes for a folder of calls, in the order of the `files`."""
    out = study.folder.with_name(f"{command}-{files[0].parent.name}.csv")
    ringless(command, files[0].parent, "--cropped", "--csv", out, "--study", study.folder, *options)
    rows = {row["file"]: row for row in read_csv(out)}
    return {column: np.array([rows[str(file)][column] for file in files]) for column in rows[str(files[0])]}


def voice_spec(study: Study) -> VoiceSpec:
    return next(iter(bundle.verify(choose_bundle(study, None), None).voices.values()))


def measured(rival: str, clips: Iterable[Clip], spec: SoundInput) -> np.ndarray:
    return np.stack([RIVALS[rival](clip, spec) for clip in clips])


def best_classifier(features: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> GridSearchCV:
    """LDA with one of several shrinkages, or the nearest neighbour: whichever does best on held-out `groups`."""
    models = [LinearDiscriminantAnalysis("lsqr", shrinkage) for shrinkage in (0.01, 0.03, 0.1, 0.3)]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", KNeighborsClassifier(1))])
    search = GridSearchCV(pipeline, {"model": [*models, KNeighborsClassifier(1)]}, cv=GroupKFold(5))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A fold may leave a class one call.
        return search.fit(features, classes, groups=groups)
