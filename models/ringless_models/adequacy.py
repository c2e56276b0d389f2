"""LAMDA's adequacy degrees, in logs, since a product over many features underflows.

The arithmetic runs on numpy arrays and on torch tensors alike, so that training differentiates what stations compute.
"""

from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_EDGE = 1e-6


def log_odds[Array: (np.ndarray, Tensor)](calls: Array, prototypes: Array, library: ModuleType = np) -> Array:
    """log(G / (1 - G)) of the global adequacy degree G, with a row per call and a column per prototype.

    Both hold features in [0, 1]. The non-informative class, with G = 0.5, is at 0.
    """
    prototypes, calls = prototypes.clip(_EDGE, 1 - _EDGE), calls[:, None]
    marginal = calls * library.log(prototypes) + (1 - calls) * library.log1p(-prototypes)
    return (marginal - library.log(-library.expm1(marginal))).sum(-1)


def scaled[Array: (np.ndarray, Tensor)](features: Array, low: Array | None, span: Array | None) -> Array:
    assert low is not None and span is not None
    return ((features - low) / span).clip(0, 1)


def scaling(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `low` and `span` that take these features to [0, 1]."""
    span = np.ptp(features, axis=0)
    return features.min(0), np.where(span > 0, span, 1).astype(features.dtype)
