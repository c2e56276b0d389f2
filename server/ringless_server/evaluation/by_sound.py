"""Two bundles on the same calls, and on the same examples of calls and noise."""

from collections import defaultdict
from contextlib import suppress
from functools import cache

import numpy as np

from ringless_models.splits import NO_DAY, spread
from ringless_models.training.detector.examples import check_example
from ringless_server.datasets.detector import examples_for
from ringless_server.datasets.voice import candidates, choose, clip_of, night_of
from ringless_server.evaluation.by_sight import MOST_VISITS
from ringless_server.evaluation.judgement import Answer, answer_of, judge
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.progress import progress
from ringless_server.registry.decision import Finding
from ringless_server.registry.training_files import TrainingFiles, file_in
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.records import ANY_CALL


def compare_voices(study: Study, group: str, old: BundleUnderTest, new: BundleUnderTest) -> Finding | None:
    """A call stands for a visit, since a station names each call by itself."""
    pair, voices = [old, new], [list(one.manifest.voices.values()) for one in (old, new)]
    if not voices[0] or old.identity(*voices[0]) == new.identity(*voices[1]):
        return None
    if not voices[1]:
        return Finding(outcome="worse", text="It lacks the voice model that the running bundle has.")

    @cache
    def offered(as_of: float) -> list[TrainingFiles]:
        return [one.seen(study, "training") for one in candidates(study, as_of, group) if one.individual]

    fair, known = [], []
    for one in pair:
        seen = one.seen("voice", offered)
        fair.append({kind: one.galleries(spec.gallery, seen) for kind, spec in one.manifest.voices.items()})
        known.append({one.names(name) for gallery in one.listener.galleries.values() for name in gallery.names})
    found = candidates(study, np.inf, group)
    usable = []
    for call in choose(study, found, voices[0][0].input, study.settings.voice.least_snr)[0]:
        bird, night = str(call.individual), night_of(study, call.row)
        kinds = [call.kind if call.kind in own else ANY_CALL for own in fair]
        galleries = [own[kind](bird, night) if kind in own else None for own, kind in zip(fair, kinds, strict=True)]
        if night != NO_DAY and all(galleries):
            usable.append((call, bird, kinds, galleries))
    answers: dict[BundleUnderTest, list[Answer]] = defaultdict(list)
    chosen = spread(np.array([bird for _, bird, _, _ in usable]), MOST_VISITS)
    for index in progress(chosen, "Comparing with the running voice model", len(chosen)):
        call, bird, kinds, galleries = usable[index]
        clip = clip_of(study, call.row)
        for one, kind, gallery in zip(pair, kinds, galleries, strict=True):
            assert gallery
            answers[one].append(
                answer_of(one.names, gallery, [one.listener.voices[kind].embed(clip)], bird, known[0] & known[1])
            )
    finding = judge(
        "Voice", "calls by birds that both know, on nights that neither trained on", answers[old], answers[new]
    )
    if finding.outcome == "thin" and old.identity(*voices[0], galleries=False) == new.identity(
        *voices[1], galleries=False
    ):
        return Finding(outcome="passed", text="Voice: the networks are the same, and only the galleries differ.")
    return finding


def compare_detectors(study: Study, group: str, old: BundleUnderTest, new: BundleUnderTest) -> Finding | None:
    """File by file, since examples seldom have a date. Kinds that only one of them knows are left out."""
    before, after = old.manifest.detector, new.manifest.detector
    if not before or old.identity(before) == new.identity(after):
        return None
    if not after:
        return Finding(outcome="worse", text="It lacks the detector that the running bundle has.")

    def offered(as_of: float) -> list[TrainingFiles]:
        return [
            TrainingFiles(file_in(study, one.path), None, NO_DAY, "training")
            for one in examples_for(study, as_of, group)
        ]

    trained = {one.file for own in (old, new) for one in own.seen("detector", offered) if one.use == "training"}
    kinds = set(before.kinds) & set(after.kinds)
    fresh = [
        one
        for one in examples_for(study, np.inf, group)
        if file_in(study, one.path) not in trained and set(one.kinds) <= kinds
    ]
    fresh = [fresh[one] for one in spread(np.array([" ".join(sorted(one.kinds)) for one in fresh]), MOST_VISITS)]
    answers: list[list[Answer]] = [[], []]
    for example in progress(fresh, "Comparing with the running detector", len(fresh)):
        with suppress(RinglessError):
            checks = [check_example(one.listener.detector, example) for one in (old, new) if one.listener.detector]
            for given, (hits, false, _) in zip(answers, checks, strict=True):
                given.append(Answer(float(np.mean([hit for _, hit in hits] or [not false])), false > 0))
    return judge(
        "Detector", "examples that neither trained on", answers[0], answers[1], ("heard rightly", "with a false call")
    )
