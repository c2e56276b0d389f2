"""Spots: SIFT keypoints with RootSIFT descriptors, and which of them two pictures have in common."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

MOST_SPOTS = 900
LENGTH = 128

_SCALE = 512
"""A unit descriptor is stored as bytes, times this."""

_DISTINCT = 0.95
"""A match must be this much nearer than the next best."""

_NEIGHBOURHOOD = 0.125
_SAME_PLACE = 0.008
_STRETCH = 0.25
_SLACK = 0.005
_LEAST_AGREEING = 3


class Spots(NamedTuple):
    """A row for each. `places` are x + iy and `frames` hold size and direction, as shares of the crop's longer side."""

    places: np.ndarray
    frames: np.ndarray
    descriptors: np.ndarray


def unit_descriptors(descriptors: np.ndarray) -> np.ndarray:
    return np.multiply(descriptors, np.float32(1 / _SCALE), dtype=np.float32)


class Keypoints:
    """A crop's keypoints, strongest first, which can be described in two ways."""

    def __init__(self, crop: Image.Image) -> None:
        # Faint stripes and speckles identify an animal, and OpenCV's usual limits would drop them.
        self._sift = cv2.SIFT.create(contrastThreshold=0.01, edgeThreshold=30)
        self._grey = np.asarray(crop.convert("L"))
        self._points = sorted(self._sift.detect(self._grey), key=lambda point: -point.response)

    def at_any_angle(self) -> Spots:
        """Over the whole crop, each turned to its own direction. This suits an animal photographed from above."""
        return self._described(self._points)

    def upright(self, on_animal: np.ndarray) -> Spots:
        """Only where a coarse map says that the animal may be. They tell more, if it is always the same way up."""
        height, width = self._grey.shape
        mask = cv2.resize(on_animal.astype(np.float32), (width, height)) > 0.5
        places = dict.fromkeys((*point.pt, point.size, point.octave) for point in self._points)
        return self._described(
            [cv2.KeyPoint(x, y, size, 0, 0, int(octave)) for x, y, size, octave in places if mask[int(y), int(x)]]
        )

    def _described(self, points: list[cv2.KeyPoint]) -> Spots:
        if not points:
            return Spots(np.zeros(0, np.complex64), np.zeros(0, np.complex64), np.zeros((0, LENGTH), np.uint8))
        kept, histograms = self._sift.compute(self._grey, points[:MOST_SPOTS])
        x, y, size, angle = np.array([(*point.pt, point.size, point.angle) for point in kept]).T
        roots = np.sqrt(histograms / np.maximum(histograms.sum(1, keepdims=True), 1))
        side = max(self._grey.shape)
        return Spots(
            ((x + 1j * y) / side).astype(np.complex64),
            (size * np.exp(1j * np.radians(angle)) / side).astype(np.complex64),
            np.rint(roots * _SCALE).clip(0, 255).astype(np.uint8),
        )


def shared_spots(first: Spots, second: Spots) -> tuple[np.ndarray, np.ndarray]:
    """The indices in each of the spots that are each other's best match, and whose neighbours match likewise.

    An animal bends, so no one transform maps it from picture to picture. A match is kept if several matches near it
    lie where its own scale and direction predict.
    """
    if min(len(first.places), len(second.places)) <= _LEAST_AGREEING:
        return np.zeros(0, int), np.zeros(0, int)
    likeness = unit_descriptors(first.descriptors) @ unit_descriptors(second.descriptors).T
    theirs = likeness.argmax(1)
    best = likeness[np.arange(len(theirs)), theirs]
    ours = np.flatnonzero(best >= likeness.max(0)[theirs])
    theirs, rivals = theirs[ours], likeness[ours]
    rivals[np.arange(len(ours)), theirs] = 0
    distinct = 1 - best[ours] < _DISTINCT**2 * (1 - rivals.max(1))
    ours, theirs = ours[distinct], theirs[distinct]

    here, there = first.places[ours], second.places[theirs]
    apart = here[:, None] - here
    predicted = apart * (second.frames[theirs] / first.frames[ours])[:, None]
    agree = np.abs(there[:, None] - there - predicted) < _STRETCH * np.abs(predicted) + _SLACK
    agree &= (np.abs(apart) > _SAME_PLACE) & (np.abs(apart) < _NEIGHBOURHOOD)
    kept = (agree & agree.T).sum(1) >= _LEAST_AGREEING
    return ours[kept], theirs[kept]
