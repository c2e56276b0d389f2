"""Training and calibrating one candidate, by sight or by voice and by any recipe.

A network first has a calibration run, without a third of the birds and without one station. Those birds then play
strangers to set the threshold, the station shows what a new viewpoint costs, and the network points out doubtful
labels. The network that ships trains on every bird. Neither ever trains on the validation days.

A candidate that trains no network embeds everything once, and is then cross-validated.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ringless_models.metrics.answers import Answers
from ringless_models.metrics.calibration import (
    Calibration,
    as_strangers,
    calibrate,
    carried_over,
    choose_strangers,
    seldom_exceeded,
    strangers_for_network,
)
from ringless_models.metrics.comparison import Measured
from ringless_models.metrics.cross_validation import each_a_stranger, on_other_days
from ringless_models.metrics.identity_figures import Compared, StationTrial
from ringless_models.metrics.label_noise import suspects
from ringless_models.splits import Origins, Split
from ringless_models.training.candidate import Candidate, Learnt
from ringless_shared.records import NOT_OURS

WEIGHTS = "weights.pt"

_GIVEN_UP_WITH_NO_STRANGERS = 0.25
"""The share of known birds' weakest scores that is then called unknown."""


@dataclass(frozen=True)
class Start:
    """The last model, for a warm start, with which rows it `trained` on and `doubted`."""

    recipe: str
    weights: Path
    calibration: Calibration
    station_left_out: StationTrial | None
    compared: list[Compared]
    trained: np.ndarray
    doubted: np.ndarray


@dataclass(frozen=True)
class CalibrationRun:
    """`training` is what it learnt from. `same_bird` is None where under two birds played strangers."""

    training: np.ndarray
    known: Answers
    strangers: Answers
    same_bird: float | None
    doubted: np.ndarray
    station_left_out: StationTrial | None

    @property
    def measured(self) -> Measured:
        return Measured(self.known, (self.strangers if len(self.strangers) else as_strangers(self.known)).scores)


def fit_fixed(candidate: Candidate, split: Split, aim: float) -> Learnt:
    """For a candidate that trains no network."""
    origins, used = candidate.origins, split.used
    network = candidate.train(candidate.job, split.training, split.validation, calibrating=False)
    embedded = candidate.embed(network.int8, used, f"Measuring recipe {candidate.name}")
    set_aside = _suspects(embedded.plain, candidate, used)
    trusted, fit = used & ~set_aside, partial(candidate.gallery, network, embedded)
    candidate.tune(embedded, trusted)
    reported = on_other_days(fit, embedded, origins, used, trusted)
    strangers, growth = each_a_stranger(fit, embedded, origins, trusted)
    calibration = calibrate(reported, strangers, aim, growth, candidate.given_up)
    training = split.training & trusted
    gallery = replace(fit(training), threshold=calibration.threshold)
    validated = Measured(Answers.of(gallery, embedded, origins, split.validation), strangers.scores)
    return Learnt(network, split, embedded, gallery, calibration, validated, reported, training, trusted, set_aside)


def calibration_run(candidate: Candidate, split: Split, aim: float) -> CalibrationRun | None:
    """None where it would have nothing to be tested on."""
    origins, individuals = candidate.origins, candidate.origins.individuals
    played = choose_strangers(individuals, split.training, candidate.job.seed)
    away = _station_to_leave_out(origins, split, ~played)
    training = split.training & ~played & ~away
    known = split.validation & np.isin(individuals, individuals[training])
    if not (known & ~away).any():
        return None
    job = replace(candidate.job, folder=candidate.job.folder / "calibration")
    network = candidate.train(job, training, known & ~away, calibrating=True)
    embedded = candidate.embed(network.int8, training | known | played, "Calibrating")
    doubted = _suspects(embedded.plain, candidate, training)
    gallery = candidate.gallery(network, embedded, training & ~doubted)
    answers, strangers = (Answers.of(gallery, embedded, origins, which) for which in (known, played))
    same_bird = trial = None
    if len(set(individuals[played].tolist())) > 1:
        # Each stranger against the others enrolled shows how readily an enrolled bird attracts strangers.
        enrolled = gallery.of(embedded.plain[played], individuals[played], origins.days[played])
        among = Answers.of(enrolled, embedded, origins, played)
        same_bird = seldom_exceeded(among.rivals, among.individuals, aim)
    if (known & away).any():
        there, elsewhere = (answers[side[answers.rows]].as_recorded.top1 for side in (away, ~away))
        trial = StationTrial(station=origins.stations[away][0], there=there, elsewhere=elsewhere)
    return CalibrationRun(training & ~doubted, answers, strangers, same_bird, doubted, trial)


