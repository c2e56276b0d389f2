"""Counting birds from their calls' features, with the same answer in any order."""

from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from ringless_models.lamda import UNASSIGNED
from ringless_models.mixture import chance_silhouettes, divisions

_CORE = 1000
_SAMPLE_SHARE = 0.9
_FEW_FEATURES, _MOST_DIMENSIONS, _VARIANCE_KEPT = 8, 16, 0.97
_FEWEST_TO_DIVIDE = 6
_PLACED = 0.35
_OUTLIER = 4
"""In a cluster's own spreads."""

_NEARLY_AS_GOOD = 0.01


def _points(features: np.ndarray, standardise: bool) -> np.ndarray:
    centred = (features - features.mean(0))[:, np.ptp(features, axis=0) > 0]
    if standardise:
        centred /= centred.std(0)
    if centred.shape[1] > _FEW_FEATURES:
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
        enough = np.searchsorted(np.cumsum(variances) / variances.sum(), _VARIANCE_KEPT) + 1
        centred = centred @ axes[:, : min(enough, _MOST_DIMENSIONS)]
    return centred / np.sqrt(np.square(centred).mean())


class Census(ClusterMixin, BaseEstimator):
    """Several mixtures each see most of the calls. Calls that most of them put together are one bird.

    `standardise` gives each feature the same spread: leave it on for measurements in different units, and turn it
    off for embeddings. A group of under `least_calls` is not counted, though it raises the interval's top.

    `labels_` numbers the birds from the most heard, with -1 for calls that cannot be placed. `nearest_` is the best
    bird either way, and `agreement_` the share of the opinions that put the call with that bird's others.
    `interval_` spans the counts that the opinions found about as good as their best.
    """

    def __init__(self, standardise: bool = True, least_calls: int = 3, opinions: int = 21) -> None:
        self.standardise = standardise
        self.least_calls = least_calls
        self.opinions = opinions

    def fit(self, X: Any, y: Any = None) -> Self:
        # Sorting the rows is what makes their order irrelevant, and a repeated row is no further evidence.
        features, rows = np.unique(validate_data(self, X, dtype=np.float64), axis=0, return_inverse=True)
        if len(features) < _FEWEST_TO_DIVIDE:
            self.count_, self.interval_ = 1, (1, len(features))
            nearest, agreement, placed = np.zeros(len(features), int), np.zeros(len(features)), len(features) == 1
        else:
            with threadpool_limits(1):  # The matrices are small, and sums must not depend on the number of cores.
                nearest, agreement, placed = self._divide(_points(features, self.standardise))
        rows = rows.ravel()
        self.nearest_, self.agreement_ = nearest[rows], agreement[rows]
        self.labels_ = np.where(placed, nearest, UNASSIGNED)[rows]
        return self

    def _divide(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
        core = np.arange(len(points))
        if len(points) > _CORE:  # Sampling by distance reaches the birds that seldom call.
            core = np.unique(kmeans_plusplus(points, _CORE, random_state=0, n_local_trials=1)[1])
        votes, remoteness, counts = self._ask(points, core)
        groups = fcluster(linkage(pdist(votes[:, core].T, "hamming"), "average"), 0.5, "distance") - 1
        # How much of each group shares a cluster with each call, over the opinions.
        members = (groups[:, None] == np.unique(groups)) / np.bincount(groups)
        affinity = sum(((np.arange(vote.max() + 1)[:, None] == vote[core]) @ members)[vote] for vote in votes)
        affinity = np.asarray(affinity) / len(votes)
        sizes = np.bincount(affinity.argmax(1), minlength=members.shape[1])
        birds = np.argsort(-sizes, kind="stable")[: max(1, (sizes >= self.least_calls).sum())]
        self.count_ = len(birds)
        low, high = np.quantile(counts, [0.05, 0.95], method="nearest")
        self.interval_ = max(1, min(int(low), self.count_)), max(int(high), int((sizes > 0).sum()))
        agreement = affinity[:, birds].max(1)
        return affinity[:, birds].argmax(1), agreement, (agreement >= _PLACED) & (remoteness < _OUTLIER**2)

    def _ask(self, points: np.ndarray, core: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """Each opinion's cluster for each call, how far each call lies from its cluster, and the plausible counts."""
        random, gaps = np.random.default_rng(0), squareform(pdist(points[core]).astype(np.float32))
        chance, votes, remoteness, counts = chance_silhouettes(points[core]), [], [], []
        for _ in range(self.opinions):
            sample = random.permutation(len(core))[: round(_SAMPLE_SHARE * len(core))]
            found = list(divisions(points[core], sample, gaps, chance))
            merit, best = max(found, key=lambda one: one[0])
            counts += [len(other.sizes) for its, other in found if its >= merit - _NEARLY_AS_GOOD]
            distances = best.distances(points)
            votes.append(best.log_densities(distances).argmax(1))
            remoteness.append(distances.min(1) / points.shape[1])
        return np.array(votes), np.median(remoteness, axis=0), counts
