"""Preparing a study's reference pictures, and learning on held-out days how far to believe each method."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from ringless_models.gallery import Gallery, discriminant_gallery
from ringless_models.matching.backbone import Foreground, tokens_of
from ringless_models.matching.fusion import ABSENT, Fusion, Trials, Weights, learn_fusion, learn_weights
from ringless_models.matching.index import SpotIndex, SpotWriter
from ringless_models.matching.matcher import (
    ON_ANIMAL,
    PROJECTION,
    SPOTS,
    SUMMARY,
    HeldOutFigures,
    Summary,
    gather_evidence,
    in_columns,
    votes_by_bird,
)
from ringless_models.matching.spots import Keypoints, Spots, shared_spots
from ringless_models.metrics.answers import Answers
from ringless_models.metrics.calibration import calibrate
from ringless_models.runtime import Runtime
from ringless_models.splits import Origins, day_folds, spread
from ringless_models.vision.pictures import open_picture
from ringless_shared.errors import TooLittleData
from ringless_shared.records import NOT_OURS

_FOREGROUND_SAMPLE = 40
_MOST_TRIALS = 250
"""Of each sort: pictures that the bundle's network trained on, and those that it did not."""

_TRIALS_FOR_ANGLE = 96
_BIRD_FOLDS = 5
_SHRINKAGE, _CENTRING = 0.3, 0.8
_VALIDATION_FOLD = -1

_CAUTION = 0.5
"""Of the aim for strangers. A shared background gives a few of them very many spots, which a small study misses."""


class Each(Protocol):
    def __call__[Job, Result](self, work: Callable[[Job], Result], jobs: Sequence[Job], what: str) -> Iterator[Result]:
        """Does the work for each job, and gives the results in order. `what` is for a progress bar."""


class BundleScores(NamedTuple):
    """For the reference pictures in `rows`, which the bundle's network never trained on, from its held-back gallery.

    `scores` has a column for each name. `threshold` is what the bundle found that real strangers seldom reach.
    """

    rows: np.ndarray
    scores: np.ndarray
    threshold: float


@dataclass(frozen=True)
class _References:
    names: list[str]
    origins: Origins
    birds: np.ndarray
    folds: np.ndarray
    embeddings: np.ndarray

    def projection(self, which: np.ndarray) -> Gallery:
        origins = self.origins[which]
        # When one of two birds plays a stranger, the other alone has no mean to be centred on.
        centring = _CENTRING if len(set(self.origins.individuals.tolist()) - {NOT_OURS}) > 2 else 0
        embeddings = self.embeddings[which]
        return discriminant_gallery(
            embeddings, origins.individuals, origins.days, _SHRINKAGE, centring, embeddings.shape[1]
        )

    def on_other_days(self, rows: np.ndarray) -> np.ndarray:
        """For each row, the references that it may be compared with as a known bird."""
        return self.folds[rows, None] != self.folds

    def of_other_birds(self, rows: np.ndarray) -> np.ndarray:
        return self.birds[rows, None] != self.birds

    def backbone_scores(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By a projection that was learnt without the row's day, and by one that was learnt without its bird."""
        known, strangers = np.zeros((2, len(rows), len(self.names)))
        for fold in np.unique(self.folds[rows]):
            gallery, tested = self.projection(self.folds != fold), self.folds[rows] == fold
            known[tested] = in_columns(gallery.scores(self.embeddings[rows[tested]]), gallery.names, self.names)
        groups = np.unique(self.birds, return_inverse=True)[1] % _BIRD_FOLDS
        for group in np.unique(groups[rows]):
            gallery = self.projection(groups != group).of(self.embeddings, self.origins.individuals, self.origins.days)
            tested = groups[rows] == group
            strangers[tested] = in_columns(gallery.scores(self.embeddings[rows[tested]]), gallery.names, self.names)
        return known, strangers

    def present(self, allowed: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.birds[row], minlength=len(self.names)) > 0 for row in allowed])


