"""Setting the threshold for `unknown` from birds and days that a network never trained on."""

import numpy as np

from ringless_models.gallery import build_gallery
from ringless_models.splits import Origins
from ringless_shared.frozen import Frozen
from ringless_shared.records import NOT_OURS

LEAST_BIRDS = 5
LEAST_STRANGER_PICTURES = 20


class Point(Frozen):
    threshold: float
    known_kept: float
    strangers_accepted: float


class Calibration(Frozen):
    """With no `strangers`, the study was too small, and the threshold is only a cautious guess."""

    threshold: float
    aim: float
    strangers: list[str] = []
    stranger_pictures: int = 0
    curve: list[Point] = []
    same_bird: float = 0.85
    """The likeness to an enrolled bird that strangers reach no more often than `aim`."""

    @property
    def newcomer_discount(self) -> float:
        return min(1, max(self.threshold, 0.01) / max(self.same_bird, 0.01))


def choose_strangers(individuals: np.ndarray, training: np.ndarray, seed: int) -> np.ndarray:
    """Which pictures show the third of the birds that play strangers; none, where there are too few."""
    names = np.setdiff1d(individuals[training], [NOT_OURS])
    chosen = np.isin(individuals, np.random.default_rng(seed).permutation(names)[: round(len(names) / 3)])
    return chosen & (len(names) >= LEAST_BIRDS and chosen.sum() >= LEAST_STRANGER_PICTURES)


def _exceeded_by(scores: np.ndarray, individuals: np.ndarray, share: float) -> float:
    """The score that this share of pictures exceeds, with each bird counting equally."""
    _, bird, counts = np.unique(individuals, return_inverse=True, return_counts=True)
    order = np.argsort(-scores)
    above = np.cumsum(1 / counts[bird][order]) / len(counts)
    return float(scores[order][min(np.searchsorted(above, share, "right"), len(scores) - 1)]) + 1e-6


def calibrate(
    known: np.ndarray, strangers: np.ndarray, origins: Origins, embeddings: np.ndarray, aim: float
) -> Calibration:
    """From the best scores of known birds on other days, and of strangers, whose origins and embeddings follow."""
    threshold = _exceeded_by(strangers, origins.individuals, aim)
    steps = np.unique(np.quantile(np.concatenate([known, strangers]), np.linspace(0, 1, 101)))
    # Each stranger against the others enrolled shows how readily an enrolled bird attracts strangers.
    enrolled = build_gallery(embeddings, origins.individuals, origins.days)
    others = np.where(origins.individuals[:, None] == np.array(enrolled.names), -1, enrolled.scores(embeddings))
    return Calibration(
        threshold=threshold,
        aim=aim,
        strangers=enrolled.names,
        stranger_pictures=len(strangers),
        curve=[
            Point(threshold=step, known_kept=(known >= step).mean(), strangers_accepted=(strangers >= step).mean())
            for step in steps
        ],
        same_bird=_exceeded_by(others.max(1), origins.individuals, aim),
    )


def cautious_guess(scores: np.ndarray, right: np.ndarray, aim: float) -> Calibration:
    """Keep the surer three quarters of known birds' pictures, and no wrong answer among them."""
    return Calibration(threshold=max(float(np.quantile(scores, 0.25)), scores[~right].max(initial=0) + 1e-6), aim=aim)
