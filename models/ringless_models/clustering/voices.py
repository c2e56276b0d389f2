"""Joining clusters of a voice model's embeddings that are one bird.

Such embeddings have a scale of their own, which a table of measurements lacks. Noise points every which way in them,
so it lowers the likeness between two clusters just as it lowers the likeness within each. The ratio of the two is
near 1 for two halves of one bird, however noisy its calls are and however many.
"""

from collections.abc import Iterator

import numpy as np

_PRIOR_PAIRS = 2


def joinings(directions: np.ndarray, labels: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Ever coarser labels, each with the ratio of its two closest clusters, which are joined next."""
    labels = np.unique(labels, return_inverse=True)[1]
    members = (labels[:, None] == np.arange(labels.max() + 1)).astype(directions.dtype)
    sums, sizes = members.T @ directions, members.sum(0)
    products = sums @ sums.T
    while len(sizes) > 1:
        own, pairs = products.diagonal() - sizes, sizes * (sizes - 1)
        usual = np.average(own / np.maximum(pairs, 1), weights=sizes - 1 + 1e-6)
        # A cluster may be tighter than a bird is, as when it is one song on several recorders.
        within = np.minimum((own + _PRIOR_PAIRS * usual) / (pairs + _PRIOR_PAIRS), usual).clip(0.05)
        scale = sizes * np.sqrt(within)
        ratios = np.where(np.triu(np.ones_like(products, bool), 1), products / scale / scale[:, None], -np.inf)
        first, second = np.unravel_index(ratios.argmax(), ratios.shape)
        yield float(ratios[first, second]), labels
        products[first] += products[second]
        products[:, first] += products[:, second]
        sizes[first] += sizes[second]
        products, sizes = np.delete(np.delete(products, second, 0), second, 1), np.delete(sizes, second)
        labels = np.where(labels == second, first, labels - (labels > second))
    yield -np.inf, labels
