"""The range of counts that a census cannot rule out."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ringless_models.clustering.mixture import membership
from ringless_models.clustering.opinions import Opinions

_CLEAR, _BLURRED = 0.25, 0.75
"""A call's distance from the nearest bird over that from the next, where there is no doubt and where it is greatest."""

_FEWER, _HIDDEN = 0.35, 2


def counted(labels: np.ndarray, least: int) -> int:
    return int((np.bincount(labels) >= least).sum())


def _doubt(opinions: Opinions, birds: np.ndarray) -> float:
    """From 0 to 1. Opinions can agree and all be wrong: where the birds found overlap, others may hide among them."""
    members = membership(birds)
    if members.shape[0] == 1:  # Only embeddings have a scale that says whether one cloud is too wide for one bird.
        return float(opinions.directions is None)
    centres = NearestNeighbors(n_neighbors=2).fit(members @ opinions.points / members.sum(1)[:, None])
    nearest, second = centres.kneighbors(opinions.points)[0].T
    return float(np.interp(np.mean(nearest / np.maximum(second, 1e-12)), (_CLEAR, _BLURRED), (0, 1)))


def plausible_counts(opinions: Opinions, birds: np.ndarray, count: int, groups: int, least: int) -> tuple[int, int]:
    """`birds` has each call's nearest of the `count` birds. `groups` includes those of under `least` calls."""
    counts = [counted(vote, least) for vote in opinions.votes] + opinions.other_counts
    low, high = np.quantile(counts, [0.05, 0.9], method="nearest")
    finer = np.median([counted(labels, least) for labels in opinions.finer_votes] or [0])
    doubt = _doubt(opinions, birds)
    fewest, most = np.floor(count * (1 - _FEWER * doubt)), np.ceil(count + (count + _HIDDEN) * doubt)
    return max(1, int(min(low, fewest))), int(min(len(birds), max(high, finer, groups, most)))
