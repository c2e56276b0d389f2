"""The sight model on any set of cropped pictures: beside its baseline and its own report, and against strangers."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.accuracy.picture_baselines import Rows, best_baseline
from benchmarks.harness import DATA, WORK, Figure, once, read_csv, ringless, study_in
from ringless_models.gallery import Gallery
from ringless_models.metrics.answers import Answers, Embedded
from ringless_models.metrics.rate import Rate
from ringless_models.splits import NO_DAY, Origins, Split
from ringless_models.training.candidate import Network
from ringless_models.training.identity import fit_fixed
from ringless_models.training.loop import Job
from ringless_models.training.selection import whole_gallery
from ringless_models.training.sight.candidate import SightCandidate
from ringless_models.training.sight.figures import Crops
from ringless_models.training_settings import SIGHT_RECIPES
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.sight import cut_out
from ringless_server.progress import progress
from ringless_server.registry.bundles import choose_bundle
from ringless_server.registry.provenance import read_provenance
from ringless_server.study.folder import Study
from ringless_shared.io.tables import write_table
from ringless_shared.records import UNKNOWN

_DRAWS = 3


@dataclass(frozen=True)
class Identified:
    """What `identify` said, with an entry for each picture."""

    nearest: np.ndarray
    right: np.ndarray
    named: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray


def listed(data: str, part: str) -> Rows:
    """With whole paths. A set may have no list of strangers."""
    listing = DATA / data / f"{part}.csv"
    rows = read_csv(listing) if listing.exists() or part != "stranger" else []
    return [row | {"file": str(DATA / data / row["file"])} for row in rows]


def identify(study: Study, rows: Rows, name: str, *options: str) -> Identified:
    """The answers are kept for each bundle."""
    out = study.folder.parent / f"{name}-{choose_bundle(study, None).name}.csv"
    if not out.exists():
        ringless(
            "identify", *(row["file"] for row in rows), "--cropped", *options, "--csv", out, "--study", study.folder
        )
    by_file = {answer["file"]: answer for answer in read_csv(out)}
    nearest, said, scores, probabilities = (
        np.array([by_file[row["file"]][column] for row in rows])
        for column in ("nearest", "individual", "score", "probability")
    )
    right = nearest == [row["individual"] for row in rows]
    return Identified(nearest, right, said != UNKNOWN, scores.astype(float), probabilities.astype(float))


def retrained(folder: Path, rows: Rows) -> tuple[Study, float]:
    """With the processor seconds that it took."""
    study = study_in(folder)

    def retrain() -> float:
        columns = [column for column in ("file", "individual", "day") if column in rows[0]]
        write_table(folder / "train.csv", columns, ([row[column] for column in columns] for row in rows))
        ringless("import", "pictures", folder / "train.csv", "--cropped", "--study", study.folder)
        return ringless("retrain", "--study", study.folder)

    return study, once(folder / "retrained", retrain)


def beside_baseline(data: str, top1: float, sizes: list[int]) -> list[Figure]:
    method, baseline = best_baseline(data, listed(data, "train"), listed(data, "test"), sizes)
    return [Figure(f"no training: {method}", baseline), Figure("top-1 above that", top1 - baseline, least=-0.01)]


def calibration_error(known: Identified, strangers: Identified) -> Figure:
    # The probability takes one visitor in five to be a stranger.
    said = np.concatenate([known.probabilities, strangers.probabilities])
    right = np.concatenate([known.right, strangers.right])
    weights = np.repeat([0.8 / len(known.right), 0.2 / len(strangers.right)], [len(known.right), len(strangers.right)])
    error = np.abs(np.bincount((said * 10).astype(int), weights * (said - right))).sum()
    return Figure("the probability's calibration error, over ten bins", error)


def beside_report(study: Study, known: Identified, strangers: Identified | None) -> list[Figure]:
    """Whether what the retrain said held for the later pictures."""
    sight = read_provenance(choose_bundle(study, None)).sight
    accuracy = sight.figures.accuracy

    def covered(what: str, rate: Rate, later: np.ndarray) -> Figure:
        low, high = rate.interval
        name = f"the report's {what}, {rate.share:.3f} ({low:.3f} to {high:.3f}), covers the test"
        # A test can only give whole pictures, so no mistakes at all is within an interval that starts just above 0.
        half = 0.5 / len(later)
        return Figure(name, float(low - half <= later.mean() <= high + half), least=1)

    figures = [
        covered("top-1", accuracy.top1, known.right),
        covered("named rightly", accuracy.named_rightly, known.named & known.right),
        covered("named wrongly", accuracy.named_wrongly, known.named & ~known.right),
        Figure(f"labels set aside by recipe {sight.spec.recipe}", len(sight.figures.set_aside), most=0),
    ]
    if strangers:
        figures.append(calibration_error(known, strangers))
    return figures


class _Embedded(SightCandidate):
    """A recipe that trains no network embeds a picture the same whoever is in the study, so the draws share that."""

    embeddings: np.ndarray

    def narrowed(self, split: Split) -> Split:
        return split

    def train(self, *_: object, **__: object) -> Network:
        return Network(None, Path(), Path())

    def embed(self, *_: object) -> Embedded:
        return Embedded(self.embeddings)


def _origins(rows: Rows) -> Origins:
    days = [np.datetime64(row["day"]).item().toordinal() if "day" in row else NO_DAY for row in rows]
    return Origins(
        np.array([row["individual"] for row in rows]),
        np.array(days),
        np.full(len(rows), ""),
        np.full(len(rows), np.nan),
    )


def _refitted(study: Study, embeddings: np.ndarray, rows: Rows) -> Gallery:
    """The gallery that the study's recipe would ship for these pictures."""
    recipe, settings = read_provenance(choose_bundle(study, None)).sight.spec.recipe, study.settings.sight
    crops = Crops([row["file"] for row in rows], _origins(rows), None, None)
    candidate = _Embedded(Job(study.work, progress), recipe, settings, crops)
    candidate.embeddings = embeddings
    return whole_gallery(candidate, fit_fixed(candidate, Split.by_day(crops.origins), settings.strangers_accepted))


