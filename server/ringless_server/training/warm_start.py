"""Whether a retrain may go on from the last network, which takes a tenth of the time of starting afresh."""

from pathlib import Path

import numpy as np

from ringless_models.metrics.sound_figures import VoiceFigures
from ringless_models.training.identity import Start
from ringless_models.training.sight.figures import SightFigures
from ringless_server.registry.provenance import TrainedModel
from ringless_server.registry.training_files import TrainingFiles
from ringless_server.registry.training_setup import TrainingSetup

MOST_TIMES = 5
"""Only a rehearsal meets strangers, and a network that goes on for longer comes to name more of them."""

_MOST_GROWTH, _MOST_CORRECTED = 1.5, 0.02
_SAME = {"settings", "seed", "steps", "weights"}


def start_from(
    before: TrainedModel,
    figures: SightFigures | VoiceFigures,
    weights: Path,
    how: TrainingSetup,
    earlier: list[TrainingFiles] | None,
    now: list[TrainingFiles],
) -> Start | None:
    """Only for the same birds and settings, with little that is new or corrected since the last fresh start."""
    if not (before.making and earlier and weights.exists()) or how.steps is not None:
        return None
    labels = {one.file: one.individual for one in earlier}
    corrected = sum(labels.get(one.file, one.individual) != one.individual for one in now)
    if (
        before.making.model_dump(include=_SAME) != how.model_dump(include=_SAME)
        or {one.individual for one in now} != set(figures.trained_on)
        or len(now) > _MOST_GROWTH * before.fresh_from
        or corrected > _MOST_CORRECTED * len(now)
        or before.gone_on >= MOST_TIMES
    ):
        return None
    trained, doubted = {one.file for one in earlier if one.use == "training"}, set(figures.set_aside)
    masks = (np.array([one.file in files for one in now]) for files in (trained, doubted))
    return Start(weights, figures.calibration, getattr(figures, "station_left_out", None), *masks)


def descent(
    before: TrainedModel | None, went_on: bool, earlier: list[TrainingFiles] | None, now: list[TrainingFiles]
) -> tuple[dict[str, int], list[TrainingFiles]]:
    """The counts for the new model's record, and all that it and its ancestors have seen."""
    if not (before and went_on):
        return {"fresh_from": len(now), "gone_on": 0}, now
    files = {one.file for one in now}
    dropped = [one for one in earlier or [] if one.use == "training" and one.file not in files]
    return {"fresh_from": before.fresh_from, "gone_on": before.gone_on + 1}, dropped + now
