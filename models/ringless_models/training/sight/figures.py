"""What a retrain measures about a sight model, on pictures that it never trained on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ringless_models.metrics import sight_checks
from ringless_models.metrics.identity_figures import IdentityFigures, Naming, StationTrial
from ringless_models.metrics.rate import Rate
from ringless_models.splits import Origins, spread
from ringless_models.training.candidate import Learnt
from ringless_models.vision.pictures import jpeg_text
from ringless_models.vision.sight import Sight
from ringless_shared.frozen import Frozen
from ringless_shared.protocol.bundle import Preprocessing

_PROBED = 200
_MISTAKES_SHOWN, _HEAT_MAPS = 12, 4


class Example(Frozen):
    """The pictures are base64 JPEGs."""

    file: str
    individual: str
    nearest: str
    score: float
    picture: str
    beside: str


class Accuracy(Naming):
    """The probes are on the validation days, where the unaltered pictures have the top-1 `unaltered`."""

    unaltered: Rate | None = None
    far_and_blurred: Rate
    without_legs: Rate
    background_alone: Rate
    mistakes: list[Example]
    heat_maps: list[Example]


class SightFigures(IdentityFigures):
    training_days: list[str]
    validation_days: list[str]
    accuracy: Accuracy
    station_left_out: StationTrial | None
    side_view: bool | None = None

    @property
    def naming(self) -> Naming:
        return self.accuracy


@dataclass(frozen=True)
class Crops:
    """`pixels` gives every crop at an input's size. `backdrop` gives one crop's background, with the bird hidden."""

    files: list[str]
    origins: Origins
    pixels: Callable[[Preprocessing], np.ndarray]
    backdrop: Callable[[int, Preprocessing], np.ndarray]


def measure(sight: Sight, learnt: Learnt, crops: Crops, naming: Naming) -> Accuracy:
    gallery, embeddings, pixels = learnt.gallery, learnt.embedded.plain, crops.pixels(sight.spec.input)
    validated, individuals = learnt.validated.known, crops.origins.individuals
    probed = validated[spread(validated.individuals, _PROBED)]

    def probe(views: Iterable[np.ndarray]) -> Rate:
        nearest = np.array(gallery.names)[gallery.scores(sight.embed_all(views)).argmax(1)]
        return probed.rate(nearest == probed.individuals)

    def example(row: int, nearest: str, score: float, beside: np.ndarray) -> Example:
        return Example(
            file=crops.files[row],
            individual=individuals[row],
            nearest=nearest,
            score=score,
            picture=jpeg_text(pixels[row]),
            beside=jpeg_text(beside),
        )

    def lookalike(row: int, nearest: str) -> np.ndarray:
        theirs = np.flatnonzero((individuals == nearest) & learnt.training)
        return pixels[theirs[(gallery.project(embeddings[theirs]) @ gallery.project(embeddings[row])).argmax()]]

    wrong, good = learnt.reported[~learnt.reported.right], validated[validated.right]
    wrong, good = wrong[np.argsort(-wrong.scores)[:_MISTAKES_SHOWN]], good[spread(good.individuals, _HEAT_MAPS)]
    return Accuracy(
        **dict(naming),
        unaltered=validated.top1,
        far_and_blurred=probe(sight_checks.far_and_blurred(pixels[row]) for row in probed.rows),
        without_legs=probe(sight_checks.without_legs(pixels[row]) for row in probed.rows),
        background_alone=probe(crops.backdrop(row, sight.spec.input) for row in probed.rows),
        mistakes=[
            example(row, nearest, score, lookalike(row, nearest))
            for row, nearest, score in zip(wrong.rows, wrong.nearest, wrong.scores, strict=True)
        ],
        heat_maps=[
            example(row, nearest, score, sight_checks.heat_map(sight, gallery, pixels[row]))
            for row, nearest, score in zip(good.rows, good.nearest, good.scores, strict=True)
        ],
    )
