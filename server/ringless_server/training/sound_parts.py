"""The parts of a retrain that hear: the detector and the voice models."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np
from sqlalchemy import select

from ringless_models.sound.clip import Clip
from ringless_models.splits import NO_DAY, spread
from ringless_models.training.detector.examples import Example
from ringless_models.training.detector.trainer import split_examples, train_detector
from ringless_models.training.loop import Job
from ringless_models.training.voice.sound_shape import detector_input, infer_shape
from ringless_models.training.voice.trainer import VoiceTraining
from ringless_models.training_settings import VoiceSettings
from ringless_server.datasets.detector import examples_for
from ringless_server.datasets.voice import as_calls, backgrounds, candidates, choose, clip_of
from ringless_server.db import schema
from ringless_server.registry.fingerprint import fingerprint, seed_mark, weights_mark
from ringless_server.registry.provenance import TrainedDetector, TrainedVoice
from ringless_server.registry.training_files import TrainingFiles, file_in, read_seen, write_seen
from ringless_server.registry.training_setup import making
from ringless_server.study.folder import Study
from ringless_server.training.request import Request, take_files, weights_of
from ringless_server.training.warm_start import descent, start_from
from ringless_shared.errors import RinglessError, TooLittleData
from ringless_shared.protocol.bundle import VoiceSpec
from ringless_shared.records import DUET

Source = TypeVar("Source")
_MEASURED = 80


def _some_clips[Source](
    sources: list[Source], groups: list[str], read: Callable[[Source], Iterable[Clip]]
) -> Iterator[Clip]:
    for index in spread(np.array(groups), _MEASURED):
        with suppress(RinglessError):
            yield from read(sources[index])


def retrain_detector(
    study: Study, job: Job, request: Request, before: TrainedDetector | None
) -> TrainedDetector | None:
    as_of, draft, group, asked, _ = request
    examples, settings = examples_for(study, as_of, group), study.settings.detector
    calls = [one for one in examples if one.kinds]
    if not calls and not asked:
        return before
    if not calls or all(one.kind for one in examples):
        raise TooLittleData("the detector needs examples of calls and of noise. See `ringless import sounds`.")
    listed = [(one.path.name, one.kind, one.selections) for one in examples]
    mark = fingerprint(listed, study.settings.sound, settings, job.steps, *seed_mark(job.seed))
    if before and before.fingerprint == mark and before.spec.model.endswith(job.format):
        return before
    shape = infer_shape(study.settings.sound, _some_clips(calls, [min(one.kinds) for one in calls], Example.calls))
    job = replace(job, folder=job.folder / f"detector-{mark}")
    trained, held = split_examples(examples)
    spec, figures, notes = train_detector(job, settings, detector_input(shape), trained, held)
    uses = [(one, "training") for one in trained] + [(one, "validation") for one in held]
    write_seen(draft, "detector", (TrainingFiles(file_in(study, one.path), None, NO_DAY, use) for one, use in uses))  # type: ignore[arg-type]
    how = making(job, as_of, detector=settings, sound=study.settings.sound)
    shutil.copy(job.folder / spec.model, draft)
    return TrainedDetector(
        fingerprint=mark, trial=job.steps is not None, notes=notes, making=how, spec=spec, figures=figures
    )


def retrain_voice(
    study: Study, job: Job, settings: VoiceSettings, request: Request, before: TrainedVoice | None
) -> TrainedVoice | None:
    as_of, draft, group, asked, fresh = request
    found = candidates(study, as_of, group)
    labelled = [one for one in found if one.individual and one.kind != DUET]
    if not labelled and (found or asked) and not before:
        raise TooLittleData("no call is labelled yet. See `ringless import nests` and `ringless import calls`.")
    if not labelled:
        return before
    with study.store.connect() as connection:
        noise = select(schema.sounds.c.id).where(schema.sounds.c.purpose == "background", schema.sounds.c.imported)
        imported = sorted(connection.scalars(noise.where(schema.sounds.c.arrived <= as_of)))
    listed = [(one.row.id, one.individual, one.kind, one.row.day, one.row.song) for one in labelled]
    mark = fingerprint(
        listed, imported, study.settings.sound, settings, weights_mark(job.weights), job.steps, *seed_mark(job.seed)
    )
    same = (
        before and before.fingerprint == mark and all(one.model.endswith(job.format) for one in before.specs.values())
    )
    if before and same and not (fresh and before.gone_on):
        return before
    names = [str(one.individual) for one in labelled]
    shape = infer_shape(study.settings.sound, _some_clips(labelled, names, lambda one: [clip_of(study, one.row)]))
    chosen, notes = choose(study, found, detector_input(shape), settings.least_snr)
    calls = as_calls(study, chosen, backgrounds(study, as_of, 2 * detector_input(shape).call_seconds))
    if not calls.backgrounds:
        notes.append(
            "There is no background to mix in, so the model may learn places. See `ringless import background`."
        )
    # KiwiNet has a network for each sex. `compact` shares one, which then has more birds to learn from.
    kinds = np.unique(calls.kinds).tolist()
    specs, figures, obstacles, seen = dict[str, VoiceSpec](), [], [], []
    how, earlier, start, went_on = (
        making(job, as_of, voice=settings, sound=study.settings.sound),
        read_seen(draft, "voice"),
        None,
        False,
    )
    last = next(iter(before.specs.values())) if before else None
    if before and last and not fresh:
        now = [one.seen(study, "training") for one in chosen]
        start = start_from(before, before.figures[0], weights_of(draft, last), how, earlier, now)
    for number, served in enumerate([[kind] for kind in kinds] if settings.recipe == "kiwinet" else [kinds]):
        own = replace(
            job, folder=job.folder / f"voice-{mark}" / fingerprint(calls.files, number, start and last and last.input)
        )
        which = np.isin(calls.kinds, served)
        try:
            training = VoiceTraining(
                own, settings, shape, calls.only(which), f"voice-{number}", last.input if start and last else None
            )
            made, measured = training.run(start)
        except TooLittleData as error:
            obstacles.append(f"for {' and '.join(served)}, {error}" if len(served) < len(kinds) else str(error))
            continue
        for spec in made.values():
            take_files(training.folder, draft, spec)
        for index, held in zip(np.flatnonzero(which), training.held_out, strict=True):
            seen.append(chosen[index].seen(study, "validation" if held else "training"))
        went_on = training.went_on
        specs |= made
        figures.append(measured)
    if not specs:
        raise TooLittleData(" ".join([*(obstacles or ["no labelled call is fit to learn from."]), *notes]))
    notes += [f"Not trained: {obstacle}" for obstacle in obstacles]
    counts, seen = descent(before, went_on, earlier, seen)
    write_seen(draft, "voice", seen)
    return TrainedVoice(
        **counts, fingerprint=mark, trial=job.steps is not None, notes=notes, making=how, specs=specs, figures=figures
    )
