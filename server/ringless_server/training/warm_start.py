"""Whether a retrain may continue from the last model, which takes a tenth of the time of starting afresh."""

from pathlib import Path

import numpy as np

from ringless_models.training.identity import Start
from ringless_models.training.sight.figures import SightFigures
from ringless_server.registry.provenance import TrainedIdentifier, weights_of
from ringless_server.registry.training_files import TrainingFile
from ringless_server.registry.training_setup import TrainingSetup

MOST_TIMES = 5
"""Only a calibration run meets strangers, and a network that is trained for longer comes to name more of them."""

_MOST_GROWTH, _MOST_CORRECTED = 1.5, 0.02
_SAME = {"settings", "seed", "steps", "weights"}


def start_from(
    before: TrainedIdentifier,
    folder: Path,
    setup: TrainingSetup,
    earlier: list[TrainingFile] | None,
    now: list[TrainingFile],
) -> Start | None:
    """Only for the same birds and settings, with little that is new or corrected since the last fresh start."""
    spec, figures = next(iter(before.by_kind.values()))
    weights = weights_of(folder, spec)
    if not (before.setup and earlier and (weights.exists() or figures.cross_validated)) or setup.steps is not None:
        return None
    labels = {file.file: file.individual for file in earlier}
    corrected = sum(labels.get(file.file, file.individual) != file.individual for file in now)
    if (
        before.setup.model_dump(include=_SAME) != setup.model_dump(include=_SAME)
        or {file.individual for file in now} != set(figures.trained_on)
        or len(now) > _MOST_GROWTH * before.fresh_from
        or corrected > _MOST_CORRECTED * len(now)
        or before.warm_starts >= MOST_TIMES
    ):
        return None
    trained, doubted = {file.file for file in earlier if file.use == "training"}, set(figures.set_aside)
    masks = (np.array([file.file in files for file in now]) for files in (trained, doubted))
    station_trial = figures.station_left_out if isinstance(figures, SightFigures) else None
    return Start(spec.recipe, weights, figures.calibration, station_trial, figures.compared, *masks)


def ancestors_files(earlier: list[TrainingFile], now: list[TrainingFile]) -> list[TrainingFile]:
    """What the earlier networks trained on and this one's data lacks. The gate must still not test on those."""
    files = {file.file for file in now}
    return [file for file in earlier if file.use == "training" and file.file not in files]
