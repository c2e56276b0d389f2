"""Two finders on the same pictures, where there are no names to compare them by."""

import numpy as np

from ringless_server.datasets.picture_visits import as_visits, opened
from ringless_server.evaluation.judgement import MOST_CASES, Answer, judge
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.modalities.sight import SightModality
from ringless_server.progress import progress
from ringless_server.registry.decision import Finding
from ringless_server.study.folder import Study


def compare_finders(study: Study, group: str, old: BundleUnderTest, new: BundleUnderTest) -> Finding | None:
    """A labelled picture should at least show one bird."""
    pair, (before, after) = [old, new], (old.manifest, new.manifest)
    if before.finder and not after.finder:
        return Finding(outcome="worse", text="It lacks the finder that the running bundle has.")
    if before.sight or not before.finder or old.identity(before.finder) == new.identity(after.finder):
        return None
    pictures = [picture for picture in SightModality(study, group).testable(pair, unseen=True) if not picture.cropped]
    visits, answers = as_visits(pictures, MOST_CASES), list[list[Answer]]([[], []])
    for visit in progress(visits, "Comparing with the running finder", len(visits)):
        counts = np.array([[len(bundle.recogniser.find(picture)) for bundle in pair] for _, picture in opened(visit)])
        for given, own in zip(answers, counts.T, strict=False):
            given.append(Answer(float(np.mean(own == 1)), float(np.mean(own > 1)) / 2))
    return judge("Finder", "visits on days that neither trained on", answers[0], answers[1], ("one bird found", "more"))
