"""One opinion on how calls divide among birds: a Student mixture, merged from many clusters down to one.

Birds share a covariance, and each may stretch it along the features. Of the divisions on the way down, the best has
both Bayesian evidence and a clear silhouette. Evidence alone would split every bird that has many calls, since no
bird's calls are quite Gaussian, and the silhouette alone would lump birds into a few broad groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

_FREEDOM = 10
_TO_SPHERE = 0.5
_PRIOR_CALLS = 3
"""How many calls' worth of weight the shared spread has against a cluster's own."""

_ENOUGH_CALLS = 25
"""Past this, size no longer keeps two clusters apart, or a rare bird would go before a common one's halves join."""

_REMOTE, _MOST_REMOTE = 4, 3000
"""In a cluster's own spreads."""

_ROUNDS = 4
_EVIDENCE, _ENTROPY_COST = 0.5, 0.025
_CLEAR_ENOUGH = 0.25
"""A call's silhouette counts less and less past this, or two similar birds would gain by being taken for one."""

_CHANCE_SHARE = 0.5
_CHANCE_CALLS = 2000
_MANY, _FAR_BELOW, _LARGE_STEP = 50, 1.5, 0.7
"""Among many clusters, a division may fall so far below the best that only a much coarser one could do better."""


@dataclass(frozen=True)
class Mixture:
    whitening: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    sizes: np.ndarray
    log_volume: float

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Squared, in each cluster's own spread."""
        white, precisions = points @ self.whitening, 1 / self.variances
        terms = np.hstack([white**2, white, np.ones((len(white), 1))])
        factors = np.vstack([precisions.T, -2 * (self.means * precisions).T, (self.means**2 * precisions).sum(1)])
        # The terms nearly cancel, so only their sum can be in single precision.
        return np.maximum(terms @ factors, 0, dtype=np.float32)

    def labels(self, points: np.ndarray) -> np.ndarray:
        """Calls that are far from every cluster form clusters of their own, as those of a rare bird would."""
        distances = self.distances(points)
        labels = self.log_densities(distances).argmax(1)
        remote = np.flatnonzero(distances.min(1) > _REMOTE**2 * points.shape[1])
        labels[remote] = len(self.means) + np.arange(len(remote))
        if 1 < len(remote) <= _MOST_REMOTE:
            tree = linkage(
                points[remote] @ self.whitening / np.sqrt(self.variances.mean() * points.shape[1]), "average"
            )
            labels[remote] = len(self.means) + fcluster(tree, _REMOTE / 2, "distance")
        return labels

    def log_densities(self, distances: np.ndarray) -> np.ndarray:
        """Every bird is equally likely beforehand, so that one which calls often does not swallow the others."""
        constants = np.log(len(self.means)) + self.log_volume + np.log(self.variances).sum(1) / 2
        logs = np.log(1 + distances / _FREEDOM)
        logs *= -(_FREEDOM + self.means.shape[1]) / 2
        logs -= constants.astype(np.float32)
        return logs


class Division(NamedTuple):
    merit: float
    evidence: float
    mixture: Mixture


def _fit(points: np.ndarray, shares: np.ndarray) -> tuple[Mixture, np.ndarray, float]:
    """A few rounds of EM from each call's share in each cluster. Gives the new shares and the log likelihood too."""
    count, dimensions = points.shape
    trust, spreads = np.ones_like(shares), np.ones(shares.shape[1])
    for _ in range(_ROUNDS):
        sizes, weights = shares.sum(0).astype(float), (shares * trust).astype(float)
        if not (alive := sizes > 0.6).all():
            sizes, weights, spreads = sizes[alive], weights[:, alive], spreads[alive]
        totals, freedom = weights.sum(0), max(1, count - len(sizes))
        means = weights.T @ points / totals[:, None]
        within = ((points.T * (weights @ (1 / spreads))) @ points - (means.T * (totals / spreads)) @ means) / freedom
        shrink = max(_TO_SPHERE, dimensions / (dimensions + freedom))
        within = (1 - shrink) * within + (shrink * within.trace() / dimensions + 1e-6) * np.eye(dimensions)
        lengths, axes = np.linalg.eigh(within)
        whitening = axes / np.sqrt(lengths) @ axes.T  # The symmetric root keeps each axis a feature's own.
        means = means @ whitening
        squares = np.maximum(weights.T @ (points @ whitening) ** 2 - totals[:, None] * means**2, 1e-6)
        own = np.maximum(sizes - 1, 0) + _PRIOR_CALLS
        spreads = (squares.mean(1) + _PRIOR_CALLS * squares.sum() / dimensions / freedom) / own
        variances = (squares + _PRIOR_CALLS * spreads[:, None]) / own[:, None]
        mixture = Mixture(whitening, means, variances, sizes, np.log(lengths).sum() / 2)
        distances = mixture.distances(points)
        logs, trust = mixture.log_densities(distances), (_FREEDOM + dimensions) / (_FREEDOM + distances)
        peaks = logs.max(1, keepdims=True)
        shares = np.exp(np.maximum(logs - peaks, -50))
        sums = shares.sum(1, keepdims=True)
        shares /= sums
    return mixture, shares, float((peaks + np.log(sums)).sum(dtype=float))


