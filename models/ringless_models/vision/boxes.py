"""Geometry of boxes given as left, top, right, bottom."""

import numpy as np
from numpy.typing import ArrayLike


def overlaps(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Intersection over union of each box in `first` with each in `second`."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    both = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared / np.maximum(both - shared, 1e-9)


def pair_off(merit: np.ndarray, least: float) -> list[tuple[int, int]]:
    """Rows paired with columns, best first, each at most once."""
    pairs: dict[int, int] = {}
    for index in np.argsort(-merit, axis=None, kind="stable"):
        row, column = divmod(int(index), merit.shape[1])
        if merit[row, column] < least:
            break
        if row not in pairs and column not in pairs.values():
            pairs[row] = column
    return list(pairs.items())
