"""How good a finder is, and the thresholds that make it best."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ringless_models.vision.boxes import overlaps, pair_off
from ringless_models.vision.finder import Finder, Found
from ringless_models.vision.outlines import Outline, Outlined
from ringless_models.vision.pictures import open_picture
from ringless_shared.frozen import Frozen

LOWEST = 0.1
_LONE_KEPT, _CROWDS_PASSED, _ENOUGH_CROWDS = 0.97, 0.05, 20


class FinderFigures(Frozen):
    """At IoU 0.5. A figure is None where the pictures hold nothing to measure it on."""

    pictures: int
    birds: int
    precision: float
    recall: float
    f1: float
    mask_iou: float | None
    crowds: int
    crowds_passed: int
    lone: int
    lone_kept: int
    empty: int
    empty_with_bird: int


@dataclass(frozen=True)
class Attempt:
    """One picture: each find's score, whether it is a real bird and its mask's IoU (NaN if there is none)."""

    birds: int
    scores: np.ndarray
    right: np.ndarray
    mask_ious: np.ndarray

    def alone(self, threshold: float, doubt: float) -> bool:
        return bool((self.scores >= threshold).sum() == 1 and (self.scores >= doubt).sum() == 1)


def _mask_iou(found: Found, outline: Outline, width: int, height: int) -> float:
    left, top, right, bottom = np.rint(found.box).astype(int)
    drawn = np.zeros((height, width), bool)
    if right > left and bottom > top:
        drawn[top:bottom, left:right] = np.asarray(found.mask(right - left, bottom - top)) > 0
    truth = outline.mask(width, height)
    return (drawn & truth).sum() / max(1, (drawn | truth).sum())


def attempt(finder: Finder, examples: Iterable[Outlined]) -> list[Attempt]:
    attempts = []
    for example in examples:
        picture = open_picture(example.path)
        finds = finder.find(picture, LOWEST)
        sure = [outline for outline in example.outlines if outline.sure]
        unsure = [outline.box for outline in example.outlines if not outline.sure]
        boxes, scores = [find.box for find in finds], np.array([find.score for find in finds])
        right, mask_ious = np.zeros(len(finds), bool), np.full(len(finds), np.nan)
        fit = overlaps(boxes, [outline.box for outline in sure])
        # The surest find claims a bird first, so that the pairs hold at every threshold.
        for find, bird in pair_off((fit >= 0.5) * (1 + scores[:, None] + fit / 1000), 1):
            right[find] = True
            if sure[bird].polygons:
                mask_ious[find] = _mask_iou(finds[find], sure[bird], *picture.size)
        counted = right | ~(overlaps(boxes, unsure) >= 0.5).any(1)
        attempts.append(Attempt(len(sure), scores[counted], right[counted], mask_ious[counted]))
    return attempts


def measure(attempts: list[Attempt], threshold: float, doubt: float) -> FinderFigures:
    kept = np.concatenate([attempt.scores for attempt in attempts]) >= threshold
    right = int(np.concatenate([attempt.right for attempt in attempts])[kept].sum())
    mask_ious = np.concatenate([attempt.mask_ious for attempt in attempts])[kept]
    birds = sum(attempt.birds for attempt in attempts)
    empty, lone, crowds = ([attempt for attempt in attempts if min(attempt.birds, 2) == count] for count in range(3))
    return FinderFigures(
        pictures=len(attempts),
        birds=birds,
        precision=right / max(1, kept.sum()),
        recall=right / max(1, birds),
        f1=2 * right / max(1, birds + kept.sum()),
        mask_iou=None if np.isnan(mask_ious).all() else float(np.nanmean(mask_ious)),
        crowds=len(crowds),
        crowds_passed=sum(attempt.alone(threshold, doubt) for attempt in crowds),
        lone=len(lone),
        lone_kept=sum(attempt.alone(threshold, doubt) for attempt in lone),
        empty=len(empty),
        empty_with_bird=sum(bool((attempt.scores >= threshold).any()) for attempt in empty),
    )


def choose_thresholds(attempts: list[Attempt]) -> tuple[float, float]:
    """The threshold for a bird, and the doubt, at which a second find stops a picture from being labelled.

    New places bring false finds with middling scores. So the threshold is high among those with the best F1, and the
    doubt is only as far below it as catches crowds that would otherwise pass as one bird.
    """
    levels = np.arange(0.2, 0.71, 0.025)
    f1 = np.array([measure(attempts, level, level).f1 for level in levels])
    threshold = float(np.quantile(levels[f1 >= f1.max() - 0.01], 0.75))
    rules = {
        doubt: measure(attempts, threshold, doubt) for doubt in np.linspace(threshold, threshold - 0.1, 5).tolist()
    }
    affordable = [doubt for doubt, rule in rules.items() if rule.lone_kept >= _LONE_KEPT * rules[threshold].lone_kept]
    safe = (
        doubt
        for doubt, rule in rules.items()
        if doubt in affordable and rule.crowds >= _ENOUGH_CROWDS and rule.crowds_passed <= _CROWDS_PASSED * rule.crowds
    )
    return round(threshold, 3), round(next(safe, affordable[-1]), 3)
