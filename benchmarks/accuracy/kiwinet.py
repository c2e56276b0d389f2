"""KiwiNet on real songs, as far as a processor can take it: small pictures, and a fraction of the paper's epochs."""

import numpy as np

from benchmarks.accuracy import ovenbird
from benchmarks.accuracy.vgg_weights import vgg19_from_vgg16
from benchmarks.accuracy.voices import anonymous, answers
from benchmarks.harness import WORK, Figure, once, ringless
from ringless_shared.settings import files as settings

_SIZE, _STEPS = 64, 60


def short_run() -> list[Figure]:
    study = ovenbird.study_with_backgrounds(folder := WORK / "kiwinet")
    here, voice = ["--study", study.folder], study.settings.voice.model_copy(update={"kiwinet_size": _SIZE})
    settings.save(study.settings.model_copy(update={"voice": voice}), study.folder / "ringless.toml")
    once(folder / "imported", lambda: ringless("import", "calls", ovenbird.SONGS / "train.csv", *here))
    options = "--only", "voice", "--recipe", "kiwinet", "--weights", vgg19_from_vgg16(), "--steps", _STEPS
    cost = once(folder / "retrained", lambda: ringless("retrain", *options, *here))
    truth, files = ovenbird.column("test"), anonymous(folder / "test", ovenbird.clips_of("test"))
    commonest = np.unique(truth, return_counts=True)[1].max() / len(truth)
    top1 = np.mean(answers(study, "identify", files, "--bundle", 1)["nearest"] == truth)
    return [
        Figure("top-1 on the ovenbirds' later songs, as recorded", top1, least=round(2 * commonest, 3)),
        Figure("always naming the commonest bird", commonest),
        Figure("retrain, processor minutes", cost / 60),
    ]
