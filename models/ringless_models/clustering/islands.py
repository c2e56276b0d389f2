"""A quick guess at the number of birds, for sizing the census's search. It works where voices are plainly apart."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

_SAMPLE, _NEIGHBOURS = 200, 128
_GAP = 1.4


def count_islands(points: np.ndarray) -> int:
    """A call is on an island if, going outwards from it, the distance to the next call suddenly grows.

    Each call on an island of n calls is 1/n of a bird. The answer is 0 unless most calls are on islands.
    """
    sample = np.random.default_rng(0).permutation(len(points))[:_SAMPLE]
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(points)), algorithm="brute").fit(points)
    distances = search.kneighbors(points[sample])[0][:, 1:]
    gaps = distances[:, 1:] > _GAP * distances[:, :-1]
    # In few dimensions the first gaps are often wide by chance.
    gaps[:, : max(0, 8 // points.shape[1] - 1)] = False
    sizes = (gaps * np.arange(2, gaps.shape[1] + 2)).max(1)
    return round(len(points) * (1 / sizes[sizes > 0]).sum() / len(sample)) if np.median(sizes) else 0