def _describe(
    folder: Path, crops: list[Path], sample: np.ndarray, backbone: Runtime, each: Each
) -> tuple[Foreground, np.ndarray, dict[bool, SpotIndex]]:
    """The foreground, the embeddings, and the spots both upright and at any angle."""

    def tokens(row: int) -> np.ndarray:
        return tokens_of(open_picture(crops[row]), backbone)

    sampled = dict(zip(sample.tolist(), each(tokens, sample.tolist(), "Learning where the animal is"), strict=True))
    foreground = Foreground.learn(sampled.values())

    def describe(row: int) -> tuple[np.ndarray, Spots, Spots]:
        own, keypoints = sampled[row] if row in sampled else tokens(row), Keypoints(open_picture(crops[row]))
        return foreground.embed(own), keypoints.upright(foreground.chances(own) > ON_ANIMAL), keypoints.at_any_angle()

    embeddings, writers = [], {way: SpotWriter(folder / f"upright-{way}", len(crops)) for way in (True, False)}
    for embedding, upright, turned in each(describe, range(len(crops)), "Describing the reference pictures"):
        embeddings.append(embedding)
        writers[True].add(upright)
        writers[False].add(turned)
    return foreground, np.stack(embeddings), {way: writer.finish() for way, writer in writers.items()}


def _voting_merit(references: _References, index: SpotIndex, rows: np.ndarray) -> float:
    """The right bird's mean reciprocal rank."""
    votes = index.votes([index.spots_of(row) for row in rows], references.on_other_days(rows))
    scores = np.array([votes_by_bird(row, references.birds, len(references.names)) for row in votes])
    return float((1 / (scores >= scores[np.arange(len(rows)), references.birds[rows], None]).sum(1)).mean())


def _trials(
    references: _References, index: SpotIndex, rows: np.ndarray, by_bundle: np.ndarray, each: Each
) -> tuple[Trials, Trials]:
    """Each row as a known bird on another day, and as a stranger to references that lack its bird."""
    allowed = np.stack([references.on_other_days(rows), references.of_other_birds(rows)], 1)
    present = np.array([references.present(masks) for masks in allowed])
    by_backbone = np.where(present, np.stack(references.backbone_scores(rows), 1), -1)

    def both_ways(trial: int, votes: np.ndarray) -> list[np.ndarray]:
        spots = index.spots_of(rows[trial])
        shared = cache(lambda picture: len(shared_spots(spots, index.spots_of(picture))[0]))
        return [
            gather_evidence(scores, by_bundle[trial], own_votes, references.birds, shared)
            for scores, own_votes in zip(by_backbone[trial], votes, strict=True)
        ]

    def run(trials: tuple[int, ...]) -> list[list[np.ndarray]]:
        queries = [index.spots_of(rows[trial]) for trial in trials for _ in range(2)]
        votes = index.votes(queries, np.concatenate(allowed[list(trials)]))
        return list(map(both_ways, trials, votes.reshape(len(trials), 2, -1)))

    batches = list(batched(range(len(rows)), 8, strict=False))
    evidence = np.concatenate(list(each(run, batches, "Weighing the methods on held-out days")))
    birds = references.birds[rows]
    return Trials(evidence[:, 0], present[:, 0], birds), Trials(evidence[:, 1], present[:, 1], birds)


def _as_real_strangers(strangers: Trials, threshold: float, aim: float) -> Trials:
    """A network that trained on a bird keeps it further from the others than it would a real stranger.

    So the bundle's scores are raised, until as many reach its threshold as its own strangers did.
    """
    highest = np.where(strangers.present, strangers.evidence[..., -1], -1).max(1)
    rise = max(0.0, min(threshold, 1) - float(np.quantile(highest, 1 - aim)))
    return strangers._replace(evidence=strangers.evidence + np.array(Weights(0, 0, 0, bundle=rise)))


def _answers(references: _References, rows: np.ndarray, trials: Trials, fusion: Fusion) -> Answers:
    """With scores of 2p - 1, whose Fisher's z is half the log odds."""
    scores, origins = 2 * fusion.probabilities(trials.fused(fusion.weights)) - 1, references.origins[rows]
    nearest = np.array(references.names)[trials.fused(fusion.weights).argmax(1)]
    rivals = np.where(np.arange(scores.shape[1]) == trials.birds[:, None], -1, scores).max(1)
    return Answers(rows, np.zeros(len(rows), bool), origins.individuals, origins.days, nearest, scores.max(1), rivals)