def draws(data: str, study: Study) -> list[Figure]:
    """A quarter of the animals are left out of training. All their pictures then play strangers."""
    train, test, recogniser = listed(data, "train"), listed(data, "test"), Recogniser(choose_bundle(study, None))
    rows, sight, figures = train + test, recogniser.sight, []
    origins, is_test = _origins(rows), np.arange(len(rows)) >= len(train)
    names = np.random.default_rng(0).permutation(np.unique(origins.individuals))

    @cache
    def embeddings() -> np.ndarray:
        file = study.folder.parent / f"embeddings-{recogniser.name}.npy"
        if not file.exists():
            crops = (cut_out(open_picture(Path(row["file"])), None, sight.spec.input, False) for row in rows)
            np.save(file, sight.embed_all(crops))
        return np.load(file)

    for draw in range(_DRAWS):
        strangers = np.isin(origins.individuals, names[draw::4][: max(1, len(names) // 4)])
        learnt = [row for row, left_out in zip(train, strangers, strict=False) if not left_out]
        if SIGHT_RECIPES[sight.spec.recipe].learns:
            said = identify(retrained(WORK / f"{data}-draw-{draw}", learnt)[0], rows, "all")
            right, named = said.right, said.named
        else:
            gallery = _refitted(study, embeddings()[~is_test & ~strangers], learnt)
            answers = Answers.of(gallery, Embedded(embeddings()), origins, np.ones(len(rows), bool))
            right, named = answers.right, answers.scores >= gallery.threshold
        known = is_test & ~strangers
        figures += [
            Figure(f"draw {draw + 1}: known named rightly", (named & right)[known].mean()),
            Figure(f"draw {draw + 1}: known named wrongly", (named & ~right)[known].mean(), most=0.02),
            Figure(f"draw {draw + 1}: strangers named", named[strangers].mean(), most=0.08),
        ]
    return figures


def _imported(data: str, sizes: list[int], least_top1: float | None, least_named: float | None) -> list[Figure]:
    study, cost = retrained(WORK / data, listed(data, "train"))
    known = identify(study, listed(data, "test"), "test")
    strangers = identify(study, rows, "stranger") if (rows := listed(data, "stranger")) else None
    return [
        Figure("top-1 per picture", known.right.mean(), least=least_top1),
        *beside_baseline(data, known.right.mean(), sizes),
        Figure("default threshold: known named rightly", (known.named & known.right).mean(), least=least_named),
        Figure("default threshold: known named wrongly", (known.named & ~known.right).mean(), most=0.02),
        *([Figure("default threshold: strangers named", strangers.named.mean(), most=0.08)] if strangers else []),
        *draws(data, study),
        *beside_report(study, known, strangers),
        Figure("retrain, in processor minutes", cost / 60),
    ]


def feeder_species() -> list[Figure]:
    return _imported("feeder-species", [196], 0.95, 0.8)


def nyala_flanks() -> list[Figure]:
    return _imported("nyala-flanks", [252, 336], None, None)
