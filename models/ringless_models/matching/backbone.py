"""A large frozen network's view of a crop: where the animal is, and an embedding of it."""

from collections.abc import Iterable
from math import isqrt

import numpy as np
from PIL import Image
from scipy.special import expit

from ringless_models.gallery import unit
from ringless_models.runtime import Runtime
from ringless_models.vision.preprocessing import to_input
from ringless_shared.frozen import Frozen
from ringless_shared.protocol.bundle import Preprocessing

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
INPUT = Preprocessing(width=336, height=336)


def tokens_of(crop: Image.Image, backbone: Runtime) -> np.ndarray:
    """Unit vectors: the class token, then a token for each patch of a square grid."""
    pixels = np.asarray(crop.resize((INPUT.width, INPUT.height), Image.Resampling.BICUBIC))
    return unit(backbone.run(to_input(pixels[None], INPUT))[0][0])


def _grid(tokens: np.ndarray) -> np.ndarray:
    side = isqrt(len(tokens) - 1)
    return tokens[1:].reshape(side, side, -1)


class Foreground(Frozen):
    """A linear classifier of patches, which tells what is usually in a crop's middle from what is at its edge."""

    weights: list[float]
    bias: float

    @classmethod
    def learn(cls, crops_tokens: Iterable[np.ndarray]) -> "Foreground":
        middles, edges = [], []
        for grid in map(_grid, crops_tokens):
            third = len(grid) // 3
            middles.append(np.concatenate(grid[third:-third, third:-third]))
            edges.append(np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]]))
        middle, edge = np.concatenate(middles), np.concatenate(edges)
        direction = middle.mean(0) - edge.mean(0)
        inner, outer = middle @ direction, edge @ direction
        slope = 2 * (inner.mean() - outer.mean()) / (inner.var() + outer.var() + 1e-9)
        return cls(weights=(slope * direction).tolist(), bias=float(-slope * (inner.mean() + outer.mean()) / 2))

    def chances(self, tokens: np.ndarray) -> np.ndarray:
        """That each patch of the grid is on the animal."""
        return expit(_grid(tokens) @ np.array(self.weights, np.float32) + self.bias)

    def embed(self, tokens: np.ndarray) -> np.ndarray:
        """The class token, joined with the mean of the animal's patches."""
        return np.concatenate([tokens[0], unit(self.chances(tokens).ravel() @ tokens[1:])])
