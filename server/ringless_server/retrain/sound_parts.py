"""The parts of a retrain that hear: the detector and the voice models."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from sqlalchemy import select

from ringless_models.sound.clip import Clip
from ringless_models.splits import spread
from ringless_models.training.detector_examples import Example
from ringless_models.training.detector_training import train_detector
from ringless_models.training.loop import Job
from ringless_models.training.sound_shape import detector_input, infer_shape
from ringless_models.training.voice_training import VoiceTraining
from ringless_models.training_settings import VoiceSettings
from ringless_server import schema
from ringless_server.imports.examples import NOISE
from ringless_server.retrain.fingerprint import fingerprint, weights_mark
from ringless_server.retrain.provenance import DetectorMade, VoiceMade
from ringless_server.retrain.voice_data import as_calls, backgrounds, candidates, choose, clip_of
from ringless_server.study import Study
from ringless_shared.bundle import VoiceSpec
from ringless_shared.errors import RinglessError, TooLittleData
from ringless_shared.records import ANY_CALL, DUET

Source = TypeVar("Source")
_MEASURED = 80
_MOST_CALLS_AS_EXAMPLES = 400


def _some_clips(sources: list[Source], groups: list[str], read: Callable[[Source], Iterable[Clip]]) -> Iterator[Clip]:
    for index in spread(np.array(groups), _MEASURED):
        with suppress(RinglessError):
            yield from read(sources[index])


def _examples(study: Study, as_of: float) -> list[Example]:
    """Imported calls stand in where there are no examples of calls, and imported background is noise.

    What stations send is never among them: the detector would learn its own mistakes.
    """
    sounds = schema.sounds
    query = select(sounds).where(sounds.c.imported, sounds.c.arrived <= as_of, sounds.c.start.is_(None))
    with study.store.connect() as connection:
        rows = connection.execute(query.order_by(sounds.c.utc, sounds.c.path)).all()
    noise = [row for row in rows if row.purpose == "background" or (row.purpose == "example" and row.kind == NOISE)]
    calls = [row for row in rows if row.purpose == "example" and row.kind != NOISE]
    if not calls:
        calls = [row for row in rows if row.purpose == "call" and row.kind]
        calls = calls or [row for row in rows if row.purpose == "call"]
        calls = [
            calls[one]
            for one in spread(np.array([str(Path(row.path).parent) for row in calls]), _MOST_CALLS_AS_EXAMPLES)
        ]
    return [Example(study.media / row.path) for row in noise] + [
        Example(study.media / row.path, None, tuple(map(tuple, row.selections)))
        if row.selections
        else Example(study.media / row.path, row.kind or ANY_CALL)
        for row in calls
    ]


def retrain_detector(
    study: Study, job: Job, as_of: float, draft: Path, before: DetectorMade | None, asked: bool
) -> DetectorMade | None:
    examples, settings = _examples(study, as_of), study.settings.detector
    calls = [one for one in examples if one.kinds]
    if not calls and not asked:
        return before
    if not calls or all(one.kind for one in examples):
        raise TooLittleData("the detector needs examples of calls and of noise. See `ringless import sounds`.")
    listed = [(one.path.name, one.kind, one.selections) for one in examples]
    mark = fingerprint(listed, study.settings.sound, settings, job.steps)
    if before and before.fingerprint == mark and before.spec.model.endswith(job.format):
        return before
    shape = infer_shape(study.settings.sound, _some_clips(calls, [min(one.kinds) for one in calls], Example.calls))
    job = replace(job, folder=job.folder / f"detector-{mark}")
    spec, figures, notes = train_detector(job, settings, detector_input(shape), examples)
    shutil.copy(job.folder / spec.model, draft)
    return DetectorMade(fingerprint=mark, trial=job.steps is not None, notes=notes, spec=spec, figures=figures)


def retrain_voice(
    study: Study, job: Job, settings: VoiceSettings, as_of: float, draft: Path, before: VoiceMade | None, asked: bool
) -> VoiceMade | None:
    found = candidates(study, as_of)
    labelled = [one for one in found if one.individual and one.kind != DUET]
    if not labelled and (found or asked) and not before:
        raise TooLittleData("no call is labelled yet. See `ringless import nests` and `ringless import calls`.")
    if not labelled:
        return before
    with study.store.connect() as connection:
        noise = select(schema.sounds.c.id).where(schema.sounds.c.purpose == "background", schema.sounds.c.imported)
        imported = sorted(connection.scalars(noise.where(schema.sounds.c.arrived <= as_of)))
    listed = [(one.row.id, one.individual, one.kind, one.row.day, one.row.song) for one in labelled]
    mark = fingerprint(listed, imported, study.settings.sound, settings, weights_mark(job.weights), job.steps)
    if before and before.fingerprint == mark and all(one.model.endswith(job.format) for one in before.specs.values()):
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
    specs, figures, obstacles = dict[str, VoiceSpec](), [], []
    for number, group in enumerate([[kind] for kind in kinds] if settings.recipe == "kiwinet" else [kinds]):
        own = replace(job, folder=job.folder / f"voice-{mark}" / fingerprint(calls.files, number))
        try:
            made, measured = VoiceTraining(
                own, settings, shape, calls.only(np.isin(calls.kinds, group)), f"voice-{number}"
            ).run()
        except TooLittleData as error:
            obstacles.append(f"for {' and '.join(group)}, {error}" if len(group) < len(kinds) else str(error))
            continue
        for name in {name for spec in made.values() for name in (spec.model, spec.gallery)}:
            shutil.copy(own.folder / name, draft)
        specs |= made
        figures.append(measured)
    if not specs:
        raise TooLittleData(" ".join([*(obstacles or ["no labelled call is fit to learn from."]), *notes]))
    notes += [f"Not trained: {obstacle}" for obstacle in obstacles]
    return VoiceMade(fingerprint=mark, trial=job.steps is not None, notes=notes, specs=specs, figures=figures)
