"""Training the sight model, by any recipe.

A rehearsal trains without a third of the birds and without one station. Those birds then play strangers
to set the threshold, the station shows what a new viewpoint costs, and the network points out doubtful
labels. The model that ships trains on every bird. Neither ever trains on the validation days.
"""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import nn

from ringless_models.gallery import Gallery
from ringless_models.runtime import load_runtime
from ringless_models.sight import Sight
from ringless_models.splits import NO_DAY, Origins, split_by_day, spread
from ringless_models.training.calibration import Calibration, calibrate, cautious_guess, choose_strangers
from ringless_models.training.compact import CompactRecipe
from ringless_models.training.export import CALIBRATION_PICTURES, export
from ringless_models.training.label_noise import suspects
from ringless_models.training.loop import Job
from ringless_models.training.sight_figures import Crops, Rate, SightFigures, StationTrial, measure, nearest_names
from ringless_models.training.vgg19 import Vgg19Recipe
from ringless_models.training_settings import SightSettings
from ringless_shared.bundle import Preprocessing, SightSpec
from ringless_shared.records import NOT_OURS


class Recipe(Protocol):
    input: Preprocessing
    mirror: bool
    most_per_bird: int

    def validating(self, crops: np.ndarray, origins: Origins, validation: np.ndarray) -> np.ndarray:
        """Which of the held-out pictures to validate on."""

    def train(
        self,
        job: Job,
        crops: np.ndarray,
        origins: Origins,
        training: np.ndarray,
        validation: np.ndarray,
        rehearsal: bool,
    ) -> nn.Module: ...

    def gallery(self, network: nn.Module, embeddings: np.ndarray, origins: Origins) -> Gallery: ...


def recipe_for(settings: SightSettings) -> Recipe:
    return Vgg19Recipe(settings) if settings.recipe == "vgg19" else CompactRecipe(settings)


class SightTraining:
    def __init__(self, job: Job, settings: SightSettings, crops: Crops, origins: Origins) -> None:
        self._job, self._settings, self._crops, self._origins = job, settings, crops, origins
        self._recipe = recipe = recipe_for(settings)
        self._spec = SightSpec(
            model=f"sight.{job.format}",
            gallery="gallery.npz",
            recipe=settings.recipe,
            input=recipe.input,
            masked=settings.masked,
            mirror=recipe.mirror,
        )
        held, self._exceptions = split_by_day(origins)
        self._training, self._validation = ~held, recipe.validating(crops.pixels, origins, held)
        self._doubted = np.zeros(len(held), bool)

    def run(self) -> tuple[SightSpec, SightFigures]:
        """Leaves the int8 file and the gallery in the job's folder."""
        origins, validation, individuals = self._origins, self._validation, self._origins.individuals
        calibration, station_trial = self._rehearse()
        training = self._training & ~self._doubted
        network, exact, int8 = self._train(self._job, training, validation, rehearsal=False)
        sight, embeddings = self._embed(int8, "Testing the int8 sight model")
        gallery = self._recipe.gallery(network, embeddings[training], origins[training])
        if calibration is None:
            nearest, scores = nearest_names(gallery, embeddings[validation])
            calibration = cautious_guess(scores, nearest == individuals[validation], self._settings.strangers_accepted)
        gallery = replace(gallery, threshold=calibration.threshold)

        _, floats = self._embed(exact, "Testing the float sight model")
        float_gallery = self._recipe.gallery(network, floats[training], origins[training])
        float_top1 = Rate.count(nearest_names(float_gallery, floats[validation])[0] == individuals[validation])
        accuracy = measure(sight, gallery, self._crops, individuals, embeddings, validation, float_top1)

        # Once measured, the gallery takes in the validation days, which are the newest.
        doubted = suspects(embeddings, individuals)
        if gallery.biases is None:
            gallery = gallery.of(embeddings[~doubted], individuals[~doubted], origins.days[~doubted])
        gallery.save(self._job.folder / self._spec.gallery)
        return self._spec, SightFigures(
            trained_on={name: int((individuals[training] == name).sum()) for name in gallery.names},
            training_days=self._days(training),
            validation_days=self._days(validation),
            split_otherwise=self._exceptions,
            accuracy=accuracy,
            calibration=calibration,
            station_left_out=station_trial,
            set_aside=[self._crops.files[one] for one in np.flatnonzero(doubted | self._doubted)],
        )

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
        _, embeddings = self._embed(int8, "Calibrating")
        self._doubted[training] = suspects(embeddings[training], individuals[training])
        trusted = training & ~self._doubted
        gallery = self._recipe.gallery(network, embeddings[trusted], origins[trusted])
        calibration = trial = None
        if strangers.any():
            aim, ours = self._settings.strangers_accepted, known & (individuals != NOT_OURS)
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

    def _train(
        self, job: Job, training: np.ndarray, validation: np.ndarray, rehearsal: bool
    ) -> tuple[nn.Module, Path, Path]:
        pixels = self._crops.pixels
        network = self._recipe.train(job, pixels, self._origins, training, validation, rehearsal)
        some = np.flatnonzero(training)[spread(self._origins.individuals[training], CALIBRATION_PICTURES)]
        return network, *export(job, "sight", network, pixels[some], self._spec.input, clip=True)

    def _embed(self, model: Path, what: str) -> tuple[Sight, np.ndarray]:
        sight, pixels = Sight(load_runtime(model, torch.get_num_threads()), self._spec), self._crops.pixels
        return sight, sight.embed_all(self._job.progress(pixels, what, len(pixels)))

    def _days(self, which: np.ndarray) -> list[str]:
        """Birds that had to be split another way are listed apart."""
        which = which & ~np.isin(self._origins.individuals, list(self._exceptions))
        return [date.fromordinal(day).isoformat() for day in np.unique(self._origins.days[which]) if day != NO_DAY]
