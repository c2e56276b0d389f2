"""The parts of a retrain that see: the finder and the sight model."""

import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ringless_models.metrics.sight_checks import background_alone
from ringless_models.runtime import load_runtime
from ringless_models.training import distributed
from ringless_models.training.finder.recipe import train_finder
from ringless_models.training.loop import Job
from ringless_models.training.sight.figures import Crops
from ringless_models.training.sight.trainer import SightTraining, recipe_for
from ringless_models.training_settings import SightSettings
from ringless_models.vision.finder import Finder, Found
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.sight import cut_out
from ringless_server.datasets.finder import gather_outlines
from ringless_server.datasets.sight import LEAST_PER_BIRD, bird_in, cut_crops, labelled_pictures
from ringless_server.registry.fingerprint import fingerprint, seed_mark, weights_mark
from ringless_server.registry.provenance import Provenance, TrainedFinder, TrainedSight
from ringless_server.registry.training_files import read_seen, write_seen
from ringless_server.registry.training_setup import making
from ringless_server.study.folder import Study
from ringless_server.training.request import Request, take_files, weights_of
from ringless_server.training.warm_start import descent, start_from
from ringless_shared.errors import TooLittleData
from ringless_shared.records import NOT_OURS


def retrain_finder(study: Study, job: Job, request: Request, made: Provenance) -> TrainedFinder | None:
    """From the whole study's pictures, whatever the group."""
    as_of, draft, _, asked, _ = request

    def outline() -> None:
        with suppress(TooLittleData):
            gather_outlines(study, job, as_of)

    if distributed.size() > 1:
        distributed.from_leader(outline)
    data = gather_outlines(study, job, as_of)
    if data is None:
        if asked:
            raise TooLittleData("the study has no whole pictures for the finder to learn from.")
        return made.finder
    settings = study.settings.finder
    mark = fingerprint(
        data.training, data.validation, settings, weights_mark(job.weights), job.steps, *seed_mark(job.seed)
    )
    if made.finder and made.finder.fingerprint == mark and made.finder.spec.model.endswith(job.format):
        return made.finder
    job = replace(job, folder=job.folder / f"finder-{mark}")
    spec, figures = train_finder(job, settings, data.training, data.validation)
    shutil.copy(job.folder / spec.model, draft)
    write_seen(draft, "finder", data.seen)
    return TrainedFinder(
        making=making(job, as_of, finder=settings),
        fingerprint=mark,
        trial=job.steps is not None,
        notes=data.notes,
        spec=spec,
        split=data.split,
        trained_on=len(data.training),
        by_people=data.by_people,
        figures=figures,
    )


def retrain_sight(study: Study, job: Job, settings: SightSettings, request: Request, made: Provenance) -> TrainedSight:
    as_of, draft, group, _, fresh = request
    labelled, left_out = labelled_pictures(study, as_of, group)
    mark = fingerprint(
        [(one.id, one.individual, one.day, one.cropped, one.person_saw) for one in labelled],
        made.finder.fingerprint if made.finder and not all(one.cropped for one in labelled) else None,
        *(settings, weights_mark(job.weights), job.steps, *seed_mark(job.seed)),
    )
    before = made.sight
    if (
        before
        and before.fingerprint == mark
        and before.spec.model.endswith(job.format)
        and not (fresh and before.gone_on)
    ):
        return before
    finder = Finder(load_runtime(draft / made.finder.spec.model), made.finder.spec) if made.finder else None
    recipe = recipe_for(settings)
    data = cut_crops(labelled, left_out, finder, recipe.input, settings.masked, recipe.most_per_bird, job.folder)
    if (birds := len(set(data.origins.individuals.tolist()) - {NOT_OURS})) < 2:
        need = f"the sight model needs 2 birds with {LEAST_PER_BIRD} labelled pictures each, and the study has {birds}."
        raise TooLittleData(" ".join([need, *data.notes]))

    def backdrop(index: int) -> np.ndarray:
        picture = open_picture(data.pictures[index].path)
        found = bird_in(picture, data.pictures[index], finder)
        if not isinstance(found, Found):
            return background_alone(data.crops[index], None)
        mask = np.asarray(found.mask(recipe.input.width, recipe.input.height))
        return background_alone(cut_out(picture, found, recipe.input, masked=False), mask)

    job = replace(job, folder=job.folder / f"sight-{mark}" / fingerprint(np.unique(data.origins.individuals).tolist()))
    crops = Crops(data.crops, [one.path.relative_to(study.folder).as_posix() for one in data.pictures], backdrop)
    training, how, earlier = (
        SightTraining(job, settings, crops, data.origins),
        making(job, as_of, sight=settings),
        read_seen(draft, "sight"),
    )
    seen = [
        one.seen(study, "validation" if held else "training")
        for one, held in zip(data.pictures, training.held_out, strict=True)
    ]
    start = (
        start_from(before, before.figures, weights_of(draft, before.spec), how, earlier, seen)
        if before and not fresh
        else None
    )
    spec, figures = training.run(start)
    take_files(training.folder, draft, spec)
    counts, seen = descent(before, training.went_on, earlier, seen)
    write_seen(draft, "sight", seen)
    return TrainedSight(
        **counts,
        making=how,
        fingerprint=mark,
        trial=job.steps is not None,
        notes=data.notes,
        spec=spec,
        figures=figures,
        miss_rate=data.miss_rate,
    )
