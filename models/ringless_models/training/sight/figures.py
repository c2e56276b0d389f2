"""What a retrain measures about a sight model, on pictures that it never trained on."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ringless_models.gallery import Gallery
from ringless_models.metrics import sight_checks
from ringless_models.metrics.calibration import Calibration
from ringless_models.metrics.rate import Rate
from ringless_models.splits import spread
from ringless_models.training.identity import StationTrial, nearest_names
from ringless_models.vision.pictures import jpeg_text
from ringless_models.vision.sight import Sight
from ringless_shared.frozen import Frozen

_PROBED = 300
_SHOWN = 12


class Example(Frozen):
    """The pictures are base64 JPEGs."""

    file: str
    individual: str
    nearest: str
    score: float
    picture: str
    beside: str


class Accuracy(Frozen):
    top1: Rate
    float_top1: Rate
    named_rightly: Rate
    named_wrongly: Rate
    far_and_blurred: Rate
    without_legs: Rate
    background_alone: Rate
    birds: dict[str, Rate]
    confusions: list[tuple[str, str, int]]
    mistakes: list[Example]
    heat_maps: list[Example]


class SightFigures(Frozen):
    trained_on: dict[str, int]
    training_days: list[str]
    validation_days: list[str]
    split_otherwise: dict[str, str]
    accuracy: Accuracy
    calibration: Calibration
    station_left_out: StationTrial | None
    set_aside: list[str]


@dataclass(frozen=True)
class Crops:
    """`backdrop` gives a crop's background with the bird hidden."""

    pixels: np.ndarray
    files: list[str]
    backdrop: Callable[[int], np.ndarray]


def measure(
    sight: Sight,
    gallery: Gallery,
    crops: Crops,
    individuals: np.ndarray,
    embeddings: np.ndarray,
    validation: np.ndarray,
    float_top1: Rate,
) -> Accuracy:
    nearest, scores = nearest_names(gallery, embeddings)
    right, named, tested = nearest == individuals, scores >= gallery.threshold, np.flatnonzero(validation)
    probed = tested[spread(individuals[tested], _PROBED)]

    def probe(views: Iterable[np.ndarray]) -> Rate:
        return Rate.count(nearest_names(gallery, sight.embed_all(views))[0] == individuals[probed])

    def example(one: int, beside: np.ndarray) -> Example:
        return Example(
            file=crops.files[one],
            individual=individuals[one],
            nearest=nearest[one],
            score=scores[one],
            picture=jpeg_text(crops.pixels[one]),
            beside=jpeg_text(beside),
        )

    def lookalike(one: int) -> np.ndarray:
        theirs = np.flatnonzero((individuals == nearest[one]) & ~validation)
        return crops.pixels[theirs[(gallery.looks(embeddings[theirs]) @ gallery.looks(embeddings[one])).argmax()]]

    wrong, good = tested[~right[tested]], tested[right[tested]]
    pairs = Counter(zip(individuals[wrong].tolist(), nearest[wrong].tolist(), strict=True))
    return Accuracy(
        top1=Rate.count(right[tested]),
        float_top1=float_top1,
        named_rightly=Rate.count((named & right)[tested]),
        named_wrongly=Rate.count((named & ~right)[tested]),
        far_and_blurred=probe(sight_checks.far_and_blurred(crops.pixels[one]) for one in probed),
        without_legs=probe(sight_checks.without_legs(crops.pixels[one]) for one in probed),
        background_alone=probe(crops.backdrop(one) for one in probed),
        birds={name: Rate.count(right[validation & (individuals == name)]) for name in gallery.names},
        confusions=[(*pair, count) for pair, count in pairs.most_common(20)],
        mistakes=[example(one, lookalike(one)) for one in wrong[np.argsort(-scores[wrong])][:_SHOWN]],
        heat_maps=[
            example(one, sight_checks.heat_map(sight, gallery, crops.pixels[one]))
            for one in good[spread(individuals[good], _SHOWN // 2)]
        ],
    )
