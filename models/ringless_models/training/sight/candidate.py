"""A recipe for sight, applied to a study's crops."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import torch

from ringless_models.gallery import Gallery
from ringless_models.metrics.answers import Embedded
from ringless_models.metrics.identity_figures import IdentityFigures, Naming
from ringless_models.runtime import load_runtime
from ringless_models.splits import NO_DAY, Split, spread
from ringless_models.training.candidate import Candidate, Learnt, Network
from ringless_models.training.export import CALIBRATION_PICTURES
from ringless_models.training.loop import Job
from ringless_models.training.sight.figures import Crops, SightFigures, measure
from ringless_models.training.sight.recipe import SightRecipe
from ringless_models.training_settings import SIGHT_RECIPES, SightSettings
from ringless_models.vision.preprocessing import to_input
from ringless_models.vision.sight import Sight
from ringless_shared.protocol.bundle import SightSpec


class SightCandidate(Candidate[SightSpec]):
    def __init__(self, job: Job, name: str, settings: SightSettings, crops: Crops) -> None:
        entry = SIGHT_RECIPES[name]
        super().__init__(job, name, entry.learns, crops.origins, crops.files, np.full(len(crops.files), ""))
        self._recipe: SightRecipe = entry.load()(settings)
        self._crops = crops
        self._spec = SightSpec(
            model=f"sight.{job.format}",
            gallery="gallery.npz",
            recipe=name,
            input=self._recipe.input,
            masked=settings.masked,
            mirror=self._recipe.mirror,
        )

    @property
    def _pixels(self) -> np.ndarray:
        return self._crops.pixels(self._spec.input)

    def _sight(self, model: Path) -> Sight:
        return Sight(load_runtime(model, torch.get_num_threads()), self._spec)

    def spec(self, kind_number: int) -> SightSpec:
        return self._spec

    def narrowed(self, split: Split) -> Split:
        training = np.zeros_like(split.training)
        for name in np.unique(self.origins.individuals):
            own = np.flatnonzero(split.training & (self.origins.individuals == name))
            training[own[spread(self.origins.days[own], self._recipe.most_per_bird)]] = True
        validation = self._recipe.validating(self._pixels, self.origins, split.validation)
        return replace(split, training=training, validation=validation)

    def train(self, job: Job, training: np.ndarray, validation: np.ndarray, calibrating: bool) -> Network:
        module = self._recipe.train(job, self._pixels, self.origins, training, validation, calibrating)
        some = np.flatnonzero(training)[spread(self.origins.individuals[training], CALIBRATION_PICTURES)]
        job.folder.mkdir(parents=True, exist_ok=True)
        return Network(module, *self._recipe.export(job, module, to_input(self._pixels[some], self._spec.input)))

    def embed(self, model: Path, which: np.ndarray, what: str) -> Embedded:
        rows, pixels = np.flatnonzero(which), self._pixels
        found = self._sight(model).embed_all(pixels[row] for row in self.job.progress(rows, what, len(rows)))
        embeddings = np.zeros((len(which), found.shape[1]), found.dtype)
        embeddings[rows] = found
        return Embedded(embeddings)

    def tune(self, embedded: Embedded, which: np.ndarray) -> None:
        self._recipe.tune(embedded.plain[which], self.origins[which])

    def gallery(self, network: Network, embedded: Embedded, which: np.ndarray) -> Gallery:
        return self._recipe.gallery(network.module, embedded.plain[which], self.origins[which])

    def figures(self, learnt: Learnt, common: IdentityFigures, naming: Naming) -> SightFigures:
        def days(which: np.ndarray) -> list[str]:
            """Birds that had to be split another way are listed apart."""
            which = which & ~np.isin(self.origins.individuals, list(learnt.split.exceptions))
            return [date.fromordinal(day).isoformat() for day in np.unique(self.origins.days[which]) if day != NO_DAY]

        return SightFigures(
            **dict(common),
            training_days=days(learnt.training),
            validation_days=days(learnt.split.validation),
            accuracy=measure(self._sight(learnt.network.int8), learnt, self._crops, naming),
            station_left_out=learnt.station_left_out,
            side_view=self._recipe.side_view,
        )
