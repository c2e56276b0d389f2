"""Probing a sight model: how it copes with worse pictures, and what it looks at."""

import cv2
import numpy as np

from ringless_models.gallery import Gallery
from ringless_models.vision.preprocessing import GREY
from ringless_models.vision.sight import Sight

_GRID = 7


def far_and_blurred(pixels: np.ndarray) -> np.ndarray:
    """As from four times the distance, and out of focus."""
    small = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(cv2.resize(small, pixels.shape[1::-1]), (0, 0), len(pixels) / 100)


def without_legs(pixels: np.ndarray) -> np.ndarray:
    """Hides the lowest quarter, where a side view has the legs, and any thin part of a masked bird."""
    body = (pixels != GREY).any(2).astype(np.uint8)
    body = cv2.morphologyEx(
        body, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (len(pixels) // 10 | 1,) * 2)
    )
    body[-len(pixels) // 4 :] = 0
    return np.where(body[..., None], pixels, GREY).astype(np.uint8)


def background_alone(unmasked: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Hides the bird and a margin round it. With no mask, hides the ellipse that touches the crop's sides."""
    side = len(unmasked)
    if mask is None:
        mask = cv2.ellipse(np.zeros((side, side), np.uint8), ((side / 2, side / 2), (side, side), 0), (1,), -1)
    hidden = cv2.dilate(mask, np.ones((side // 12 | 1,) * 2, np.uint8))
    return np.where(hidden[..., None], GREY, unmasked).astype(np.uint8)


def heat_map(sight: Sight, gallery: Gallery, pixels: np.ndarray) -> np.ndarray:
    """The crop, tinted where hiding a patch lowers the score of its best match most."""
    scores = gallery.scores(sight.embed(pixels)[None])[0]
    step, drops = len(pixels) / (_GRID + 1), np.zeros((_GRID, _GRID), np.float32)
    for row, column in np.ndindex(drops.shape):
        hidden = pixels.copy()
        hidden[round(row * step) : round((row + 2) * step), round(column * step) : round((column + 2) * step)] = GREY
        drops[row, column] = scores.max() - gallery.scores(sight.embed(hidden)[None])[0, scores.argmax()]
    heat = cv2.resize(drops.clip(0) / max(float(drops.max()), 1e-6), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    colours = cv2.applyColorMap((255 * heat.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    return (0.45 * pixels + 0.55 * colours).astype(np.uint8)
