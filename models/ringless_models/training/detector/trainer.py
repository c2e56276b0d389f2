"""From examples to a detector, and how it does on examples that it never trained on."""

from collections import Counter

import numpy as np

from ringless_models.metrics.rate import Rate
from ringless_models.metrics.sound_figures import FILES_TO_TEST, DetectorFigures
from ringless_models.runtime import load_runtime
from ringless_models.sound.detector import Detector
from ringless_models.splits import spread
from ringless_models.training.detector.examples import Example, blocks_of, check_example
from ringless_models.training.detector.recipe import DetectorRecipe
from ringless_models.training.loop import Job
from ringless_models.training_settings import DetectorSettings
from ringless_shared.errors import RinglessError, TooLittleData
from ringless_shared.protocol.bundle import DetectorSpec, SoundInput
from ringless_shared.records import DUET

_MOST_FILES = 1000
_NOISE_BLOCKS = 1500


def _measure(detector: Detector, job: Job, held: list[Example], trained: list[Example]) -> DetectorFigures:
    hits: dict[str, list[bool]] = {}
    false, seconds = 0, 0.0
    for example in job.progress(held, "Testing the detector", len(held)):
        found, mistaken, noise = check_example(detector, example)
        for kind, hit in found:
            hits.setdefault(kind, []).append(hit)
        false, seconds = false + mistaken, seconds + noise
    kinds = (
        kind for example in trained for kind in [its for _, _, its in example.selections] or [example.kind or "noise"]
    )
    rates = {kind: Rate.count(np.array(own)) for kind, own in sorted(hits.items())}
    return DetectorFigures(trained_on=Counter(kinds), found=rates, false_calls=false, noise_seconds=seconds)


def split_examples(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """The last fifth of each kind's files is held out, if there are five."""
    groups = np.array([" ".join(sorted(example.kinds)) for example in examples])
    trained, held = [], []
    for group in np.unique(groups):
        own = [examples[index] for index in np.flatnonzero(groups == group)]
        own = [own[index] for index in spread(np.zeros(len(own)), _MOST_FILES)]
        cut = len(own) - len(own) // FILES_TO_TEST
        trained += own[:cut]
        held += own[cut:]
    return trained, held


def train_detector(
    job: Job, settings: DetectorSettings, input: SoundInput, trained: list[Example], held: list[Example]
) -> tuple[DetectorSpec, DetectorFigures, list[str]]:
    """Leaves the int8 file in the job's folder."""
    kinds = {kind for example in trained for kind in example.kinds}
    kinds |= {DUET} if {"male", "female"} <= kinds else set()
    spec = DetectorSpec(model=f"detector.{job.format}", input=input, kinds=tuple(sorted(kinds)))
    blocks, notes = [], []
    most = max(1, _NOISE_BLOCKS // sum(example.kind is None for example in trained))
    for example in job.progress(trained, "Reading examples", len(trained)):
        try:
            blocks += blocks_of(example, input, list(spec.kinds), most)
        except RinglessError as error:
            notes.append(f"Left out: {error}")
    if not any(block.holds or block.labels.max() > 0 for block in blocks):
        raise TooLittleData(" ".join(["the detector has no example of a call that can be read.", *notes]))
    DetectorRecipe(job, spec, blocks, settings.steps).run()
    held = [example for example in held if example.path.exists()]
    return spec, _measure(Detector(load_runtime(job.folder / spec.model), spec), job, held, trained), notes
