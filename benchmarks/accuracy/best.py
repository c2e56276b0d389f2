"""`identify --best` on each set of pictures, beside the station's answer and the methods that need no training."""

import time
from pathlib import Path

import numpy as np

from benchmarks.accuracy import patterned
from benchmarks.accuracy.cattle import FACES
from benchmarks.accuracy.field_trial import field_trial
from benchmarks.accuracy.picture_baselines import Rows, best_baseline
from benchmarks.accuracy.pictures import calibration_error, identify, listed, retrained
from benchmarks.accuracy.root_sift import nearest_by_root_sift, seconds_a_pair
from benchmarks.harness import WORK, Figure, once, read_csv
from ringless_models.matching.spots import shared_spots
from ringless_models.vision.pictures import open_picture
from ringless_server.inference.best.recogniser import BestRecogniser
from ringless_server.registry.bundles import choose_bundle
from ringless_server.study.folder import Study


def _files(rows: Rows) -> list[Path]:
    return [Path(row["file"]) for row in rows]


def root_sift(name: str, train: Rows, test: Rows) -> float:
    """The better top-1 of upright and rotation-invariant keypoints. Choosing with the test list flatters it."""

    def top1(upright: bool) -> float:
        nearest = nearest_by_root_sift(_files(train), [row["individual"] for row in train], _files(test), upright)
        return float(np.mean(np.array(nearest) == [row["individual"] for row in test]))

    (WORK / "baselines").mkdir(parents=True, exist_ok=True)
    return once(WORK / "baselines" / f"{name}-root-sift", lambda: max(map(top1, (True, False))))


def answers(study: Study, test: Rows, strangers: Rows, least_top1: float | None = None) -> list[Figure]:
    known = identify(study, test, "test-best", "--best")
    figures = [
        Figure("top-1 per picture", known.right.mean(), least=least_top1),
        Figure("default threshold: known named rightly", (known.named & known.right).mean()),
        Figure("default threshold: known named wrongly", (known.named & ~known.right).mean(), most=0.02),
    ]
    if strangers:
        others = identify(study, strangers, "stranger-best", "--best")
        figures.append(Figure("default threshold: strangers named", others.named.mean(), most=0.08))
        figures.append(calibration_error(known, others))
    return figures


def _beside_rivals(
    name: str, study: Study, lists: list[Rows], sizes: list[int], least_top1: float | None = None
) -> list[Figure]:
    train, test, strangers = lists
    figures = answers(study, test, strangers, least_top1)
    method, by_backbone = best_baseline(name, train, test, sizes)
    rivals = {
        "the station's answer": identify(study, test, "test").right.mean(),
        f"no training: {method}": by_backbone,
        "no training: RootSIFT": root_sift(name, train, test),
    }
    lead = Figure("top-1 above the best of those", figures[0].value - max(rivals.values()), least=-0.01)
    return [*figures, *(Figure(rival, top1) for rival, top1 in rivals.items()), lead]


def _lists(name: str) -> list[Rows]:
    return [listed(name, part) for part in ("train", "test", "stranger")]


def _imported(name: str, lists: list[Rows], sizes: list[int], least_top1: float | None = None) -> list[Figure]:
    return _beside_rivals(name, retrained(WORK / name, lists[0])[0], lists, sizes, least_top1)


def cost(study: Study, test: Rows) -> list[Figure]:
    """In processor time, with the references cached."""
    recogniser, files = BestRecogniser(study, choose_bundle(study, None)), _files(test[:20])
    index, start = recogniser.references.matcher.index, time.process_time()
    for file in files:
        recogniser.identify(open_picture(file), cropped=True)
    picture, start = (time.process_time() - start) / len(files), time.process_time()
    for reference in range(1, 201):
        shared_spots(index.spots_of(0), index.spots_of(reference))
    own, plain = (time.process_time() - start) * 1000 / 200, 1000 * seconds_a_pair(files)
    return [
        Figure(f"one picture against {len(index)} references, in processor seconds", picture),
        Figure("times cheaper than OpenCV's SIFT matching with 1,000 pictures", plain / picture, least=10),
        Figure("times cheaper than our own spot matching with 1,000 pictures", own / picture),
    ]


def nyala_flanks() -> list[Figure]:
    return _imported("nyala-flanks", _lists("nyala-flanks"), [252, 336], 0.45)


def feeder_species() -> list[Figure]:
    return _imported("feeder-species", _lists("feeder-species"), [196], 0.95)


def cattle() -> list[Figure]:
    """Its 985 references also make it the place to measure the cost."""
    later, lists = [FACES / "test.csv", FACES / "stranger.csv"], _lists(FACES.name)
    study, *_ = field_trial(WORK / "cattle", FACES / "train.csv", later, cropped=True)
    return [*_beside_rivals(FACES.name, study, lists, [168], 0.94), *cost(study, lists[1])]


def simulated_lists() -> list[Rows]:
    """Eight pictures each of 20 animals, later pictures of them, and strangers."""
    folder = WORK / "patterned"
    parts = {"known": (range(20), range(8)), "later": (range(20), range(20, 26)), "new": (range(20, 30), range(20, 26))}
    lists = (read_csv(patterned.draw_list(folder, name, *which, bend=22)) for name, which in parts.items())
    return [[row | {"file": str(folder / row["file"])} for row in rows] for rows in lists]


def simulated_patterns() -> list[Figure]:
    return _imported("patterned", simulated_lists(), [224])
