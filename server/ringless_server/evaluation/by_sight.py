"""Two bundles on the same visits, from whole pictures to names."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from PIL import Image

from ringless_models.gallery import Gallery
from ringless_models.splits import NO_DAY, spread
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.finder import Found
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.sight import cut_out
from ringless_server.datasets.sight import Labelled, bird_in, labelled_pictures
from ringless_server.evaluation.judgement import Answer, answer_of, judge
from ringless_server.evidence.label_rule import NO_BIRD
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.progress import progress
from ringless_server.registry.decision import Finding
from ringless_server.registry.training_files import TrainingFiles
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.records import NOT_OURS

MOST_VISITS = 600
_PICTURES_A_VISIT = 8
_VISIT_GAP_SECONDS = 60


def as_visits(pictures: list[Labelled]) -> list[list[Labelled]]:
    """Pictures with a day and no time make one visit, since they may all be from one."""
    days: dict[object, list[Labelled]] = defaultdict(list)
    for one in pictures:
        days[one.individual, one.day, one.station, bool(np.isnan(one.time))].append(one)
    visits: list[list[Labelled]] = []
    for own in days.values():
        for before, one in zip([None, *own], own, strict=False):
            if before is None or one.time - before.time > _VISIT_GAP_SECONDS:
                visits.append([])
            visits[-1].append(one)
    # Every bird has its share, however often it came.
    chosen = spread(np.array([visit[0].individual for visit in visits]), MOST_VISITS)
    return [visits[one][:: -(-len(visits[one]) // _PICTURES_A_VISIT)] for one in chosen]


def _opened(visit: list[Labelled]) -> Iterator[tuple[Labelled, Image.Image]]:
    for item in visit:
        try:
            yield item, open_picture(item.path)
        except RinglessError:
            continue


def _birds(picture: Image.Image, item: Labelled, pair: list[BundleUnderTest]) -> list[list[Found | None]] | None:
    """What each bundle finds of the labelled bird. The running finder says whether it is alone, if it sees any."""
    if item.cropped:
        return [[None], [None]]
    finders = [one.recogniser.finder for one in pair]
    bird = bird_in(picture, item, finders[0])
    if bird == NO_BIRD:
        bird = bird_in(picture, item, finders[1])
    if not isinstance(bird, Found):
        return None
    finds = [finder.find(picture) if finder else [] for finder in finders]
    return [[*[one for one in own if overlaps(one.box, bird.box)[0, 0] >= 0.3][:1]] for own in finds]


def _by_name(
    pair: list[BundleUnderTest], pictures: list[Labelled], offered: Callable[[float], list[TrainingFiles]]
) -> Finding:
    sights = [sight for one in pair if (sight := one.recogniser.sight)]
    fair = [
        one.galleries(sight.spec.gallery, one.seen("sight", offered)) for one, sight in zip(pair, sights, strict=True)
    ]
    common = set.intersection(
        *(
            set(map(one.names, Gallery.load(one.folder / sight.spec.gallery).names))
            for one, sight in zip(pair, sights, strict=True)
        )
    )
    visits = as_visits([one for one in pictures if all(gallery(one.individual, one.day) for gallery in fair)])
    answers: list[list[Answer]] = [[], []]
    for visit in progress(visits, "Comparing with the running bundle", len(visits)):
        embeddings: list[list[np.ndarray]] = [[], []]
        for item, picture in _opened(visit):
            for own, sight, birds in zip(embeddings, sights, _birds(picture, item, pair) or [[], []], strict=True):
                own += [sight.embed(cut_out(picture, bird, sight.spec.input, sight.spec.masked)) for bird in birds]
        bird, day = visit[0].individual, visit[0].day
        for one, gallery_for, own, given in zip(pair, fair, embeddings, answers, strict=True):
            if any(embeddings) and (gallery := gallery_for(bird, day)):
                given.append(answer_of(one.names, gallery, own, bird, common))
    return judge("Sight", "visits by birds that both know, on days that neither trained on", answers[0], answers[1])


def _by_count(pair: list[BundleUnderTest], pictures: list[Labelled]) -> Finding:
    """With no names to compare, a labelled picture should at least show one bird."""
    visits, answers = as_visits([one for one in pictures if not one.cropped]), list[list[Answer]]([[], []])
    for visit in progress(visits, "Comparing with the running finder", len(visits)):
        counts = np.array([[len(one.recogniser.find(picture)) for one in pair] for _, picture in _opened(visit)])
        for given, own in zip(answers, counts.T, strict=False):
            given.append(Answer(float(np.mean(own == 1)), float(np.mean(own > 1)) / 2))
    return judge("Finder", "visits on days that neither trained on", answers[0], answers[1], ("one bird found", "more"))


def compare_sight(study: Study, group: str, old: BundleUnderTest, new: BundleUnderTest) -> Finding | None:
    pair, (before, after) = [old, new], (old.manifest, new.manifest)
    if old.identity(before.finder, before.sight) == new.identity(after.finder, after.sight):
        return None
    if (before.sight and not after.sight) or (before.finder and not after.finder):
        return Finding(outcome="worse", text="It lacks a finder or sight model that the running bundle has.")
    if not before.sight and (not before.finder or old.identity(before.finder) == new.identity(after.finder)):
        return None

    @cache
    def offered(as_of: float) -> list[TrainingFiles]:
        return [one.seen(study, "training") for one in labelled_pictures(study, as_of, group)[0]]

    finders_days = {
        one.day for own in pair if own.manifest.finder for one in own.seen("finder", offered) if one.use == "training"
    }
    pictures = [
        one
        for one in labelled_pictures(study, np.inf, group)[0]
        if one.day != NO_DAY
        and one.individual != NOT_OURS
        and (one.cropped or (before.finder and one.day not in finders_days))
    ]
    finding = _by_name(pair, pictures, offered) if before.sight else _by_count(pair, pictures)
    same = old.identity(before.finder, before.sight, galleries=False) == new.identity(
        after.finder, after.sight, galleries=False
    )
    if same and finding.outcome == "thin":
        return Finding(outcome="passed", text="Sight: the networks are the same, and only the gallery differs.")
    return finding
