"""Random changes to training pictures, which are RGB bytes."""

import cv2
import numpy as np
from numpy.random import Generator

_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


def viewpoint(pixels: np.ndarray, random: Generator, turn: float, zoom: float, skew: float) -> np.ndarray:
    """Turn by `turn` radians, zoom by up to `zoom`, and move each corner by up to `skew` of the side."""
    height, width = pixels.shape[:2]
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    corners = ((_CORNERS - 0.5) * (1 + random.uniform(-zoom, zoom, 2))) @ rotation + 0.5
    corners += random.uniform(-skew, skew, (4, 2)) + random.uniform(-0.7 * skew, 0.7 * skew, 2)
    size = np.array([width, height], np.float32)
    warp = cv2.getPerspectiveTransform((corners * size).astype(np.float32), _CORNERS * size)
    return cv2.warpPerspective(pixels, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def roll(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """Slide the middle and leave the edges, which is how a rounded body looks when it turns."""
    axes = []
    for side, reach in zip(pixels.shape[1::-1], (0.08, 0.04), strict=True):
        along = np.arange(side, dtype=np.float32)
        axes.append(along + np.float32(random.normal(0, reach) * side) * (1 - (2 * along / side - 1) ** 2))
    xs, ys = np.meshgrid(*axes)
    return cv2.remap(pixels, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def light(pixels: np.ndarray, random: Generator, grey: float, tint: float = 0.06) -> np.ndarray:
    """Another exposure, white balance and patch of shade; with chance `grey`, an infrared camera's view."""
    if random.random() < grey:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    gain = np.exp(random.normal(0, 0.25) + random.normal(0, tint, 3))
    curve = _LEVELS ** np.exp(random.normal(0, 0.3)) * gain + random.uniform(-0.05, 0.12)
    pixels = cv2.LUT(pixels, (255 * curve.clip(0, 1)).astype(np.uint8)[None])
    shade = np.repeat(128 * np.exp(random.normal(0, 0.15, (3, 3, 1))), 3, 2).clip(0, 255).astype(np.uint8)
    return cv2.multiply(pixels, cv2.resize(shade, pixels.shape[1::-1]), scale=1 / 128)


def gaussian_blur(pixels: np.ndarray, random: Generator) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.003, 0.014) * len(pixels))


def motion_blur(pixels: np.ndarray, random: Generator) -> np.ndarray:
    reach = max(1, round(random.uniform(0.01, 0.03) * len(pixels)))
    angle = random.uniform(0, np.pi)
    x, y = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    streak = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(streak, (reach - x, reach - y), (reach + x, reach + y), (1,))
    return cv2.filter2D(pixels, -1, streak / streak.sum())


def noise(pixels: np.ndarray, random: Generator) -> np.ndarray:
    grain = random.standard_normal(pixels.shape, np.float32) * random.uniform(2, 12)
    return (pixels + grain).clip(0, 255).astype(np.uint8)


def distance(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """As if taken from two to four times as far away."""
    scale = random.uniform(0.25, 0.5)
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[1::-1])


def degrade(pixels: np.ndarray, random: Generator, count: int) -> np.ndarray:
    """`count` of the four ways in which Ferreira et al. imitate a worse camera."""
    for index in random.choice(4, count, replace=False):
        pixels = (gaussian_blur, motion_blur, noise, distance)[index](pixels, random)
    return pixels


def hide_patch(pixels: np.ndarray, random: Generator) -> np.ndarray:
    height, width = (random.uniform(0.1, 0.35, 2) * pixels.shape[:2]).astype(int)
    top, left = random.integers(len(pixels) - height), random.integers(pixels.shape[1] - width)
    pixels = pixels.copy()
    pixels[top : top + height, left : left + width] = random.integers(256)
    return pixels
