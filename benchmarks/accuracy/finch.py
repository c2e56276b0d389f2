"""The voice model on zebra finches' calls of a tenth of a second, through the commands."""

import csv

import numpy as np

from benchmarks.accuracy.voices import RIVALS, anonymous, answers, best_classifier, measured, voice_spec
from benchmarks.harness import DATA, WORK, Figure, once, read_csv, ringless, study_in
from ringless_models.sound.clip import Clip
from ringless_models.sound.files import read_clip
from ringless_server.study.folder import Study
from ringless_shared.protocol.bundle import SoundInput
from ringless_shared.records import UNKNOWN

CALLS = DATA / "finch-calls"
_DRAWS, _LEFT_OUT = 3, 2


def _column(part: str, name: str) -> np.ndarray:
    return np.array([row[name] for row in read_csv(CALLS / f"{part}.csv")])


def _clips(part: str) -> list[Clip]:
    return [read_clip(CALLS / file) for file in _column(part, "file")]


def _left_out(draw: int) -> list[str]:
    """The first draw has the set's own four strangers. Each other makes strangers of two known birds, as well."""
    order = np.random.default_rng(0).permutation(np.unique(_column("test", "individual"))).tolist()
    return order[_LEFT_OUT * (draw - 1) : _LEFT_OUT * draw] if draw else []


def trained_study(draw: int = 0) -> tuple[Study, float]:
    """With the processor seconds that the retrain took."""
    folder, without = WORK / "finch-calls" / f"draw-{draw}", _left_out(draw)
    study, rows = study_in(folder), read_csv(CALLS / "train.csv")
    with (folder / "calls.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"file": CALLS / row["file"]} for row in rows if row["individual"] not in without)
    once(folder / "imported", lambda: ringless("import", "calls", folder / "calls.csv", "--study", study.folder))
    return study, once(folder / "retrained", lambda: ringless("retrain", "--only", "voice", "--study", study.folder))


def _rivals(spec: SoundInput) -> dict[str, float]:
    """Each has a class for each bird and kind of call, and is tried on our band and on all frequencies."""
    classes = np.strings.add(np.strings.add(_column("train", "individual"), " "), _column("train", "kind"))
    train, test, found = _clips("train"), _clips("test"), {}
    whole = spec.model_copy(update={"low": 0, "high": train[0].rate / 2})
    for rival in RIVALS:
        fits = {
            band: best_classifier(measured(rival, train, band), classes, _column("train", "day"))
            for band in (spec, whole)
        }
        band = max(fits, key=lambda band: fits[band].best_score_)
        birds = [name.split()[0] for name in fits[band].predict(measured(rival, test, band))]
        found[rival] = float(np.mean(birds == _column("test", "individual")))
    return found


def finch_calls() -> list[Figure]:
    folder, birds = WORK / "finch-calls", np.r_[_column("test", "individual"), _column("stranger", "individual")]
    files = anonymous(folder / "later", _clips("test") + _clips("stranger"))
    figures, rates = [], []
    for draw in range(_DRAWS):
        (study, cost), enrolled = trained_study(draw), np.setdiff1d(_column("train", "individual"), _left_out(draw))
        said, known = answers(study, "identify", files), np.isin(birds, enrolled)
        named, right = said["individual"] != UNKNOWN, said["nearest"] == birds
        rates.append(((named & ~right)[known].mean(), named[~known].mean()))
        if draw == 0:
            rivals = _rivals((spec := voice_spec(study)).input)
            least = round(max(0.83, max(rivals.values()) - 0.01), 3)
            figures += [
                Figure(f"top-1 on later days, by recipe {spec.recipe}", right[known].mean(), least=least),
                *(Figure(f"baseline, {rival}: top-1", top1) for rival, top1 in rivals.items()),
                Figure("default threshold: known named rightly", (named & right)[known].mean(), least=0.5),
                Figure("retrain, processor minutes", cost / 60),
            ]
        figures += [
            Figure(f"draw {draw + 1}: known named wrongly", rates[-1][0]),
            Figure(f"draw {draw + 1}: strangers named", rates[-1][1]),
        ]
    wrongly, strangers = np.mean(rates, axis=0)
    return [
        *figures,
        Figure("over the draws: known named wrongly", wrongly, most=0.02),
        Figure("over the draws: strangers named", strangers, most=0.08),
    ]
