"""Two detectors on the same examples of calls and noise."""

from contextlib import suppress

import numpy as np

from ringless_models.splits import NO_DAY, spread
from ringless_models.training.detector.examples import check_example
from ringless_server.datasets.detector import examples_for
from ringless_server.evaluation.judgement import MOST_CASES, Answer, judge
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.progress import progress
from ringless_server.registry.decision import Finding
from ringless_server.registry.training_files import TrainingFile, file_in
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError


def compare_detectors(study: Study, group: str, old: BundleUnderTest, new: BundleUnderTest) -> Finding | None:
    """File by file, since examples seldom have a date. Kinds that only one of them knows are left out."""
    before, after = old.manifest.detector, new.manifest.detector
    if not before or old.identity(before) == new.identity(after):
        return None
    if not after:
        return Finding(outcome="worse", text="It lacks the detector that the running bundle has.")

    def offered(as_of: float) -> list[TrainingFile]:
        return [
            TrainingFile(file_in(study, example.path), None, NO_DAY, "training")
            for example in examples_for(study, as_of, group)
        ]

    trained = {
        file.file for own in (old, new) for file in own.training_files("detector", offered) if file.use == "training"
    }
    kinds = set(before.kinds) & set(after.kinds)
    fresh = [
        example
        for example in examples_for(study, np.inf, group)
        if file_in(study, example.path) not in trained and set(example.kinds) <= kinds
    ]
    fresh = [
        fresh[index] for index in spread(np.array([" ".join(sorted(example.kinds)) for example in fresh]), MOST_CASES)
    ]
    answers: list[list[Answer]] = [[], []]
    for example in progress(fresh, "Comparing with the running detector", len(fresh)):
        with suppress(RinglessError):
            checks = [check_example(own.listener.detector, example) for own in (old, new) if own.listener.detector]
            for given, (hits, false, _) in zip(answers, checks, strict=True):
                given.append(Answer(float(np.mean([hit for _, hit in hits] or [not false])), false > 0))
    return judge(
        "Detector", "examples that neither trained on", answers[0], answers[1], ("heard rightly", "with a false call")
    )
