"""Full-reinforced LAMDA and its cluster validation, as Bedoya and Molles (2021) use them."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ringless_models.adequacy import log_odds, scaled, scaling

UNASSIGNED = -1
_ROWS_AT_ONCE = 512


def confident_clusters(prototypes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which clusters are individuals, by the paper's Equations 5 and 6 as printed."""
    if (sizes > 0).sum() < 2:
        return sizes > 0
    distances = cdist(prototypes[sizes > 0], prototypes[sizes > 0], "sqeuclidean")
    apart = np.sort(distances, axis=1)[:, 1].clip(1e-300)
    apart, even = apart / apart.max(), sizes[sizes > 0] / sizes.max()
    beta = np.exp(np.log(apart * even).mean())
    gamma = np.exp(apart**beta * even ** (1 - beta))
    confident = sizes > 0
    confident[sizes > 0] = (beta >= 0.5) | (gamma > gamma.mean())
    return confident


class Lamda(ClusterMixin, BaseEstimator):
    """`identify` learns a prototype for each label. `discover` then adds clusters for calls that suit none of them,
    and `census` starts from no prototype at all. Both depend on the order of the calls.

    For `discover`, rows whose label is -1 are the unlabelled calls. With `scale`, features are taken to
    [0, 1] by their range when fitted; without, they must lie there already.

    Clusters are numbered from 0, the known individuals first, in the order of `classes_`. `clusters_` holds each
    call's best cluster, and `labels_` the same with -1 where validation rejected it.
    """

    def __init__(
        self, mode: Literal["identify", "discover", "census"] = "census", passes: int | None = None, scale: bool = True
    ) -> None:
        self.mode = mode
        self.passes = passes
        self.scale = scale

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        if self.mode not in ("identify", "discover", "census"):
            raise ValueError(f"mode is identify, discover or census, not {self.mode!r}")
        if self.mode == "census":
            features = validate_data(self, X, dtype=np.float64)
            known, birds = np.zeros(len(features), bool), np.zeros(len(features), int)
        else:
            features, birds = validate_data(self, X, y, dtype=np.float64)
            known = (birds.astype(str) != str(UNASSIGNED)) | (self.mode == "identify")
        if not self.scale and (features.min() < 0 or features.max() > 1):
            raise ValueError("with scale=False, features must lie in [0, 1]")
        self.low_, self.span_ = scaling(features if self.scale else np.array([[0.0], [1.0]]))
        calls = scaled(features, self.low_, self.span_)
        self.classes_ = np.unique(birds[known])
        means = [calls[known & (birds == bird)].mean(0) for bird in self.classes_]
        fixed = np.array(means).reshape(-1, features.shape[1])
        self.prototypes_ = np.concatenate([fixed, self._new_prototypes(calls[~known], fixed)])
        self.clusters_ = self.decision_function(X).argmax(1)
        self.sizes_ = np.bincount(self.clusters_[~known], minlength=len(self.prototypes_))
        new = confident_clusters(self.prototypes_[len(fixed) :], self.sizes_[len(fixed) :])
        self.confident_ = np.concatenate([np.ones(len(fixed), bool), new])
        self.labels_ = np.where(self.confident_[self.clusters_], self.clusters_, UNASSIGNED)
        return self

    def _new_prototypes(self, calls: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        prototypes, counts = np.zeros((0, calls.shape[1])), []
        best_fixed = log_odds(calls, fixed).max(1, initial=-np.inf)
        for _ in range(self.passes or (1000 if self.mode == "discover" else 1)):
            for call, rival in zip(calls, best_fixed, strict=True):
                odds = log_odds(call[None], prototypes)[0]
                best = odds.max(initial=-np.inf)
                if max(best, rival) < 0:
                    prototypes = np.vstack([prototypes, (call + 0.5) / 2])
                    counts.append(1)
                elif best > rival:
                    cluster = odds.argmax()
                    counts[cluster] += 1
                    prototypes[cluster] += (call - prototypes[cluster]) / counts[cluster]
        return prototypes

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log odds of each call's adequacy to each cluster. Under 0, the non-informative class suits it better."""
        check_is_fitted(self)
        calls = scaled(validate_data(self, X, dtype=np.float64, reset=False), self.low_, self.span_)
        parts = np.split(calls, range(_ROWS_AT_ONCE, len(calls), _ROWS_AT_ONCE))
        return np.concatenate([log_odds(part, self.prototypes_) for part in parts])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Labels for `identify`; otherwise cluster numbers, as in `labels_`."""
        best = self.decision_function(X).argmax(1)
        return self.classes_[best] if self.mode == "identify" else np.where(self.confident_[best], best, UNASSIGNED)

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, **_: object) -> np.ndarray:
        return self.fit(X, y).predict(X)
