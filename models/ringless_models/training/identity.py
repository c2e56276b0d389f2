"""Training a model that tells individuals apart, by sight or by voice and by any recipe.

A rehearsal trains without a third of the birds and without one station. Those birds then play strangers
to set the threshold, the station shows what a new viewpoint costs, and the network points out doubtful
labels. The model that ships trains on every bird. Neither ever trains on the validation days.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ringless_models.gallery import Gallery
from ringless_models.metrics.calibration import (
    Calibration,
    calibrate,
    carried_over,
    cautious_guess,
    choose_strangers,
    mistakability,
)
from ringless_models.metrics.label_noise import suspects
from ringless_models.metrics.rate import Rate
from ringless_models.splits import NO_DAY, Origins, still_untrained
from ringless_shared.frozen import Frozen
from ringless_shared.records import NOT_OURS

if TYPE_CHECKING:  # Reading a report needs this module, and must not load torch.
    from torch import nn

    from ringless_models.training.loop import Job


WEIGHTS = "weights.pt"


class StationTrial(Frozen):
    station: str
    there: Rate
    elsewhere: Rate


@dataclass(frozen=True)
class Start:
    """An earlier network to go on from, in place of a rehearsal, with which files it `trained` on and `doubted`."""

    weights: Path
    calibration: Calibration
    station_left_out: StationTrial | None
    trained: np.ndarray
    doubted: np.ndarray


@dataclass(frozen=True)
class Learnt:
    """`gallery` knows only what was trained on, and is the one to measure. `trusted` is what may join it after."""

    model: Path
    embeddings: np.ndarray
    gallery: Gallery
    calibration: Calibration
    station_left_out: StationTrial | None
    float_top1: Rate
    training: np.ndarray
    trusted: np.ndarray
    set_aside: np.ndarray


def nearest_names(gallery: Gallery, embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores = gallery.scores(embeddings)
    return np.array(gallery.names)[scores.argmax(1)], scores.max(1)


class IdentityTraining(ABC):
    """`exceptions` says how each bird was split that the validation days did not suit."""

    given_up = 0.0
    """The share of known birds' weakest scores that is called unknown, even if the strangers would allow them."""

    def __init__(
        self,
        job: Job,
        origins: Origins,
        training: np.ndarray,
        validation: np.ndarray,
        exceptions: dict[str, str],
        aim: float,
    ) -> None:
        self._job, self._origins, self._aim = job, origins, aim
        self._training, self._validation, self._exceptions = training, validation, exceptions
        self.held_out, self.went_on = ~training, False
        self._doubted = np.zeros(len(training), bool)

    @abstractmethod
    def _train(
        self, job: Job, training: np.ndarray, validation: np.ndarray, rehearsal: bool
    ) -> tuple[nn.Module, Path, Path]:
        """The network, and its float and int8 files."""

    @abstractmethod
    def _embed(self, model: Path, what: str) -> np.ndarray: ...

    @abstractmethod
    def _gallery(self, network: nn.Module, embeddings: np.ndarray, which: np.ndarray) -> Gallery:
        """Of some of the embeddings, which were the last to be made."""

    @property
    def folder(self) -> Path:
        """Where it leaves its files."""
        return self._job.folder

    def _learn(self, start: Start | None) -> Learnt:
        if start and (held := still_untrained(self.held_out, start.trained, self._origins.days)) is not None:
            self.held_out, self._training, self._validation = held, ~held, self._validation & held
            self._job = replace(self._job, folder=self._job.folder / "going-on", start=start.weights)
            self._doubted, self.went_on = start.doubted & self._training, True
            calibration: Calibration | None = start.calibration
            station_trial = start.station_left_out
        else:
            calibration, station_trial = self._rehearse()
        training, validation, individuals = self._training & ~self._doubted, self._validation, self._origins.individuals
        network, exact, int8 = self._train(self._job, training, validation, rehearsal=False)
        embeddings = self._embed(int8, "Testing the int8 file")
        gallery = self._gallery(network, embeddings, training)
        nearest, scores = nearest_names(gallery, embeddings[validation])
        if calibration:
            alike = mistakability(gallery, embeddings[validation], individuals[validation])
            anchored = calibration.model_copy(update={"anchor": (calibration.threshold, alike)})
            calibration = carried_over(calibration, alike) if self.went_on else anchored
        if calibration is None:
            calibration = cautious_guess(scores, nearest == individuals[validation], self._aim)
        elif self.given_up:
            least = float(np.quantile(scores, self.given_up))
            calibration = calibration.model_copy(update={"threshold": max(calibration.threshold, least)})
        floats = self._embed(exact, "Testing the float file")
        float_gallery = self._gallery(network, floats, training)
        float_top1 = Rate.count(nearest_names(float_gallery, floats[validation])[0] == individuals[validation])
        gallery, doubted = replace(gallery, threshold=calibration.threshold), suspects(embeddings, individuals)
        set_aside = doubted | self._doubted
        return Learnt(int8, embeddings, gallery, calibration, station_trial, float_top1, training, ~doubted, set_aside)

    def _rehearse(self) -> tuple[Calibration | None, StationTrial | None]:
        origins, individuals = self._origins, self._origins.individuals
        strangers = choose_strangers(individuals, self._training, self._job.seed)
        away = self._station_to_leave_out(~strangers)
        training = self._training & ~strangers & ~away
        known = self._validation & np.isin(individuals, individuals[training])
        if not (known & ~away).any():
            return None, None
        job = replace(self._job, folder=self._job.folder / "rehearsal")
        network, _, int8 = self._train(job, training, known & ~away, rehearsal=True)
        embeddings = self._embed(int8, "Calibrating")
        self._doubted[training] = suspects(embeddings[training], individuals[training])
        trusted = training & ~self._doubted
        gallery = self._gallery(network, embeddings, trusted)
        calibration = trial = None
        if strangers.any():
            aim, ours = self._aim, known & (individuals != NOT_OURS)
            calibration = calibrate(gallery, embeddings[ours], embeddings[strangers], origins[strangers], aim)
        if (known & away).any():
            right = nearest_names(gallery, embeddings)[0] == individuals
            there, elsewhere = (Rate.count(right[known & side]) for side in (away, ~away))
            trial = StationTrial(station=origins.stations[away][0], there=there, elsewhere=elsewhere)
        return calibration, trial

    def _station_to_leave_out(self, known: np.ndarray) -> np.ndarray:
        """The smallest station that saw, on validation days, birds that the others saw on training days."""
        stations, individuals = self._origins.stations, self._origins.individuals
        names, sizes = np.unique(stations, return_counts=True)
        for name, size in sorted(zip(names, sizes, strict=True), key=lambda item: item[1]):
            away = stations == name
            taught = np.unique(individuals[known & self._training & ~away])
            testable = self._validation & np.isin(individuals, taught)
            enough = len(taught) >= max(2, len(set(individuals[known])) / 2) and (testable & ~away).any()
            if name and size <= 0.6 * len(stations) and enough and (testable & away).sum() >= 10:
                return away
        return np.zeros(len(stations), bool)

    def _days(self, which: np.ndarray) -> list[str]:
        """Birds that had to be split another way are listed apart."""
        which = which & ~np.isin(self._origins.individuals, list(self._exceptions))
        return [date.fromordinal(day).isoformat() for day in np.unique(self._origins.days[which]) if day != NO_DAY]
