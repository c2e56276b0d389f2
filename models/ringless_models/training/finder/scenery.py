"""Backgrounds and decoys for the finder's training, made from the study's own frames with their birds painted out.

A study's frames show few places, in which whatever stands out is a bird. These examples teach that it may be a fruit
or a leaf.
"""

import cv2
import numpy as np
from numpy.random import Generator

_CORNERS = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def _without_birds(pixels: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The margin takes in the legs and the blurred edges that outlines miss."""
    birds = cv2.dilate((owners > 0).astype(np.uint8), np.ones((13, 13), np.uint8))
    return cv2.inpaint(pixels, birds, 2, cv2.INPAINT_TELEA)


def _recoloured(pixels: np.ndarray, random: Generator) -> np.ndarray:
    mixing = np.eye(3)[random.permutation(3)] if random.random() < 0.5 else np.eye(3)
    return cv2.transform(pixels, mixing * np.exp(random.normal(-0.25, 0.35) + random.normal(0, 0.2, (3, 1))))


class Scenery:
    def __init__(self, frames: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """Each frame is its pixels and which bird owns each."""
        self._views = [_without_birds(*frame) for frame in frames]
        # Places are drawn by how much happens there, since a bare tray or sky teaches nothing.
        edges = (np.abs(cv2.Laplacian(view[::4, ::4], cv2.CV_32F)).sum(2) ** 2 + 1 for view in self._views)
        self._shares = [np.cumsum(strength / strength.sum(dtype=float)) for strength in edges]

    def background(self, size: int, random: Generator) -> np.ndarray:
        """A square of some frame, turned, enlarged and in other colours."""
        chosen = random.integers(len(self._views))
        view, shares = self._views[chosen], self._shares[chosen]
        row, column = divmod(int(shares.searchsorted(random.random())), view[0, ::4].shape[0])
        warp = cv2.getRotationMatrix2D((4 * column, 4 * row), random.uniform(0, 360), np.exp(random.uniform(-0.3, 1.1)))
        warp[:, 2] += size / 2 - 4 * column, size / 2 - 4 * row
        return _recoloured(cv2.warpAffine(view, warp, (size, size), borderMode=cv2.BORDER_REFLECT), random)

    def decoy(self, size: int, random: Generator) -> tuple[np.ndarray, np.ndarray]:
        """A lump or a leaf that fits in a square of `size`, and its mask."""
        pixels = self.background(size, random)
        if random.random() < 0.6:  # Of one colour, lit from one side.
            shading = cv2.resize(np.exp(random.normal(0, 0.35, (3, 3))).astype(np.float32), (size, size))
            colour = 255 * random.random(3, np.float32) ** 1.5
            pixels = cv2.addWeighted(cv2.convertScaleAbs(shading[..., None] * colour), 0.75, pixels, 0.25, 0)
        waves = np.arange(2, 7)[:, None]
        radii = 1 + (
            random.normal(0, 0.2, (5, 1)) / waves * np.cos(waves * _CORNERS + random.uniform(0, 7, (5, 1)))
        ).sum(0)
        across, down = radii * np.cos(_CORNERS), radii * np.sin(_CORNERS) * random.uniform(0.25, 1)
        down += random.normal(0, 0.2) * across**2
        outline = (across + 1j * down) * np.exp(1j * random.uniform(0, 2 * np.pi))
        outline = outline / np.abs(outline).max() * (size / 2 - 1) + (1 + 1j) * size / 2
        corners = np.stack([outline.real, outline.imag], 1).round().astype(np.int32)
        return pixels, cv2.fillPoly(np.zeros((size, size), np.uint8), [corners], (255,), cv2.LINE_AA)
