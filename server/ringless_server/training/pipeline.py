"""`ringless retrain`: train what has new data, and write a bundle."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sqlalchemy import select

from ringless_models.training import distributed
from ringless_models.training.export import check_format
from ringless_models.training.loop import Job
from ringless_models.training_settings import AUTO
from ringless_server.db import schema
from ringless_server.db.schema import EVERYONE
from ringless_server.fleet.deployments import check_group
from ringless_server.modalities import MODALITIES, SightModality, VoiceModality
from ringless_server.progress import progress, say
from ringless_server.registry.fingerprint import fingerprint, weights_mark
from ringless_server.registry.provenance import Provenance, TrainedModel, inherit
from ringless_server.study.folder import Study
from ringless_server.training.detector import retrain_detector
from ringless_server.training.finder import retrain_finder
from ringless_server.training.identifier import retrain_identifier
from ringless_server.training.release import drafting, release
from ringless_server.training.report import headlines
from ringless_server.training.request import Request
from ringless_shared import heap
from ringless_shared.errors import RinglessError, TooLittleData
from ringless_shared.io import durable

_PLAN = "plan.json"


@dataclass(frozen=True)
class Options:
    only: str | None = None
    recipe: str | None = None
    weights: str | None = None
    steps: int | None = None
    format: str = "onnx"
    group: str = EVERYONE
    seed: int = 0
    fresh: bool = False


def _cut_off(study: Study, options: Options) -> tuple[float, bool]:
    """The moment up to which files count. An interrupted retrain keeps its own, or it could never resume."""
    plan, request = (study.work / _PLAN, fingerprint(options, study.settings))
    if plan.exists() and (earlier := json.loads(plan.read_text()))["request"] == request:
        begun = plan.stat().st_mtime
        if any(checkpoint.stat().st_mtime >= begun for checkpoint in study.work.rglob("*.pt")):
            return earlier["as_of"], True
    as_of = time.time()
    durable.write(plan, json.dumps({"request": request, "as_of": as_of}).encode())
    return as_of, False


def _tidy(study: Study, provenance: Provenance) -> None:
    """The newest networks' checkpoints stay, so that another --format needs no training."""
    (study.work / _PLAN).unlink()
    for folder in study.work.iterdir():
        if not any(folder.name.endswith(part.fingerprint) for part in provenance.parts):
            shutil.rmtree(folder, ignore_errors=True)


def _trainers(
    study: Study, options: Options, as_of: float, draft: Path, work: Path
) -> dict[str, Callable[[Provenance], TrainedModel | None]]:
    """In the order that they run. A weights file goes to the models that it is for."""
    sight, voice = (modality(study, options.group, options.recipe) for modality in (SightModality, VoiceModality))
    asked, parts = options.only is not None, _parts(study, options)
    job = Job(work, progress, options.steps, options.weights, options.format, options.seed)
    request = Request(as_of, draft, options.group, asked, options.fresh)
    plain = replace(job, weights="none" if options.weights == "none" else None)
    sight_special, voice_special = (own.settings.recipe not in (AUTO, "compact") for own in (sight, voice))
    sight_job = plain if voice_special and not sight_special and not asked else job
    shared = not sight_special and study.settings.sight.backbone == study.settings.finder.backbone
    finder_job = sight_job if shared or asked else plain
    voice_job = job if voice_special or "sight" not in parts else plain
    return {
        "finder": partial(retrain_finder, study, finder_job, request),
        "sight": partial(retrain_identifier, sight, sight_job, request),
        "detector": lambda provenance: retrain_detector(study, job, request, provenance.detector),
        "voice": partial(retrain_identifier, voice, voice_job, request),
    }


def _parts(study: Study, options: Options) -> list[str]:
    """A study that only listens is not told that it has too few pictures."""
    meant_for = [modality.part for modality in MODALITIES if options.recipe in (None, AUTO, *modality.recipes)]
    if not meant_for:
        names = dict.fromkeys(name for modality in MODALITIES for name in modality.recipes)
        raise RinglessError(f"there is no recipe {options.recipe}. The recipes are {AUTO}, {', '.join(names)}.")
    if options.only and len(meant_for) == 1 and options.only not in meant_for:
        raise RinglessError(f"recipe {options.recipe} is for the {meant_for[0]} model")
    with study.store.connect() as connection:
        check_group(connection, options.group)
        sees, hears = (connection.scalar(select(table.c.id).limit(1)) for table in (schema.pictures, schema.sounds))
    if options.only:
        return [options.only]
    return ["finder", "sight", "detector", "voice"] if sees or not hears else ["detector", "voice"]


def _train(study: Study, options: Options, as_of: float, draft: Path, work: Path) -> tuple[Provenance, bool, list[str]]:
    """Also whether anything was trained, and what stood in the way of the rest."""
    before = provenance = inherit(study, draft, options.group, trials=options.steps is not None)
    trainers, obstacles = _trainers(study, options, as_of, draft, work), []
    for part in _parts(study, options):
        try:
            provenance = provenance.model_copy(update={part: trainers[part](provenance)})
        except TooLittleData as error:
            obstacles.append(str(error))
    return provenance, provenance != before, obstacles


def help_retrain(study: Study, options: Options) -> None:
    """In each of `torchrun`'s processes but the first."""
    heap.keep_freed()
    with (
        tempfile.TemporaryDirectory(prefix="ringless-") as draft,
        tempfile.TemporaryDirectory(prefix="ringless-") as work,
    ):
        _train(study, options, distributed.from_leader(float), Path(draft), Path(work))


def retrain(study: Study, options: Options) -> tuple[Path, list[str]]:
    """The bundle, which is the newest old one if nothing needed training, and what to tell the user."""
    heap.keep_freed()
    check_format(options.format)
    weights_mark(options.weights)
    _parts(study, options)
    with drafting(study) as draft:
        as_of, resuming = _cut_off(study, options)
        if resuming:
            say("Resuming the interrupted retrain. What came since it began waits for the next one.")
        provenance, trained, obstacles = _train(
            study, options, distributed.from_leader(lambda: as_of), draft, study.work
        )
        if not provenance.parts and not obstacles:
            obstacles.append("there is nothing to learn from yet. See `ringless import sounds`.")
        if not trained and obstacles:
            raise RinglessError(" Also, ".join(obstacles))
        if trained:
            folder, notes = release(study, draft, provenance), headlines(provenance)
        else:
            folder, notes = study.bundles / str(provenance.parent), ["Nothing is new since the last retrain."]
        _tidy(study, provenance)
    return folder, notes + [f"Not trained: {obstacle}" for obstacle in obstacles]
