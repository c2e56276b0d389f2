"""`ringless retrain`: train what has new data, and write a bundle."""

import ctypes
import json
import platform
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ringless_models.finder import Finder, Found
from ringless_models.pictures import open_picture
from ringless_models.runtime import load_runtime
from ringless_models.sight import cut_out
from ringless_models.training.export import check_format
from ringless_models.training.finder_recipe import train_finder
from ringless_models.training.loop import Job
from ringless_models.training.sight_checks import background_alone
from ringless_models.training.sight_figures import Crops
from ringless_models.training.sight_training import SightTraining, recipe_for
from ringless_models.training_settings import SightSettings
from ringless_server.bundles import choose_bundle
from ringless_server.progress import progress, say
from ringless_server.retrain.finder_data import gather_outlines
from ringless_server.retrain.fingerprint import fingerprint, weights_mark
from ringless_server.retrain.provenance import FinderMade, Provenance, SightMade, inherit
from ringless_server.retrain.release import drafting, release
from ringless_server.retrain.report import headlines
from ringless_server.retrain.sight_data import LEAST_PER_BIRD, bird_in, cut_crops, labelled_pictures
from ringless_server.study import Study
from ringless_shared import durable
from ringless_shared.errors import RinglessError, TooLittleData
from ringless_shared.records import NOT_OURS

_PLAN = "plan.json"


@dataclass(frozen=True)
class Options:
    only: str | None = None
    recipe: str | None = None
    weights: str | None = None
    steps: int | None = None
    format: str = "onnx"


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel and faults it in again, which can halve the speed."""
    if platform.libc_ver()[0] == "glibc":
        for option in (-1, -3):  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD
            ctypes.CDLL(None).mallopt(option, 2**31 - 1)


def _cut_off(study: Study, options: Options) -> tuple[float, bool]:
    """The moment up to which pictures count. An interrupted retrain keeps its own, or it could never resume."""
    plan, request = (study.work / _PLAN, fingerprint(options, study.settings.finder, study.settings.sight))
    if plan.exists() and (earlier := json.loads(plan.read_text()))["request"] == request:
        begun = plan.stat().st_mtime
        if any(checkpoint.stat().st_mtime >= begun for checkpoint in study.work.rglob("*.pt")):
            return earlier["as_of"], True
    as_of = time.time()
    durable.write(plan, json.dumps({"request": request, "as_of": as_of}).encode())
    return as_of, False


def _tidy(study: Study, made: Provenance) -> None:
    """The newest networks' checkpoints stay, so that another --format needs no training."""
    (study.work / _PLAN).unlink()
    for folder in study.work.iterdir():
        if not any(part and folder.name.endswith(part.fingerprint) for part in (made.finder, made.sight)):
            shutil.rmtree(folder, ignore_errors=True)


def retrain(study: Study, options: Options) -> tuple[Path, list[str]]:
    """The bundle, which is the newest old one if nothing needed training, and what to tell the user."""
    keep_freed_memory()
    check_format(options.format)
    weights_mark(options.weights)
    sight = study.settings.sight.model_copy(update={"recipe": options.recipe or study.settings.sight.recipe})
    job = Job(study.work, progress, options.steps, options.weights, options.format)
    # A weights file is for one kind of network: the sight model's, unless only the finder is trained.
    shared = options.weights == "none" or (
        sight.recipe == "compact" and sight.backbone == study.settings.finder.backbone
    )
    finder_job = job if shared or options.only == "finder" else replace(job, weights=None)

    with drafting(study) as draft:
        as_of, resuming = _cut_off(study, options)
        if resuming:
            say("Resuming the interrupted retrain. Pictures that came since it began wait for the next one.")
        before = made = inherit(study, draft)
        obstacles = []
        for part in [options.only] if options.only else ["finder", "sight"]:
            try:
                if part == "finder":
                    made = made.model_copy(update={part: _finder(study, finder_job, as_of, draft, made, options)})
                else:
                    made = made.model_copy(update={part: _sight(study, job, sight, as_of, draft, made)})
            except TooLittleData as error:
                obstacles.append(str(error))
        if made == before and obstacles:
            raise RinglessError(" Also, ".join(obstacles))
        if made == before:
            folder, notes = choose_bundle(study, None), ["Nothing is new since the last retrain."]
        else:
            folder, notes = release(study, draft, made), headlines(made)
        _tidy(study, made)
    return folder, notes + [f"Not trained: {obstacle}" for obstacle in obstacles]


def _finder(study: Study, job: Job, as_of: float, draft: Path, made: Provenance, options: Options) -> FinderMade | None:
    data = gather_outlines(study, job, as_of)
    if data is None:
        if options.only:
            raise TooLittleData("the study has no whole pictures for the finder to learn from.")
        return made.finder
    settings = study.settings.finder
    mark = fingerprint(data.training, data.validation, settings, weights_mark(job.weights), job.steps)
    if made.finder and made.finder.fingerprint == mark and made.finder.spec.model.endswith(job.format):
        return made.finder
    job = replace(job, folder=job.folder / f"finder-{mark}")
    spec, figures = train_finder(job, settings, data.training, data.validation)
    shutil.copy(job.folder / spec.model, draft)
    return FinderMade(
        fingerprint=mark,
        trial=job.steps is not None,
        notes=data.notes,
        spec=spec,
        split=data.split,
        trained_on=len(data.training),
        by_people=data.by_people,
        figures=figures,
    )


def _sight(study: Study, job: Job, settings: SightSettings, as_of: float, draft: Path, made: Provenance) -> SightMade:
    labelled, left_out = labelled_pictures(study, as_of)
    mark = fingerprint(
        [(one.id, one.individual, one.day, one.cropped, one.person_saw) for one in labelled],
        made.finder.fingerprint if made.finder and not all(one.cropped for one in labelled) else None,
        *(settings, weights_mark(job.weights), job.steps),
    )
    if made.sight and made.sight.fingerprint == mark and made.sight.spec.model.endswith(job.format):
        return made.sight
    finder = Finder(load_runtime(draft / made.finder.spec.model), made.finder.spec) if made.finder else None
    recipe = recipe_for(settings)
    data = cut_crops(labelled, left_out, finder, recipe.input, settings.masked, recipe.most_per_bird, study.work)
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
    spec, figures = SightTraining(job, settings, crops, data.origins).run()
    for name in (spec.model, spec.gallery):
        shutil.copy(job.folder / name, draft)
    return SightMade(
        fingerprint=mark,
        trial=job.steps is not None,
        notes=data.notes,
        spec=spec,
        figures=figures,
        miss_rate=data.miss_rate,
    )
