"""Telling birds apart by sight."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ringless_models.metrics.sight_checks import background_alone
from ringless_models.runtime import load_runtime
from ringless_models.splits import NO_DAY, Split
from ringless_models.training.candidate import Candidate
from ringless_models.training.selection import Chosen
from ringless_models.training.sight.figures import Crops
from ringless_models.training_settings import SIGHT_RECIPES, SightSettings
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.finder import Finder, Found
from ringless_models.vision.sight import cut_out
from ringless_server.datasets.picture_visits import as_visits, opened
from ringless_server.datasets.sight import (
    LEAST_PER_BIRD,
    Labelled,
    SightData,
    bird_in,
    check_pictures,
    cut_crops,
    labelled_pictures,
)
from ringless_server.evidence.label_rule import NO_BIRD
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.modalities.boards import input_size, largest_size
from ringless_server.modalities.modality import Admits, Case, Dataset, Modality, Newcomers, Spec, Task
from ringless_server.registry.provenance import Provenance, TrainedModel, TrainedSight
from ringless_server.registry.summary import SIGHT
from ringless_server.registry.training_files import TrainingFile, file_in
from ringless_shared.errors import TooLittleData
from ringless_shared.frozen import Frozen
from ringless_shared.protocol.bundle import Models, Preprocessing, SightSpec
from ringless_shared.records import NOT_OURS

if TYPE_CHECKING:
    from ringless_models.training.loop import Job

_MOST_ENROLLED_PER_BIRD = 100


class SightModality(Modality):
    part, things, recipes = "sight", "pictures", SIGHT_RECIPES
    cases_are = "visits by birds that both know, on days that neither trained on"
    settings: SightSettings

    def specs(self, models: Models) -> dict[str, SightSpec]:
        return {SIGHT: models.sight} if models.sight else {}

    def preceding(self, models: Models) -> list[Frozen]:
        return [models.finder] if models.finder else []

    def labelled(self, as_of: float) -> list[TrainingFile]:
        return [
            picture.as_training_file(self.study, "training")
            for picture in labelled_pictures(self.study, as_of, self.group)[0]
        ]

    def inputs(self, as_of: float, provenance: Provenance, required: bool) -> list[object]:
        pictures, finder = labelled_pictures(self.study, as_of, self.group)[0], provenance.finder
        return [
            [(item.id, item.individual, item.day, item.cropped, item.person_saw) for item in pictures],
            finder.fingerprint if finder and not all(item.cropped for item in pictures) else None,
            largest_size(self.study, self.group) if self.settings.recipe in ("auto", "pretrained") else None,
        ]

    def dataset(self, as_of: float, provenance: Provenance, draft: Path, recipes: list[str]) -> Dataset:
        from ringless_models.training.sight.candidate import SightCandidate  # It loads torch.

        spec = provenance.finder.spec if provenance.finder else None
        finder = Finder(load_runtime(draft / spec.model), spec) if spec else None
        most = max(self.recipes[name].load()(self.settings).most_per_bird for name in recipes)
        data = check_pictures(*labelled_pictures(self.study, as_of, self.group), finder, most)
        if (birds := len(set(data.origins.individuals.tolist()) - {NOT_OURS})) < 2:
            lack = f"the sight model needs 2 birds with {LEAST_PER_BIRD} labelled pictures each"
            raise TooLittleData(" ".join([f"{lack}, and the study has {birds}.", *data.notes]))
        settings, crops = self._sized(data) if "pretrained" in recipes else self.settings, self._crops(data)

        def candidate(job: Job, recipe: str, last: Spec | None) -> Candidate:
            # A warm start has no calibration run to find this from.
            kept = {"side_view": provenance.sight.figures.side_view} if last and provenance.sight else {}
            return SightCandidate(job, recipe, settings.model_copy(update=kept), crops)

        def record(common: TrainedModel, results: list[Chosen]) -> TrainedSight:
            (chosen,) = results
            own = {"spec": chosen.specs[""], "figures": chosen.figures, "miss_rate": data.miss_rate}
            return TrainedSight.model_validate(dict(common) | own)

        files = [picture.as_training_file(self.study, "training") for picture in data.pictures]
        return Dataset([Task(files, Split.by_day(data.origins), candidate)], data.notes, {"sight": settings}, record)

    def _sized(self, data: SightData) -> SightSettings:
        own = self.settings.pretrained
        size = own.size or input_size(data.usual_side, largest_size(self.study, self.group))
        return self.settings.model_copy(update={"pretrained": own.model_copy(update={"size": size})})

    def _crops(self, data: SightData) -> Crops:
        @cache
        def pixels(shape: Preprocessing) -> np.ndarray:
            return cut_crops(data, shape, self.settings.masked, self.study.work)

        def backdrop(row: int, shape: Preprocessing) -> np.ndarray:
            picture, found = data.open(row)
            unmasked = cut_out(picture, found, shape, masked=False)
            if found is None:
                return background_alone(unmasked, None)
            return background_alone(unmasked, np.asarray(found.mask(shape.width, shape.height)))

        return Crops([file_in(self.study, picture.path) for picture in data.pictures], data.origins, pixels, backdrop)

    def testable(self, bundles: Sequence[BundleUnderTest], unseen: bool) -> list[Labelled]:
        """Whole pictures need the first bundle to have a finder."""
        offered = cache(self.labelled)
        finders = [bundle for bundle in bundles if bundle.manifest.finder and unseen]
        days = {
            file.day
            for bundle in finders
            for file in bundle.training_files("finder", offered)
            if file.use == "training"
        }
        return [
            picture
            for picture in labelled_pictures(self.study, np.inf, self.group)[0]
            if picture.individual != NOT_OURS
            and not (unseen and picture.day == NO_DAY)
            and (picture.cropped or (bundles[0].manifest.finder and picture.day not in days))
        ]

    def cases(self, bundles: Sequence[BundleUnderTest], admits: Admits, most: int, unseen: bool) -> list[Case]:
        pictures = [item for item in self.testable(bundles, unseen) if admits(item.individual, item.day, SIGHT)]
        return [
            Case(visit[0].individual, visit[0].day, SIGHT, partial(_embed_visit, visit, bundles))
            for visit in as_visits(pictures, most)
        ]

    def newcomers(self, bundle: BundleUnderTest, known: set[str]) -> tuple[list[Newcomers], list[str]]:
        sight, study = bundle.recogniser.sight, self.study
        assert sight
        new = [item for item in labelled_pictures(study, time.time(), self.group)[0] if item.individual not in known]
        data = check_pictures(new, Counter(), bundle.recogniser.finder, _MOST_ENROLLED_PER_BIRD)
        if not data.pictures:
            raise TooLittleData(" ".join([f"no new bird has {LEAST_PER_BIRD} labelled pictures.", *data.notes]))
        embeddings = sight.embed_all(cut_crops(data, sight.spec.input, sight.spec.masked, study.work))
        files = [picture.as_training_file(study, "enrolment") for picture in data.pictures]
        return [Newcomers(SIGHT, embeddings, data.origins, files)], data.notes


def _embed_visit(visit: list[Labelled], bundles: Sequence[BundleUnderTest]) -> list[list[np.ndarray]]:
    embeddings: list[list[np.ndarray]] = [[] for _ in bundles]
    for item, picture in opened(visit):
        for own, bundle, birds in zip(embeddings, bundles, _birds(picture, item, bundles), strict=False):
            sight = bundle.recogniser.sight
            assert sight
            own += [sight.embed(cut_out(picture, bird, sight.spec.input, sight.spec.masked)) for bird in birds]
    return embeddings


def _birds(picture: Image.Image, item: Labelled, bundles: Sequence[BundleUnderTest]) -> list[list[Found | None]]:
    """What each bundle finds of the labelled bird. The first finder to see any bird says whether it is alone."""
    if item.cropped:
        return [[None] for _ in bundles]
    finders = [bundle.recogniser.finder for bundle in bundles]
    bird = next((found for finder in finders if (found := bird_in(picture, item, finder)) != NO_BIRD), None)
    if not isinstance(bird, Found):
        return []
    finds = [finder.find(picture) if finder else [] for finder in finders]
    return [[*[found for found in own if overlaps(found.box, bird.box)[0, 0] >= 0.3][:1]] for own in finds]