def _cluster_costs(mixture: Mixture, points: np.ndarray) -> np.ndarray:
    """Occam's factor: what it takes to say where among all the calls each cluster lies."""
    white = (points - points.mean(0)) @ mixture.whitening
    extent = np.linalg.eigvalsh(white.T @ white / len(white)).clip(0) / mixture.variances.mean()
    return (np.log1p(mixture.sizes[:, None] * extent) + 1).sum(1) / 2


def _merges(mixture: Mixture, bargain: float) -> np.ndarray:
    """New numbers for the clusters, which join the cheapest pair and each other pair that costs under `bargain`."""
    sizes = mixture.sizes / (1 + mixture.sizes / _ENOUGH_CALLS)
    scatter = sizes * mixture.variances.mean(1)
    costs = cdist(mixture.means, mixture.means, "sqeuclidean") * sizes * sizes[:, None] / (scatter + scatter[:, None])
    np.fill_diagonal(costs, np.inf)
    nearest, least = costs.argmin(1), costs.min(1)
    into = np.arange(len(sizes))
    chosen = (nearest[nearest] == into) & (nearest < into) & (least <= max(least.min() * (1 + 1e-9), 2 * bargain))
    into[chosen] = nearest[chosen]
    return into


def membership(labels: np.ndarray) -> csr_array:
    """A row for each label, in order, with 1 in the columns that have it."""
    rows = np.unique(labels, return_inverse=True)[1]
    return csr_array((np.ones(len(labels), np.float32), (rows, np.arange(len(labels)))))


def silhouette(gaps: np.ndarray, labels: np.ndarray) -> float:
    _, cluster, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return 0
    places = cluster, np.arange(len(labels))
    means, own_size = csr_array(((1 / sizes[cluster]).astype(gaps.dtype), places)) @ gaps, sizes[cluster]
    own = means[places] * own_size / np.maximum(own_size - 1, 1)
    means[places] = np.inf
    other = means.min(0)
    widths = np.where(own_size > 1, (other - own) / np.maximum(np.maximum(own, other), 1e-12), 0)
    return float(_CLEAR_ENOUGH * np.tanh(widths / _CLEAR_ENOUGH).mean())


def chance_silhouettes(points: np.ndarray, most: int) -> np.ndarray:
    """For each count up to `most`, what cutting up one Gaussian cloud of this shape scores anyway."""
    random, tried = np.random.default_rng(0), np.unique(np.geomspace(2, most, 8).astype(int))
    spreads, found = np.sqrt(np.linalg.eigvalsh(points.T @ points).clip(0)), []
    for _ in range(np.clip(_CHANCE_CALLS // len(points), 1, 3)):
        cloud = random.standard_normal(points.shape) * spreads
        gaps = cdist(cloud, cloud)
        found.append([silhouette(gaps, KMeans(count, random_state=0).fit_predict(cloud)) for count in tried])
    chance = np.interp(np.arange(most + 1), tried, np.mean(found, axis=0))
    # A single bird has no silhouette, and stands level with a cut that chance explains.
    return np.where(np.arange(most + 1) == 1, (_CHANCE_SHARE - 1) * chance, _CHANCE_SHARE * chance)


def divisions(
    points: np.ndarray, sample: np.ndarray, gaps: np.ndarray, chance: np.ndarray, thrift: float
) -> Iterator[Division]:
    """Mixtures fitted to the sample, finest first.

    `gaps` are the distances among all the points, and `thrift` scales what each further cluster costs. The finest has
    as many clusters as `chance` has scores for.
    """
    some = points[sample]
    start = fcluster(linkage(some, "ward"), len(chance) - 1, "maxclust")
    shares, best = (start[:, None] == np.unique(start)).astype(np.float32), np.full(2, -np.inf)
    while True:
        mixture, shares, likelihood = _fit(some, shares)
        costs = thrift * _cluster_costs(mixture, some)
        entropy = -(mixture.sizes * np.log(mixture.sizes / len(some))).sum() / len(some)
        clearness = silhouette(gaps, mixture.log_densities(mixture.distances(points)).argmax(1)) - chance[len(costs)]
        evidence = (likelihood - costs.sum()) / some.size
        merit = clearness + _EVIDENCE * evidence - _ENTROPY_COST * entropy
        yield Division(merit, evidence, mixture)
        if len(costs) == 1:
            return
        best = np.maximum(best, [merit, evidence])
        if len(costs) > _MANY and (best - [merit, evidence] > _FAR_BELOW / len(costs)).all():
            into = fcluster(linkage(mixture.means, "ward"), round(_LARGE_STEP * len(costs)), "maxclust")
        else:
            into = _merges(mixture, float(np.median(costs)) / 2)
        shares = shares @ membership(into).T
