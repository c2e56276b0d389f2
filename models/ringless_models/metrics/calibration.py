"""Setting the threshold for `unknown` from birds and days that a network never trained on."""

import numpy as np
from scipy import stats

from ringless_models.gallery import Gallery
from ringless_models.splits import Origins
from ringless_shared.frozen import Frozen
from ringless_shared.records import NOT_OURS

LEAST_BIRDS = 8
LEAST_STRANGER_PICTURES = 20
_NEARLY_ONE = 1 - 1e-6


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

    anchor: tuple[float, float] | None = None
    """The threshold that the strangers gave, and how like other birds the known ones then looked, as Fisher's z."""

    @property
    def newcomer_discount(self) -> float:
        return min(1, max(self.threshold, 0.01) / max(self.same_bird, 0.01))


def choose_strangers(individuals: np.ndarray, training: np.ndarray, seed: int) -> np.ndarray:
    """Which pictures show the third of the birds that play strangers; none, where there are too few."""
    names = np.setdiff1d(individuals[training], [NOT_OURS])
    chosen = np.isin(individuals, np.random.default_rng(seed).permutation(names)[: round(len(names) / 3)])
    return chosen & (len(names) >= LEAST_BIRDS and chosen.sum() >= LEAST_STRANGER_PICTURES)


def seldom_exceeded(scores: np.ndarray, individuals: np.ndarray, share: float) -> float:
    """The score that this share of other birds' pictures can be expected to exceed.

    A stranger's pictures score alike, so a few strangers are a small sample however many pictures they have,
    and their own top few per cent are too low. This is Student's prediction bound on Fisher's z of the scores,
    with the variance between birds resting on the number of birds.
    """
    names, bird = np.unique(individuals, return_inverse=True)
    z = np.arctanh(scores.astype(np.float64).clip(-_NEARLY_ONE, _NEARLY_ONE))
    means = np.bincount(bird, z) / np.bincount(bird)
    between = means.var(ddof=1) * (1 + 1 / len(names)) + 1e-12
    within = (np.bincount(bird, (z - means[bird]) ** 2) / np.bincount(bird)).mean()
    # Satterthwaite's degrees of freedom, held down because a sample of alike birds would claim too many.
    freedom = (len(names) - 1) * min(2, (1 + within / between) ** 2)
    return float(np.tanh(means.mean() + stats.t.isf(share, freedom) * np.sqrt(between + within)))


def calibrate(gallery: Gallery, known: np.ndarray, strangers: np.ndarray, origins: Origins, aim: float) -> Calibration:
    """From a rehearsal's gallery and the embeddings of known birds on other days and of strangers."""
    kept, accepted = gallery.scores(known).max(1), gallery.scores(strangers).max(1)
    steps = np.unique(np.quantile(np.concatenate([kept, accepted]), np.linspace(0, 1, 101)))
    # Each stranger against the others enrolled shows how readily an enrolled bird attracts strangers.
    enrolled = gallery.of(strangers, origins.individuals, origins.days)
    others = np.where(origins.individuals[:, None] == np.array(enrolled.names), -1, enrolled.scores(strangers))
    # The finished gallery holds the strangers too, and each bird in it is one more to be mistaken for.
    growth = 1 + len(enrolled.names) / len(gallery.names)
    return Calibration(
        threshold=seldom_exceeded(accepted, origins.individuals, aim / growth),
        aim=aim,
        strangers=enrolled.names,
        stranger_pictures=len(strangers),
        curve=[
            Point(threshold=step, known_kept=(kept >= step).mean(), strangers_accepted=(accepted >= step).mean())
            for step in steps
        ],
        same_bird=seldom_exceeded(others.max(1), origins.individuals, aim),
    )


def mistakability(gallery: Gallery, embeddings: np.ndarray, individuals: np.ndarray) -> float:
    others = np.where(individuals[:, None] == np.array(gallery.names), -1, gallery.scores(embeddings)).max(1)
    return float(np.arctanh(others.astype(np.float64).clip(-_NEARLY_ONE, _NEARLY_ONE)).mean())


def carried_over(calibration: Calibration, now: float) -> Calibration | None:
    """For a network that has gone on a little. The threshold rises by as much as birds have come to look more alike."""
    if calibration.anchor is None:
        return None
    threshold, then = calibration.anchor
    raised = np.tanh(np.arctanh(min(threshold, _NEARLY_ONE)) + max(0, now - then))
    return calibration.model_copy(update={"threshold": float(raised)})


def cautious_guess(scores: np.ndarray, right: np.ndarray, aim: float) -> Calibration:
    """Keep the surer three quarters of known birds' pictures, and no wrong answer among them."""
    return Calibration(threshold=max(float(np.quantile(scores, 0.25)), scores[~right].max(initial=0) + 1e-6), aim=aim)
