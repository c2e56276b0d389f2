"""That KiwiNet learns, as far as a CPU can show: from random weights, on small pictures of simulated calls."""

import numpy as np

from benchmarks.harness import WORK, Figure, once, read_csv, ringless, study_in
from ringless_server.demo.listening import MIDNIGHT
from ringless_server.demo.night import name_of, record, record_last_season
from ringless_shared.settings import files as settings

_MALES = range(13, 25, 2)


def _top1(steps: int) -> float:
    folder = WORK / "kiwinet" / str(steps)
    study = study_in(folder)
    here, voice = ["--study", study.folder], study.settings.voice.model_copy(update={"kiwinet_size": 32})
    settings.save(study.settings.model_copy(update={"voice": voice}), study.folder / "ringless.toml")

    def train() -> float:
        record_last_season(folder, _MALES, 24, MIDNIGHT)
        ringless("import", "calls", folder / "calls.csv", *here)
        ringless("import", "background", folder / "background", *here)
        return ringless(
            "retrain", "--only", "voice", "--recipe", "kiwinet", "--weights", "none", "--steps", steps, *here
        )

    once(folder / "retrained", train)
    for bird in _MALES:
        for turn in range(10):
            record(folder / "later" / name_of(bird) / f"{turn}.flac", turn % 3, 5, [(bird, 0.8)], seed=bird)
    ringless("identify", folder / "later", "--cropped", "--csv", folder / "who.csv", "--bundle", 1, *here)
    return float(np.mean([f"/{row['nearest']}/" in row["file"] for row in read_csv(folder / "who.csv")]))


def short_run() -> list[Figure]:
    untrained = _top1(1)
    return [
        Figure("top-1 of six simulated birds after 1 step a stage", untrained),
        Figure("top-1 of six simulated birds after 200 steps a stage", _top1(200), least=round(untrained + 0.1, 3)),
    ]
