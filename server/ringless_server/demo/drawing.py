"""Simulated birds at a simulated feeder, seen from above. Each seed is one individual's plumage."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from ringless_models.training import augment
from ringless_models.vision.outlines import Outline, trace

WIDTH, HEIGHT = 480, 288
_SPRITE = 200


@cache
def _plumage(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A bird facing up, and its mask. All are one species: the marks differ more than the colours."""
    random = np.random.default_rng([seed, 1])
    pixels, mask = np.zeros((_SPRITE, _SPRITE, 3), np.uint8), np.zeros((_SPRITE, _SPRITE), np.uint8)

    def shade(*colour: int) -> list[float]:
        return np.clip(np.array(colour) + random.normal(0, 14, 3), 0, 255).tolist()

    def part(centre: tuple[int, int], axes: tuple[int, int], angle: float, colour: list[float]) -> None:
        cv2.ellipse(pixels, centre, axes, angle, 0, 360, colour, -1, cv2.LINE_AA)
        cv2.ellipse(mask, centre, axes, angle, 0, 360, (255,), -1, cv2.LINE_AA)

    wing = shade(75, 85, 110)
    part((100, 160), (12, 36), 0, wing)
    part((100, 96), (35, 50), 0, shade(125, 125, 70))
    for side in (-1, 1):
        part((100 + 23 * side, 108), (14, 42), 10 * side, wing)
    part((100, 19), (4, 11), 0, [60, 50, 40])
    part((100, 44), (21, 22), 0, shade(45, 45, 60))
    marks = [[240, 238, 225], [20, 18, 18], [215, 170, 60], [160, 75, 40]]
    for _ in range(10):
        centre = int(random.integers(72, 129)), int(random.integers(36, 146))
        axes = int(random.integers(5, 16)), int(random.integers(3, 8))
        cv2.ellipse(pixels, centre, axes, random.uniform(0, 180), 0, 360, marks[random.integers(4)], -1, cv2.LINE_AA)
    return pixels, mask


@cache
def empty_feeder(seed: int) -> np.ndarray:
    random = np.random.default_rng([seed, 2])
    leaves = random.normal([70, 110, 60], 25, (9, 15, 3)).clip(0, 255).astype(np.uint8)
    pixels = cv2.resize(leaves, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    cv2.rectangle(pixels, (35, 25), (WIDTH - 35, HEIGHT - 25), random.normal([190, 165, 130], 10).tolist(), -1)
    for x, y in random.normal((WIDTH / 2, HEIGHT / 2), (80, 45), (250, 2)).astype(int).tolist():
        cv2.ellipse(pixels, (x, y), (4, 2), random.uniform(0, 180), 0, 360, [int(random.integers(40, 230))] * 3, -1)
    return pixels


def draw_picture(feeder: int, birds: list[int], random: Generator) -> tuple[np.ndarray, list[Outline]]:
    """One bird stands anywhere on the tray, and a crowd shares its width."""
    pixels, outlines = empty_feeder(feeder).copy(), []
    for place, seed in enumerate(birds):
        sprite, mask = _plumage(seed)
        warp = cv2.getRotationMatrix2D((_SPRITE / 2, _SPRITE / 2), random.normal(0, 22), random.uniform(0.8, 1.15))
        warp[:, :2] *= random.uniform(0.88, 1.12, 2)
        centre = (
            50 + (WIDTH - 100) * (place + random.uniform(0.3, 0.7)) / len(birds),
            random.uniform(120, HEIGHT - 120),
        )
        warp[:, 2] = centre - warp[:, :2] @ (_SPRITE / 2, _SPRITE / 2)
        cover = cv2.warpAffine(mask, warp, (WIDTH, HEIGHT)).astype(np.float32) / 255
        pixels = cv2.blendLinear(cv2.warpAffine(sprite, warp, (WIDTH, HEIGHT)), pixels, cover, 1 - cover)
        left, top, width, height = cv2.boundingRect((cover > 0.5).astype(np.uint8))
        outlines.append(Outline(box=(left, top, left + width, top + height), polygons=trace(cover > 0.5)))
    light = np.exp(random.normal(0, 0.15) + random.normal(0, 0.04, 3))
    return augment.noise((pixels * light).clip(0, 255).astype(np.uint8), random), outlines
