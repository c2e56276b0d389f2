"""Joining clusters of a voice model's embeddings that are one bird.

Such embeddings have a scale of their own, which a table of measurements lacks. Noise points every which way in them,
so it lowers the likeness between two clusters just as it lowers the likeness within each. The ratio of the two is
near 1 for two halves of one bird, however noisy its calls are and however many.

Part of a bird's own spread is not noise: it comes with the day, the recorder or the distance, and moves many calls
together. So the gap between two clusters is measured against that spread, which is wider for a weaker model.
"""

import numpy as np

from ringless_models.clustering.mixture import membership

_PRIOR_PAIRS = 2
_MOST_ALIKE = 0.8
"""However alike the calls of one cluster are, a bird's calls on another day are taken to be no more alike than this."""

_STRAYING, _MOST_UNEVEN = 0.35, 40
"""The more calls a bird has, the likelier it is that a few are faint or sung over, and lie together some way off.
So a gap is divided by this power of the ratio of the two clusters' sizes."""


def joined(directions: np.ndarray, labels: np.ndarray, widest_gap: float) -> np.ndarray:
    """New labels, from joining the two closest clusters until all are further apart than `widest_gap`."""
    labels, members = np.unique(labels, return_inverse=True)[1], membership(labels)
    sums, sizes = members @ directions, members.sum(1).astype(float)
    products = sums @ sums.T
    while len(sizes) > 1:
        own, pairs = products.diagonal() - sizes, sizes * (sizes - 1)
        usual = max(0.05, np.average(own / np.maximum(pairs, 1), weights=sizes - 1 + 1e-6))
        # A cluster may be tighter than a bird is, as when it is one song on several recorders.
        within = np.minimum((own + _PRIOR_PAIRS * usual) / (pairs + _PRIOR_PAIRS), usual).clip(0.05)
        scale, alike = sizes * np.sqrt(within), min(usual, _MOST_ALIKE)
        ratios = (products / scale / scale[:, None]).clip(1e-6)
        uneven = np.maximum(sizes / sizes[:, None], sizes[:, None] / sizes).clip(1, _MOST_UNEVEN)
        gaps = (1 / ratios - 1) * alike / (1 - alike) / uneven**_STRAYING
        gaps[np.tri(len(sizes), dtype=bool)] = np.inf
        first, second = np.unravel_index(gaps.argmin(), gaps.shape)
        if gaps[first, second] > widest_gap:
            break
        products[first] += products[second]
        products[:, first] += products[:, second]
        sizes[first] += sizes[second]
        products, sizes = np.delete(np.delete(products, second, 0), second, 1), np.delete(sizes, second)
        labels = np.where(labels == second, first, labels - (labels > second))
    return labels