def train_network(candidate: Candidate, split: Split, aim: float, before: CalibrationRun | Start | None) -> Learnt:
    """To the end, after a calibration run or as a warm start."""
    origins, job = candidate.origins, candidate.job
    doubted = before.doubted & split.training if before else np.zeros_like(split.training)
    if isinstance(before, Start):
        job = replace(job, folder=job.folder / "warm-start", start=before.weights)
    training = split.training & ~doubted
    network = candidate.train(job, training, split.validation, calibrating=False)
    embedded = candidate.embed(network.int8, split.training | split.held_out, "Testing the int8 file")
    gallery = candidate.gallery(network, embedded, training)
    known = Answers.of(gallery, embedded, origins, split.validation)
    run = before if isinstance(before, CalibrationRun) else None
    calibration, strangers = _calibrate_network(known, run, aim, len(gallery.names), candidate.given_up)
    if isinstance(before, Start) and (carried := carried_over(before.calibration, known)):
        least = np.quantile(known.as_recorded.scores, candidate.given_up) if candidate.given_up else -1
        calibration = carried.model_copy(update={"threshold": max(carried.threshold, float(least))})
    suspected = _suspects(embedded.plain, candidate, np.ones_like(training))
    return Learnt(
        network=network,
        split=split,
        embedded=embedded,
        gallery=replace(gallery, threshold=calibration.threshold),
        calibration=calibration,
        validated=Measured(known, strangers.scores),
        reported=known,
        training=training,
        trusted=~suspected,
        set_aside=suspected | doubted,
        station_left_out=before.station_left_out if before else None,
    )


def _calibrate_network(
    known: Answers, run: CalibrationRun | None, aim: float, birds: int, given_up: float
) -> tuple[Calibration, Answers]:
    """With the strangers that it rests on."""
    played = np.unique(run.strangers.individuals).tolist() if run else []
    strangers = strangers_for_network(known, run.known, run.strangers) if run and played else as_strangers(known)
    if not played:
        given_up = max(given_up, _GIVEN_UP_WITH_NO_STRANGERS)
    calibration = calibrate(known, strangers, aim, birds / (birds - len(played)), given_up)
    same_bird = run.same_bird if run and run.same_bird else max(calibration.threshold, 0.85)
    count = len(run.strangers.as_recorded) if run else 0
    update = {"strangers": played, "stranger_pictures": count, "same_bird": same_bird}
    return calibration.model_copy(update=update), strangers


def _suspects(embeddings: np.ndarray, candidate: Candidate, which: np.ndarray) -> np.ndarray:
    """Kind by kind, since a bird's rarer kind of call is unlike its others and yet rightly labelled."""
    doubted = np.zeros_like(which)
    for kind in np.unique(candidate.kinds[which]):
        rows = which & (candidate.kinds == kind)
        doubted[rows] = suspects(embeddings[rows], candidate.origins.individuals[rows], candidate.origins.days[rows])
    return doubted


def _station_to_leave_out(origins: Origins, split: Split, known: np.ndarray) -> np.ndarray:
    """The smallest station that saw, on validation days, birds that the others saw on training days."""
    stations, individuals = origins.stations, origins.individuals
    names, sizes = np.unique(stations, return_counts=True)
    for name, size in sorted(zip(names, sizes, strict=True), key=lambda item: item[1]):
        away = stations == name
        taught = np.setdiff1d(individuals[known & split.training & ~away], [NOT_OURS])
        testable = split.validation & np.isin(individuals, taught)
        enough = len(taught) >= max(2, len(set(individuals[known])) / 2) and (testable & ~away).any()
        if name and size <= 0.6 * len(stations) and enough and (testable & away).sum() >= 10:
            return away
    return np.zeros(len(stations), bool)
