"""Training examples for the finder: windows cut from frames, with decoys and other frames' birds pasted in.

Pasting makes crowds, which are rare at a feeder and matter most, and parts birds from their backgrounds.
"""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ringless_models.splits import most_varied, scenes, thumbnails
from ringless_models.training import augment
from ringless_models.training.finder.network import UNSURE
from ringless_models.training.finder.scenery import Scenery
from ringless_models.training.loading import Example
from ringless_models.vision.outlines import Outlined
from ringless_models.vision.pictures import open_picture
from ringless_models.vision.preprocessing import GREY, shrink, to_input
from ringless_shared.protocol.bundle import Preprocessing

_MOST_BIRDS = 60
_MOST_PASTED = 3
_LEAST_PIXELS = 60
_SCENERY_FRAMES, _SCENES = 80, 40
_NEW_BACKGROUNDS = 0.2
_DECOYS = 1.2
"""In an average window."""


class FinderWindows:
    def __init__(self, examples: Iterable[Outlined], settings: Preprocessing) -> None:
        self._settings = settings
        self._window = max(128, 32 * round(max(settings.width, settings.height) * 0.55 / 32))
        self._frames: list[tuple[np.ndarray, np.ndarray]] = []
        self._birds: list[tuple[np.ndarray, np.ndarray]] = []
        miniatures = thumbnails([self._load(example) for example in examples])
        self._scenery = Scenery([self._frames[index] for index in most_varied(miniatures, _SCENERY_FRAMES)])
        # One view may fill most of the frames, while the rare ones are what a new feeder will look like.
        _, scene, sizes = np.unique(scenes(miniatures, _SCENES), return_inverse=True, return_counts=True)
        self._shares = np.cumsum(sizes[scene] ** -0.5) / np.sum(sizes[scene] ** -0.5)

    def _load(self, example: Outlined) -> Path:
        picture = open_picture(example.path)
        small = shrink(picture, self._settings.width, self._settings.height)
        pixels, owners = np.asarray(small), np.zeros(small.size[::-1], np.uint8)
        masks = [(bird.mask(*small.size, max(small.size) / max(picture.size)), bird.sure) for bird in example.outlines]
        # Small birds are drawn last, so that a large neighbour's loose outline does not swallow them.
        masks.sort(key=lambda item: (item[1], -item[0].sum()))
        for number, (mask, sure) in enumerate(masks, 1):
            owners[mask] = number if sure and number <= _MOST_BIRDS else UNSURE
            left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask, np.uint8))
            whole = left > 1 and top > 1 and left + width < small.width - 1 and top + height < small.height - 1
            if sure and whole and 4 * _LEAST_PIXELS < mask.sum() < 0.9 * width * height:
                box = np.s_[top : top + height, left : left + width]
                self._birds.append((pixels[box], mask[box].astype(np.uint8) * 255))
        self._frames.append((pixels, owners))
        return example.path

    def __call__(self, random: Generator, _: int) -> Example:
        """A window, which bird owns each of its pixels, and each bird's box."""
        pixels, owners = self._composed(random)
        boxes = np.zeros((_MOST_BIRDS + _MOST_PASTED + 1, 4), np.float32)
        for number in np.flatnonzero(np.bincount(owners.ravel())[1 : len(boxes)]) + 1:
            mask = owners == number
            left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
            boxes[number] = left, top, left + width, top + height
            if mask.sum() < _LEAST_PIXELS:
                owners[mask] = UNSURE
        return to_input(pixels[None], self._settings)[0], owners, boxes

    def _cut(self, random: Generator) -> tuple[np.ndarray, np.ndarray]:
        pixels, owners = self._frames[self._shares[:-1].searchsorted(random.random())]
        size = (self._window, self._window)
        scale = np.exp(random.uniform(-0.45, 0.35))
        spare = np.array(owners.shape[::-1]) * scale - self._window
        shift = -spare * random.uniform(-0.1, 1.1, 2).clip(0, 1)
        warp = cv2.getRotationMatrix2D((0, 0), random.normal(0, 5), scale)
        middle = np.array(owners.shape[::-1]) / 2
        warp[:, 2] = middle * scale + shift - warp[:, :2] @ middle
        if random.random() < 0.5:
            warp[0] = [-warp[0, 0], -warp[0, 1], self._window - 1 - warp[0, 2]]
        pixels = cv2.warpAffine(pixels, warp, size, borderValue=GREY)
        return pixels, cv2.warpAffine(owners, warp, size, flags=cv2.INTER_NEAREST)

    def _composed(self, random: Generator) -> tuple[np.ndarray, np.ndarray]:
        pasted = random.choice(_MOST_PASTED + 1, p=[0.45, 0.3, 0.17, 0.08]) if self._birds else 0
        if self._birds and random.random() < _NEW_BACKGROUNDS:
            pixels, pasted = self._scenery.background(self._window, random), min(pasted + 1, _MOST_PASTED)
            owners = np.zeros(pixels.shape[:2], np.uint8)
        else:
            pixels, owners = self._cut(random)
        for _ in range(random.poisson(_DECOYS)):
            self._add_decoy(pixels, owners, random)
        for extra in range(pasted):
            self._paste(pixels, owners, _MOST_BIRDS + 1 + extra, random)
        if random.random() < 0.15:
            pixels = pixels[..., random.permutation(3)].copy()
        if random.random() < 0.15:
            pixels = augment.degrade(pixels, random, 1)
        return augment.light(pixels, random, grey=0.1, tint=0.1), owners

    def _add_decoy(self, pixels: np.ndarray, owners: np.ndarray, random: Generator) -> None:
        """Behind any bird that is there."""
        size = round(self._window * np.exp(random.uniform(-2.3, -0.7)))
        top, left = random.integers(self._window - size, size=2)
        place, (decoy, mask) = np.s_[top : top + size, left : left + size], self._scenery.decoy(size, random)
        cover = (mask * (owners[place] == 0)).astype(np.float32) / 255
        pixels[place] = cv2.blendLinear(decoy, pixels[place], cover, 1 - cover)

    def _paste(self, pixels: np.ndarray, owners: np.ndarray, number: int, random: Generator) -> None:
        bird, mask = self._birds[random.integers(len(self._birds))]
        height, width = mask.shape
        warp = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 15), np.exp(random.uniform(-0.6, 0.2)))
        warp[:, 2] -= width / 2, height / 2
        warp[0] *= random.choice([-1, 1])
        warp[:, 2] += random.uniform(0, self._window, 2)
        cover = cv2.warpAffine(mask, warp, owners.shape).astype(np.float32) / 255
        on_bird = cover > 0.5
        areas, hidden = (np.bincount(values, minlength=256)[1:] for values in (owners.ravel(), owners[on_bird]))
        if (hidden > 0.5 * areas).any():
            return
        bird = cv2.warpAffine(bird, warp, owners.shape, borderMode=cv2.BORDER_REPLICATE)
        pixels[:] = cv2.blendLinear(bird, pixels, cover, 1 - cover)
        owners[on_bird] = number
