"""From several methods' scores for each bird to one probability for each, with weights learnt on the study.

Evidence is an array of (pictures, birds, methods), the methods being those of `Weights` in order.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from ringless_models.metrics.probability import STRANGERS_SHARE
from ringless_shared.frozen import Frozen

ABSENT = -1e4
"""The fused score of a bird that is left out of a trial."""

_USUAL_WEIGHTS = 1.0, 0.0, 1.0
"""Of the backbone, the votes and the shared spots, for each standard deviation. A small study stays near these."""

_LEAST_GAIN = 2
"""In log likelihood, for the bundle's scores to be used."""

_ENOUGH_FOR_A_TIE = 50
"""With this many fair pictures, they are also used if they name as many rightly as the other methods together."""


class Weights(NamedTuple):
    backbone: float
    votes: float
    spots: float
    bundle: float


class Trials(NamedTuple):
    """Pictures of known birds, each scored against references that hold only the birds marked `present`."""

    evidence: np.ndarray
    present: np.ndarray
    birds: np.ndarray

    def only(self, which: np.ndarray) -> "Trials":
        return Trials(self.evidence[which], self.present[which], self.birds[which])

    def fused(self, weights: Weights) -> np.ndarray:
        return np.where(self.present, self.evidence @ weights, ABSENT)


class Fusion(Frozen):
    """The softmax of the weighted sums says which bird it is, and the highest sum whether it is any of them."""

    weights: Weights
    slope: float
    intercept: float

    def probabilities(self, fused: np.ndarray) -> np.ndarray:
        return softmax(fused, -1) * expit(self.slope * fused.max(-1, keepdims=True) + self.intercept)


def _ranking_weights(trials: Trials, usual: tuple[float, ...]) -> tuple[np.ndarray, float]:
    """Conditional logistic regression, drawn towards the `usual` weights. Also gives its penalised log likelihood."""
    rows = np.arange(len(trials.birds))
    spread = trials.evidence[trials.present].std(0) + 1e-6
    evidence = trials.evidence / spread

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.where(trials.present, evidence @ weights, ABSENT), 1)
        slope = np.einsum("pb,pbm->m", np.exp(logs), evidence) - evidence[rows, trials.birds].sum(0)
        return np.square(weights - usual).sum() / 2 - logs[rows, trials.birds].sum(), slope + weights - usual

    fit = minimize(loss, usual, jac=True, method="L-BFGS-B")
    return fit.x / spread, -fit.fun


def learn_weights(known: Trials, fair_to_bundle: np.ndarray) -> Weights:
    """The methods that need no training are weighed on all trials, and then their sum against the bundle's scores.

    That second step uses only the pictures that are `fair_to_bundle`, which its network never trained on.
    """
    untrained, _ = _ranking_weights(known._replace(evidence=known.evidence[..., :-1]), _USUAL_WEIGHTS)
    if fair_to_bundle.any():
        fair = known.only(fair_to_bundle)
        both = np.stack([fair.evidence[..., :-1] @ untrained, fair.evidence[..., -1]], -1)
        spread = float(both[fair.present][:, 0].std())
        _, alone = _ranking_weights(fair._replace(evidence=both[..., :1]), (spread,))
        errors = (fair.birds != np.where(fair.present[..., None], both, ABSENT).argmax(1).T).sum(1) + 1
        # Where one of the two is nearly always right, many weightings fit equally well. So they start from that one.
        usual = spread * errors[::-1] / errors.sum()
        (share, bundle), together = _ranking_weights(fair._replace(evidence=both), tuple(usual))
        ties = len(fair.birds) >= _ENOUGH_FOR_A_TIE and errors[1] <= errors[0]
        if bundle > 0 and (ties or together > alone + _LEAST_GAIN):
            return Weights._make([*(max(share, 0) * untrained).tolist(), float(bundle)])
    return Weights._make([*untrained.tolist(), 0])


def learn_fusion(weights: Weights, known: Trials, strangers: Trials) -> Fusion:
    """Platt's scaling of the highest fused score, between known birds and the same birds as strangers."""
    kept, refused = (trials.fused(weights).max(1) for trials in (known, strangers))
    centre = float(np.median(np.concatenate([kept, refused])))

    def loss(line: np.ndarray) -> float:
        slope, offset = line
        misses = np.logaddexp(0, -slope * (kept - centre) - offset).mean()
        mistakes = np.logaddexp(0, slope * (refused - centre) + offset).mean()
        return len(kept) * ((1 - STRANGERS_SHARE) * misses + STRANGERS_SHARE * mistakes) + (slope - 0.5) ** 2 / 2

    slope, offset = minimize(loss, (0.5, 0), bounds=[(0.05, None), (None, None)]).x
    return Fusion(weights=weights, slope=slope, intercept=offset - slope * centre)
