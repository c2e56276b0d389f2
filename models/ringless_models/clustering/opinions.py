"""Asking several mixtures how the calls divide among birds, with a search that is as large as the birds are many."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import euclidean_distances

from ringless_models.clustering.islands import count_islands
from ringless_models.clustering.mixture import Division, chance_silhouettes, divisions
from ringless_models.clustering.voices import joined
from ringless_models.gallery import unit

_USUAL_CLUSTERS, _MOST_CLUSTERS, _SPARE = 150, 1300, 1.3
"""A search starts from so many clusters. It is made again with twice as many if it ends with too few to spare."""

_USUAL_CORE, _CORE_A_CLUSTER = 1000, 4
_FEWEST_OPINIONS = 5
_SAMPLE_SHARE = 0.9
_FEW_FEATURES, _MOST_DIMENSIONS, _VARIANCE_KEPT = 8, 16, 0.97
_NEARLY_AS_GOOD = 0.01
_THRIFTY, _GENEROUS = (1.1, 0.95), (0.75, 0.42)
"""The opinions differ on what a further cluster costs, and on the gap under which two of embeddings are one bird."""

_FINEST_GAP = 0.25
"""Two clusters of embeddings that are this far apart could still be two birds."""


@dataclass(frozen=True)
class Opinions:
    """`votes` has a row for each opinion, with its cluster for each of the `points`. They were fitted to the `core`.

    For measurements, `other_counts` fitted nearly as well as an opinion's best. For embeddings, `directions` are the
    unit vectors, and `finer_votes` keep apart all the clusters that could be two birds.
    """

    points: np.ndarray
    directions: np.ndarray | None
    core: np.ndarray
    votes: np.ndarray
    other_counts: list[int]
    finer_votes: list[np.ndarray]
    at_limit: bool


def _principal_components(features: np.ndarray, standardise: bool) -> np.ndarray:
    """The widest first. A few features stay as they are."""
    centred = (features - features.mean(0))[:, np.ptp(features, axis=0) > 0]
    if standardise:
        centred /= centred.std(0)
    if centred.shape[1] <= _FEW_FEATURES:
        return centred
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
    return centred @ axes[:, : np.searchsorted(np.cumsum(variances) / variances.sum(), _VARIANCE_KEPT) + 1]


class _Search:
    """For up to `clusters` birds. More birds need more calls to fit to, and more dimensions to lie apart in."""

    def __init__(self, components: np.ndarray, directions: np.ndarray | None, clusters: int) -> None:
        points = components[:, : round(_MOST_DIMENSIONS * max(1, clusters / _USUAL_CLUSTERS) ** 0.75)]
        self.points, self.core = points / np.sqrt(np.square(points).mean()), np.arange(len(points))
        if len(points) > (size := max(_USUAL_CORE, _CORE_A_CLUSTER * clusters)):
            # Sampling by distance reaches the birds that seldom call.
            self.core = np.unique(kmeans_plusplus(self.points, size, random_state=0, n_local_trials=1)[1])
        self._directions, self._random = directions, np.random.default_rng(0)
        self._gaps = euclidean_distances(self.points[self.core].astype(np.float32))
        self._chance = chance_silhouettes(self.points[self.core], clusters)
        self.other_counts: list[int] = []
        self.finer_votes: list[np.ndarray] = []

    def _quality(self, division: Division) -> float:
        return division.merit if self._directions is None else division.evidence

    def vote(self, thrift: float, same_bird: float) -> np.ndarray:
        sample = self._random.permutation(len(self.core))[: round(_SAMPLE_SHARE * len(self.core))]
        found = list(divisions(self.points[self.core], sample, self._gaps, self._chance, thrift))
        best = max(found, key=self._quality)
        vote = best.mixture.labels(self.points)
        if self._directions is not None:
            self.finer_votes.append(joined(self._directions, vote, _FINEST_GAP))
            return joined(self._directions, self.finer_votes[-1], same_bird)
        self.other_counts += [
            len(other.mixture.sizes) for other in found if other.merit >= best.merit - _NEARLY_AS_GOOD
        ]
        return vote


def gather_opinions(features: np.ndarray, embeddings: bool, wanted: int) -> Opinions:
    """A large search asks for fewer opinions than are `wanted`, since each costs far more."""
    components, directions = _principal_components(features, not embeddings), unit(features) if embeddings else None
    third = max(2, round(_SAMPLE_SHARE * len(features)) // 3)  # Unless islands show it, a bird takes three calls.
    islands = round(_SPARE * count_islands(components))
    most = min(_MOST_CLUSTERS, max(third, min(islands, round(0.8 * len(features)))))
    clusters = min(most, max(islands, min(_USUAL_CLUSTERS, third)))
    while True:
        search = _Search(components, directions, clusters)
        votes = [search.vote(*_THRIFTY)]
        crowded = _SPARE * int((np.bincount(votes[0]) > 1).sum()) > 1.1 * clusters
        if not crowded or clusters == most:
            break
        clusters = min(most, 2 * clusters)
    count = min(wanted, max(_FEWEST_OPINIONS, round(wanted * _USUAL_CLUSTERS / clusters)))
    votes += [search.vote(*leaning) for leaning in np.linspace(_THRIFTY, _GENEROUS, count)[1:]]
    at_limit = clusters == _MOST_CLUSTERS and (crowded or islands > 1.1 * clusters)
    return Opinions(
        search.points, directions, search.core, np.array(votes), search.other_counts, search.finer_votes, at_limit
    )