def _figures(known: Trials, answers: Answers, threshold: float, with_bundle: bool) -> HeldOutFigures:
    named = (answers.scores + 1) / 2 >= threshold
    alone = known.birds == np.where(known.present[..., None], known.evidence, ABSENT).argmax(1).T
    return HeldOutFigures(
        top1=answers.top1,
        named_rightly=answers.rate(named & answers.right),
        named_wrongly=answers.rate(named & ~answers.right),
        methods={
            method: answers.rate(hits)
            for method, hits in zip(Weights._fields, alone, strict=True)
            if with_bundle or method != "bundle"
        },
    )


def fit_matcher(
    folder: Path,
    crops: list[Path],
    origins: Origins,
    names: list[str],
    bundle: BundleScores,
    backbone: Runtime,
    aim: float,
    each: Each,
) -> None:
    """Writes what `Matcher` reads. `names` are the bundle's, and `aim` is the share of strangers that may be named."""
    places = {name: place for place, name in enumerate(names)}
    birds, folds = np.array([places[name] for name in origins.individuals.tolist()]), day_folds(origins)
    folds[bundle.rows] = _VALIDATION_FOLD
    ours = origins.individuals != NOT_OURS
    # A trial needs its own bird, and another, on other days.
    elsewhere = {fold: np.unique(birds[ours & (folds != fold)]) for fold in np.unique(folds)}
    usable = np.array(
        [len(elsewhere[fold]) > 1 and bird in elsewhere[fold] for bird, fold in zip(birds, folds, strict=True)]
    )
    if not usable.any():
        raise TooLittleData("the best answer needs pictures of 2 birds, from more than one day or visit")
    sorts = [np.flatnonzero(usable & ((folds == _VALIDATION_FOLD) == fair)) for fair in (True, False)]
    rows = np.concatenate([sort[spread(birds[sort], _MOST_TRIALS)] for sort in sorts])
    fair = folds[rows] == _VALIDATION_FOLD

    foreground, embeddings, indices = _describe(folder, crops, spread(birds, _FOREGROUND_SAMPLE), backbone, each)
    references = _References(names, origins, birds, folds, embeddings)
    some = rows[spread(birds[rows], _TRIALS_FOR_ANGLE)]
    upright = max(indices, key=lambda way: _voting_merit(references, indices[way], some))
    by_bundle = np.zeros((len(crops), len(names)), np.float32)
    by_bundle[bundle.rows] = bundle.scores
    known, strangers = _trials(references, indices[upright], rows, by_bundle[rows], each)

    weights = learn_weights(known, fair)
    if weights.bundle:
        rows, known = rows[fair], known.only(fair)
        strangers = _as_real_strangers(strangers.only(fair), bundle.threshold, aim)
    fusion = learn_fusion(weights, known, strangers)
    answers, count = _answers(references, rows, known, fusion), len(np.unique(birds[ours]))
    as_strangers = _answers(references, rows, strangers, fusion)
    calibration = calibrate(answers, as_strangers, aim * _CAUTION, count / (count - 1))
    # No bird is named that is more likely to be another.
    threshold = max(0.5, (calibration.threshold + 1) / 2)

    indices.clear()  # Windows cannot move a file that is mapped.
    (folder / f"upright-{upright}").rename(folder / SPOTS)
    shutil.rmtree(folder / f"upright-{not upright}")
    references.projection(np.ones(len(birds), bool)).save(folder / PROJECTION)
    summary = Summary(
        names=names,
        birds=birds.tolist(),
        foreground=foreground,
        upright=upright,
        fusion=fusion,
        threshold=threshold,
        figures=_figures(known, answers, threshold, bool(weights.bundle)),
    )
    (folder / SUMMARY).write_bytes(summary.model_dump_json().encode())
