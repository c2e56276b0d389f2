"""Training the sight model, by any recipe."""

from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import nn

from ringless_models.gallery import HELD_BACK, Gallery
from ringless_models.runtime import load_runtime
from ringless_models.splits import Origins, split_by_day, spread
from ringless_models.training.export import CALIBRATION_PICTURES, export
from ringless_models.training.identity import IdentityTraining, Start
from ringless_models.training.loop import Job
from ringless_models.training.sight.compact import CompactRecipe
from ringless_models.training.sight.figures import Crops, SightFigures, measure
from ringless_models.training.sight.vgg19 import Vgg19Recipe
from ringless_models.training_settings import SightSettings
from ringless_models.vision.preprocessing import to_input
from ringless_models.vision.sight import Sight
from ringless_shared.protocol.bundle import Preprocessing, SightSpec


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


class SightTraining(IdentityTraining):
    def __init__(self, job: Job, settings: SightSettings, crops: Crops, origins: Origins) -> None:
        self._crops = crops
        self._recipe = recipe = recipe_for(settings)
        self._spec = SightSpec(
            model=f"sight.{job.format}",
            gallery="gallery.npz",
            recipe=settings.recipe,
            input=recipe.input,
            masked=settings.masked,
            mirror=recipe.mirror,
        )
        held, exceptions = split_by_day(origins)
        validation = recipe.validating(crops.pixels, origins, held)
        super().__init__(job, origins, ~held, validation, exceptions, settings.strangers_accepted)

    def run(self, start: Start | None = None) -> tuple[SightSpec, SightFigures]:
        """Leaves the int8 file and the gallery in the job's folder."""
        learnt, individuals = self._learn(start), self._origins.individuals
        sight, gallery, embeddings = self._sight(learnt.model), learnt.gallery, learnt.embeddings
        accuracy = measure(sight, gallery, self._crops, individuals, embeddings, self._validation, learnt.float_top1)

        gallery.save(self._job.folder / f"{HELD_BACK}{self._spec.gallery}")
        # The gallery that ships takes in the validation days, which are the newest.
        if gallery.biases is None:
            trusted = self._origins[learnt.trusted]
            gallery = gallery.of(embeddings[learnt.trusted], trusted.individuals, trusted.days)
        gallery.save(self._job.folder / self._spec.gallery)
        return self._spec, SightFigures(
            trained_on={name: int((individuals[learnt.training] == name).sum()) for name in gallery.names},
            training_days=self._days(learnt.training),
            validation_days=self._days(self._validation),
            split_otherwise=self._exceptions,
            accuracy=accuracy,
            calibration=learnt.calibration,
            station_left_out=learnt.station_left_out,
            set_aside=[self._crops.files[one] for one in np.flatnonzero(learnt.set_aside)],
        )

    def _train(
        self, job: Job, training: np.ndarray, validation: np.ndarray, rehearsal: bool
    ) -> tuple[nn.Module, Path, Path]:
        pixels = self._crops.pixels
        network = self._recipe.train(job, pixels, self._origins, training, validation, rehearsal)
        some = np.flatnonzero(training)[spread(self._origins.individuals[training], CALIBRATION_PICTURES)]
        return network, *export(job, "sight", network, to_input(pixels[some], self._spec.input), clip=True)

    def _sight(self, model: Path) -> Sight:
        return Sight(load_runtime(model, torch.get_num_threads()), self._spec)

    def _embed(self, model: Path, what: str) -> np.ndarray:
        pixels = self._crops.pixels
        return self._sight(model).embed_all(self._job.progress(pixels, what, len(pixels)))

    def _gallery(self, network: nn.Module, embeddings: np.ndarray, which: np.ndarray) -> Gallery:
        return self._recipe.gallery(network, embeddings[which], self._origins[which])
