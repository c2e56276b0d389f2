"""Counting birds from their calls' features, with the same answer in any order."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from ringless_models.clustering.lamda import UNASSIGNED
from ringless_models.clustering.mixture import chance_silhouettes, divisions
from ringless_models.clustering.voices import joinings
from ringless_models.gallery import unit

_CORE = 1000
_SAMPLE_SHARE = 0.9
_FEW_FEATURES, _MOST_DIMENSIONS, _VARIANCE_KEPT = 8, 16, 0.97
_FEWEST_TO_DIVIDE = 6
_PLACED = 0.35
_DISSENTS = np.linspace(0.5, 0.7, 9)
_NEARLY_AS_GOOD = 0.01
_THRIFTY, _GENEROUS = (1.1, 0.75), (0.75, 0.89)
"""The opinions differ on what a further cluster costs, and on the ratio at which two of embeddings are one bird."""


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

    `embeddings` says that the rows come from a model that was trained to tell birds apart by the angle between
    them. Otherwise they are measurements, in any units. A group of under `least_calls` is not counted, though it
    raises the interval's top; by default that is 2 among 16 calls, 3 among 64, 4 among 256, and so on.

    `labels_` numbers the birds from the most heard, with -1 for calls that cannot be placed. `nearest_` is the best
    bird either way, and `agreement_` the share of the opinions that put the call with that bird's others.
    `interval_` spans the counts that the opinions found about as good as their best.
    """

    def __init__(self, embeddings: bool = False, least_calls: int | None = None, opinions: int = 21) -> None:
        self.embeddings = embeddings
        self.least_calls = least_calls
        self.opinions = opinions

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        # Sorting the rows is what makes their order irrelevant, and a repeated row is no further evidence.
        features, rows = np.unique(validate_data(self, X, dtype=np.float64), axis=0, return_inverse=True)
        self._least = self.least_calls or max(2, int(np.log2(len(features)) / 2))
        if len(features) < _FEWEST_TO_DIVIDE:
            self.count_, self.interval_ = 1, (1, len(features))
            nearest, agreement, placed = (
                np.zeros(len(features), int),
                np.zeros(len(features)),
                np.array(len(features) == 1),
            )
        else:
            with threadpool_limits(1):  # The matrices are small, and sums must not depend on the number of cores.
                nearest, agreement, placed = self._divide(features)
        rows = rows.ravel()
        self.nearest_, self.agreement_ = nearest[rows], agreement[rows]
        self.labels_ = np.where(placed, nearest, UNASSIGNED)[rows]
        return self

    def _divide(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points, core = _points(features, not self.embeddings), np.arange(len(features))
        if len(points) > _CORE:  # Sampling by distance reaches the birds that seldom call.
            core = np.unique(kmeans_plusplus(points, _CORE, random_state=0, n_local_trials=1)[1])
        votes, others = self._ask(features, points, core)
        counts = [(np.bincount(vote[core]) >= self._least).sum() for vote in votes]
        tree, middle = linkage(pdist(votes[:, core].T, "hamming"), "average"), np.median(counts)
        # Opinions that each split another bird would together split them all, so their median count is a ceiling.
        cuts = (fcluster(tree, dissent, "distance") - 1 for dissent in _DISSENTS)
        groups = min(cuts, key=lambda cut: max((np.bincount(cut) >= self._least).sum(), middle))
        # How much of each group shares a cluster with each call, over the opinions.
        members = (groups[:, None] == np.unique(groups)) / np.bincount(groups)
        affinity = sum(((np.arange(vote.max() + 1)[:, None] == vote[core]) @ members)[vote] for vote in votes)
        affinity = np.asarray(affinity) / len(votes)
        sizes = np.bincount(affinity.argmax(1)[affinity.max(1) > 0], minlength=members.shape[1])
        birds = np.argsort(-sizes, kind="stable")[: max(1, (sizes >= self._least).sum())]
        self.count_ = len(birds)
        low, high = np.quantile(counts + others, [0.05, 0.95], method="nearest")
        self.interval_ = max(1, min(int(low), self.count_)), max(int(high), int((sizes > 0).sum()))
        agreement, closest = affinity[:, birds].max(1), cdist(points, members[:, birds].T @ points[core]).argmin(1)
        return np.where(agreement > 0, affinity[:, birds].argmax(1), closest), agreement, agreement >= _PLACED

    def _ask(self, features: np.ndarray, points: np.ndarray, core: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Each opinion's cluster for each call, and the counts that they found nearly as good."""
        random, gaps = np.random.default_rng(0), squareform(pdist(points[core]).astype(np.float32))
        chance, votes, others = chance_silhouettes(points[core]), [], []
        directions = unit(features) if self.embeddings else None
        for thrift, same_bird in np.linspace(_THRIFTY, _GENEROUS, self.opinions):
            sample = random.permutation(len(core))[: round(_SAMPLE_SHARE * len(core))]
            found = list(divisions(points[core], sample, gaps, chance, thrift))
            best = max(found, key=lambda division: division.merit if directions is None else division.evidence)
            vote = best.mixture.labels(points)
            if directions is None:
                others += [
                    len(division.mixture.sizes) for division in found if division.merit >= best.merit - _NEARLY_AS_GOOD
                ]
            else:
                vote = next(labels for ratio, labels in joinings(directions, vote) if ratio < same_bird)
            votes.append(vote)
        return np.array(votes), others
