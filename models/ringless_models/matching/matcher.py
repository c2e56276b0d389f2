"""Comparing a crop with a study's reference pictures, which `fitting` has prepared in a folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from ringless_models.gallery import Gallery
from ringless_models.matching.backbone import Foreground, tokens_of
from ringless_models.matching.fusion import ABSENT, Fusion
from ringless_models.matching.index import SpotIndex
from ringless_models.matching.spots import Keypoints, Spots, shared_spots
from ringless_models.metrics.rate import Rate
from ringless_models.runtime import Runtime
from ringless_shared.frozen import Frozen

SUMMARY = "matcher.json"
PROJECTION = "projection.npz"
SPOTS = "spots"

ON_ANIMAL = 0.3
"""Spots are kept wherever the chance of being on the animal is above this."""

_SHORTEST, _LONGEST = 288, 448
_MOST_VOTED = 14
_LEADING_BIRDS = 3


class HeldOutFigures(Frozen):
    """On the reference pictures, each against those of other days. `methods` has each method's top-1 by itself."""

    top1: Rate
    named_rightly: Rate
    named_wrongly: Rate
    methods: dict[str, Rate]


class Summary(Frozen):
    """`birds` has each reference picture's place in `names`. A probability under `threshold` is `unknown`."""

    format: Literal[1] = 1
    names: list[str]
    birds: list[int]
    foreground: Foreground
    upright: bool
    fusion: Fusion
    threshold: float
    figures: HeldOutFigures


class Comparison(NamedTuple):
    """`probabilities` has an entry for each name, and `votes` for each reference picture.

    `projected` is the backbone's unit embedding, for following a bird from picture to picture.
    """

    probabilities: np.ndarray
    projected: np.ndarray
    spots: Spots
    votes: np.ndarray


class SharedSpots(NamedTuple):
    """Their places in the crop and in reference picture number `reference`."""

    reference: int
    here: np.ndarray
    there: np.ndarray


def crop_size(width: float, height: float) -> tuple[int, int]:
    """The size at which a bird of this size is compared."""
    longer = max(width, height)
    scale = min(max(longer, _SHORTEST), _LONGEST) / longer
    return max(16, round(width * scale)), max(16, round(height * scale))


def in_columns(scores: np.ndarray, scored: list[str], names: list[str]) -> np.ndarray:
    """A gallery's scores, with a column for each of `names`. A name that it lacks scores 0."""
    column = {name: place for place, name in enumerate(scored)}
    return np.pad(scores, ((0, 0), (0, 1)))[:, [column.get(name, -1) for name in names]]


def _best_of_each_bird(values: np.ndarray, birds: np.ndarray, most: int) -> np.ndarray:
    """The pictures that are among their bird's `most` highest, and above zero."""
    order = np.lexsort((-values, birds))
    rank = np.arange(len(order)) - np.searchsorted(birds[order], birds[order])
    return order[(rank < most) & (values[order] > 0)]


def _by_bird(values: np.ndarray, birds: np.ndarray, most: int, count: int) -> np.ndarray:
    best = _best_of_each_bird(values, birds, most)
    return np.sqrt(np.bincount(birds[best], values[best], count))


def votes_by_bird(votes: np.ndarray, birds: np.ndarray, count: int) -> np.ndarray:
    return _by_bird(votes, birds, 3, count)


def gather_evidence(
    by_backbone: np.ndarray, by_bundle: np.ndarray, votes: np.ndarray, birds: np.ndarray, shared: Callable[[int], int]
) -> np.ndarray:
    """A row for each bird and a column for each method. `shared` counts the spots shared with a reference picture.

    It is asked only about a short list: the pictures with most votes, and the best of the backbone's leading birds.
    """
    voted = np.argsort(-votes)[:_MOST_VOTED]
    best = _best_of_each_bird(votes, birds, 2)
    leading = best[np.isin(birds[best], np.argsort(-by_backbone)[:_LEADING_BIRDS])]
    counts = np.zeros(len(birds))
    for picture in np.union1d(voted[votes[voted] > 0], leading).tolist():
        counts[picture] = shared(picture)
    by_votes, by_spots = votes_by_bird(votes, birds, len(by_backbone)), _by_bird(counts, birds, 2, len(by_backbone))
    return np.stack([by_backbone, by_votes, by_spots, by_bundle], 1)


class Matcher:
    def __init__(self, folder: Path, backbone: Runtime) -> None:
        self.summary = Summary.model_validate_json((folder / SUMMARY).read_bytes())
        self.index = SpotIndex(folder / SPOTS)
        self._backbone, self._projection = backbone, Gallery.load(folder / PROJECTION)
        self._birds = np.array(self.summary.birds)
        self._present = np.isin(self.summary.names, self._projection.names)

    def compare(self, crop: Image.Image, by_bundle: np.ndarray) -> Comparison:
        """`crop` is of `crop_size`, and `by_bundle` is the bundle's score for each name."""
        summary, tokens, keypoints = self.summary, tokens_of(crop, self._backbone), Keypoints(crop)
        if summary.upright:
            spots = keypoints.upright(summary.foreground.chances(tokens) > ON_ANIMAL)
        else:
            spots = keypoints.at_any_angle()
        embedding = summary.foreground.embed(tokens)
        scores = self._projection.scores(embedding[None])
        (votes,) = self.index.votes([spots], np.ones((1, len(self._birds)), bool))
        evidence = gather_evidence(
            in_columns(scores, self._projection.names, summary.names)[0],
            by_bundle,
            votes,
            self._birds,
            lambda picture: len(shared_spots(spots, self.index.spots_of(picture))[0]),
        )
        fused = np.where(self._present, evidence @ summary.fusion.weights, ABSENT)
        return Comparison(summary.fusion.probabilities(fused), self._projection.project(embedding), spots, votes)

    def closest_picture(self, comparison: Comparison, name: str) -> SharedSpots | None:
        """Of this bird's reference pictures with most votes, the one that shares most spots with the crop."""
        own = np.flatnonzero(self._birds == self.summary.names.index(name))
        matches = []
        for picture in own[np.argsort(-comparison.votes[own])[:4]].tolist():
            theirs = self.index.spots_of(picture)
            here, there = shared_spots(comparison.spots, theirs)
            matches.append(SharedSpots(picture, comparison.spots.places[here], theirs.places[there]))
        return max(matches, key=lambda match: len(match.here), default=None)
