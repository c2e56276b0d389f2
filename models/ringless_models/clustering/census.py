"""Counting birds from their calls' features, with the same answer in any order."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from ringless_models.clustering.interval import counted, plausible_counts
from ringless_models.clustering.lamda import UNASSIGNED
from ringless_models.clustering.mixture import membership
from ringless_models.clustering.opinions import Opinions, gather_opinions

_FEWEST_TO_DIVIDE = 6
_PLACED = 0.35
_MANY_BIRDS = 40
_DISSENTS = np.linspace(0.5, 0.7, 9)


def _least_calls(votes: np.ndarray) -> int:
    """A few odd calls turn up among many, so this grows with their number, up to half of what a usual bird has.

    It stops growing where more calls mean only more birds, or a large population would lose its quieter ones.
    """
    usual = np.median([np.median(np.bincount(vote)[vote]) for vote in votes])
    return max(2, int(min(np.log2(min(votes.shape[1], _MANY_BIRDS * usual)), usual) / 2))


class Census(ClusterMixin, BaseEstimator):
    """Several mixtures each see most of the calls. Calls that most of them put together are one bird.

    `embeddings` says that the rows come from a model that was trained to tell birds apart by the angle between
    them. Otherwise they are measurements, in any units. A group of under `least_calls` is not counted, though it
    raises the interval's top. By default that is 2 among 16 calls, 3 among 64, 4 among 256, and so on, but never
    over half of what a usual bird has, and only the calls of 40 usual birds count towards it.

    `labels_` numbers the birds from the most heard, with -1 for calls that cannot be placed. `nearest_` is the best
    bird either way, and `agreement_` the share of the opinions that put the call with that bird's others.
    `interval_` is meant to hold the true count 9 times in 10. `at_limit_` says that there may be more birds than one
    census can count, which is about 1,000.
    """

    def __init__(self, embeddings: bool = False, least_calls: int | None = None, opinions: int = 21) -> None:
        self.embeddings = embeddings
        self.least_calls = least_calls
        self.opinions = opinions

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        # Sorting the rows is what makes their order irrelevant, and a repeated row is no further evidence.
        features, rows = np.unique(validate_data(self, X, dtype=np.float64), axis=0, return_inverse=True)
        if len(features) < _FEWEST_TO_DIVIDE:
            self.count_, self.interval_, self.at_limit_ = 1, (1, len(features)), False
            nearest, agreement = np.zeros(len(features), int), np.zeros(len(features))
        else:
            with threadpool_limits(1):  # The matrices are small, and sums must not depend on the number of cores.
                nearest, agreement = self._agree(gather_opinions(features, self.embeddings, self.opinions))
        rows, placed = rows.ravel(), (agreement >= _PLACED) | (len(features) == 1)
        self.nearest_, self.agreement_ = nearest[rows], agreement[rows]
        self.labels_ = np.where(placed, nearest, UNASSIGNED)[rows]
        return self

    def _agree(self, opinions: Opinions) -> tuple[np.ndarray, np.ndarray]:
        """Each call's nearest bird, and the share of the opinions that put it there."""
        votes, points, core = opinions.votes, opinions.points, opinions.core
        least = self.least_calls or _least_calls(votes)
        middle = np.median([counted(vote, least) for vote in votes])
        tree = linkage(pdist(votes[:, core].T, "hamming"), "average")
        # Each call of the core stands for those that every opinion puts with it.
        _, pattern, repeats = np.unique(votes, axis=1, return_inverse=True, return_counts=True)
        pattern = pattern.ravel()[core]
        stands_for = repeats[pattern] / np.bincount(pattern)[pattern]
        # Opinions that each split another bird would together split them all, so their median count is a ceiling.
        cuts = (fcluster(tree, dissent, "distance") for dissent in _DISSENTS)
        groups = membership(
            min(cuts, key=lambda cut: max((np.bincount(cut, stands_for).round() >= least).sum(), middle))
        )
        members = (groups / groups.sum(1)[:, None]).tocsr()
        # How much of each group shares a cluster with each call, over the opinions.
        affinity = np.zeros((len(points), groups.shape[0]), np.float32)
        for vote in votes:
            clusters = membership(vote)
            affinity += (clusters.T @ (clusters[:, core] @ members.T)).toarray() / len(votes)
        sizes = np.bincount(affinity.argmax(1)[affinity.max(1) > 0], minlength=groups.shape[0])
        birds = np.argsort(-sizes, kind="stable")[: max(1, (sizes >= least).sum())]
        agreement, closest = affinity[:, birds].max(1), cdist(points, members[birds] @ points[core]).argmin(1)
        nearest = np.where(agreement > 0, affinity[:, birds].argmax(1), closest)
        self.count_, self.at_limit_ = len(birds), opinions.at_limit
        self.interval_ = plausible_counts(opinions, nearest, self.count_, int((sizes > 0).sum()), least)
        return nearest, agreement.astype(float).round(6)
