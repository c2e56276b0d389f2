"""The part of a retrain that finds calls in sound."""

import shutil
from dataclasses import replace

from ringless_models.splits import NO_DAY
from ringless_models.training.detector.examples import Example
from ringless_models.training.detector.trainer import split_examples, train_detector
from ringless_models.training.loop import Job
from ringless_models.training.voice.sound_shape import detector_input, infer_shape
from ringless_server.datasets.detector import examples_for
from ringless_server.datasets.voice import some_clips
from ringless_server.registry.fingerprint import fingerprint, seed_mark
from ringless_server.registry.provenance import TrainedDetector
from ringless_server.registry.training_files import TrainingFile, Use, file_in, write_training_files
from ringless_server.study.folder import Study
from ringless_server.training.request import Request, setup_of
from ringless_shared.errors import TooLittleData


def retrain_detector(
    study: Study, job: Job, request: Request, before: TrainedDetector | None
) -> TrainedDetector | None:
    as_of, draft, group, asked, _ = request
    examples, settings = examples_for(study, as_of, group), study.settings.detector
    calls = [example for example in examples if example.kinds]
    if not calls and not asked:
        return before
    if not calls or all(example.kind for example in examples):
        raise TooLittleData("the detector needs examples of calls and of noise. See `ringless import sounds`.")
    listed = [(example.path.name, example.kind, example.selections) for example in examples]
    mark = fingerprint(listed, study.settings.sound, settings, job.steps, *seed_mark(job.seed))
    if before and before.fingerprint == mark and before.spec.model.endswith(job.format):
        return before
    shape = infer_shape(
        study.settings.sound, some_clips(calls, [min(example.kinds) for example in calls], Example.calls)
    )
    job = replace(job, folder=job.folder / f"detector-{mark}")
    trained, held = split_examples(examples)
    spec, figures, notes = train_detector(job, settings, detector_input(shape), trained, held)
    uses: dict[Use, list[Example]] = {"training": trained, "validation": held}
    files = [
        TrainingFile(file_in(study, example.path), None, NO_DAY, use) for use, own in uses.items() for example in own
    ]
    write_training_files(draft, "detector", files)
    setup = setup_of(job, as_of, detector=settings, sound=study.settings.sound)
    shutil.copy(job.folder / spec.model, draft)
    return TrainedDetector(
        fingerprint=mark, trial=job.steps is not None, notes=notes, setup=setup, spec=spec, figures=figures
    )
