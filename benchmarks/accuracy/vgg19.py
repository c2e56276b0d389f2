"""Recipe `vgg19` on real birds, as far as a processor can take it: small pictures, and a fraction of one epoch."""

import numpy as np

from benchmarks.accuracy.vgg_weights import vgg19_from_vgg16
from benchmarks.harness import DATA, WORK, Figure, once, read_csv, ringless, study_in
from ringless_models.training_settings import SightSettings, Vgg19Settings
from ringless_shared.settings import files as settings

_SPECIES = DATA / "feeder-species"
_STEPS = 120


def short_run() -> list[Figure]:
    study = study_in(folder := WORK / "vgg19")
    # These birds are seen from the side and stand upright, like the paper's weavers, so they are not flipped.
    here, sight = ["--study", study.folder], SightSettings(recipe="vgg19", vgg19=Vgg19Settings(size=64, flips=False))
    settings.save(study.settings.model_copy(update={"sight": sight}), study.folder / "ringless.toml")
    once(folder / "imported", lambda: ringless("import", "pictures", _SPECIES / "train.csv", "--cropped", *here))
    options = "--only", "sight", "--weights", vgg19_from_vgg16(), "--steps", _STEPS
    cost = once(folder / "retrained", lambda: ringless("retrain", *options, *here))
    truth = {str(_SPECIES / row["file"]): row["individual"] for row in read_csv(_SPECIES / "test.csv")}
    ringless("identify", *truth, "--cropped", "--bundle", 1, "--csv", folder / "test.csv", *here)
    top1 = np.mean([row["nearest"] == truth[row["file"]] for row in read_csv(folder / "test.csv")])
    commonest = np.unique(list(truth.values()), return_counts=True)[1].max() / len(truth)
    return [
        Figure("top-1 on feeder birds of other scenes, species as individuals", top1, least=round(commonest, 3)),
        Figure("retrain, processor minutes", cost / 60),
    ]
