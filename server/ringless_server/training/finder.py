"""The part of a retrain that finds birds in pictures."""

import shutil
from contextlib import suppress
from dataclasses import replace

from ringless_models.training import distributed
from ringless_models.training.finder.recipe import train_finder
from ringless_models.training.loop import Job
from ringless_server.datasets.finder import gather_outlines
from ringless_server.registry.fingerprint import fingerprint, seed_mark, weights_mark
from ringless_server.registry.provenance import Provenance, TrainedFinder
from ringless_server.registry.training_files import write_training_files
from ringless_server.study.folder import Study
from ringless_server.training.request import Request, setup_of
from ringless_shared.errors import TooLittleData


def retrain_finder(study: Study, job: Job, request: Request, provenance: Provenance) -> TrainedFinder | None:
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
        return provenance.finder
    settings = study.settings.finder
    mark = fingerprint(
        data.training, data.validation, settings, weights_mark(job.weights), job.steps, *seed_mark(job.seed)
    )
    if (
        provenance.finder
        and provenance.finder.fingerprint == mark
        and provenance.finder.spec.model.endswith(job.format)
    ):
        return provenance.finder
    job = replace(job, folder=job.folder / f"finder-{mark}")
    spec, figures = train_finder(job, settings, data.training, data.validation)
    shutil.copy(job.folder / spec.model, draft)
    write_training_files(draft, "finder", data.files)
    return TrainedFinder(
        setup=setup_of(job, as_of, finder=settings),
        fingerprint=mark,
        trial=job.steps is not None,
        notes=data.notes,
        spec=spec,
        split=data.split,
        trained_on=len(data.training),
        by_people=data.by_people,
        figures=figures,
    )
