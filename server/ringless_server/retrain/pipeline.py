"""`ringless retrain`: train what has new data, and write a bundle."""

import ctypes
import json
import platform
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import select

from ringless_models.training.export import check_format
from ringless_models.training.loop import Job
from ringless_server import schema
from ringless_server.bundles import choose_bundle
from ringless_server.progress import progress, say
from ringless_server.retrain.fingerprint import fingerprint, weights_mark
from ringless_server.retrain.provenance import Made, Provenance, inherit
from ringless_server.retrain.release import drafting, release
from ringless_server.retrain.report import headlines
from ringless_server.retrain.sight_parts import retrain_finder, retrain_sight
from ringless_server.retrain.sound_parts import retrain_detector, retrain_voice
from ringless_server.study import Study
from ringless_shared import durable
from ringless_shared.errors import RinglessError, TooLittleData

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
    """The moment up to which files count. An interrupted retrain keeps its own, or it could never resume."""
    plan, request = (study.work / _PLAN, fingerprint(options, study.settings))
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
        if not any(folder.name.endswith(part.fingerprint) for part in made.parts):
            shutil.rmtree(folder, ignore_errors=True)


def _trainers(
    study: Study, options: Options, as_of: float, draft: Path
) -> dict[str, Callable[[Provenance], Made | None]]:
    """In the order that they run. A recipe, or a weights file, goes to the models that it is for."""
    sight, voice, asked = study.settings.sight, study.settings.voice, options.only is not None
    if options.recipe in ("compact", "vgg19"):
        sight = sight.model_copy(update={"recipe": options.recipe})
    if options.recipe in ("compact", "kiwinet"):
        voice = voice.model_copy(update={"recipe": options.recipe})
    job = Job(study.work, progress, options.steps, options.weights, options.format)
    plain = replace(job, weights="none" if options.weights == "none" else None)
    sight_job = plain if voice.recipe == "kiwinet" and sight.recipe == "compact" and not asked else job
    shared = sight.recipe == "compact" and sight.backbone == study.settings.finder.backbone
    finder_job = sight_job if shared or asked else plain
    voice_job = job if voice.recipe == "kiwinet" else replace(job, weights=None)
    return {
        "finder": lambda made: retrain_finder(study, finder_job, as_of, draft, made, asked),
        "sight": lambda made: retrain_sight(study, sight_job, sight, as_of, draft, made),
        "detector": lambda made: retrain_detector(study, job, as_of, draft, made.detector, asked),
        "voice": lambda made: retrain_voice(study, voice_job, voice, as_of, draft, made.voice, asked),
    }


def _parts(study: Study, options: Options) -> list[str]:
    """A study that only listens is not told that it has too few pictures."""
    meant_for = {"vgg19": "sight", "kiwinet": "voice"}.get(options.recipe or "", options.only)
    if options.only and meant_for != options.only:
        raise RinglessError(f"recipe {options.recipe} is for the {meant_for} model")
    with study.store.connect() as connection:
        sees, hears = (connection.scalar(select(table.c.id).limit(1)) for table in (schema.pictures, schema.sounds))
    return [options.only] if options.only else ["finder", "sight"] * bool(sees or not hears) + ["detector", "voice"]


def retrain(study: Study, options: Options) -> tuple[Path, list[str]]:
    """The bundle, which is the newest old one if nothing needed training, and what to tell the user."""
    keep_freed_memory()
    check_format(options.format)
    weights_mark(options.weights)
    parts = _parts(study, options)
    with drafting(study) as draft:
        as_of, resuming = _cut_off(study, options)
        if resuming:
            say("Resuming the interrupted retrain. What came since it began waits for the next one.")
        before = made = inherit(study, draft)
        trainers, obstacles = _trainers(study, options, as_of, draft), []
        for part in parts:
            try:
                made = made.model_copy(update={part: trainers[part](made)})
            except TooLittleData as error:
                obstacles.append(str(error))
        if not made.parts and not obstacles:
            obstacles.append("there is nothing to learn from yet. See `ringless import sounds`.")
        if made == before and obstacles:
            raise RinglessError(" Also, ".join(obstacles))
        if made == before:
            folder, notes = choose_bundle(study, None), ["Nothing is new since the last retrain."]
        else:
            folder, notes = release(study, draft, made), headlines(made)
        _tidy(study, made)
    return folder, notes + [f"Not trained: {obstacle}" for obstacle in obstacles]
