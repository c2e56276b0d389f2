"""Simulated animals that differ only in their pattern of spots and stripes, as leopards or salamanders do."""

from datetime import date, timedelta
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ringless_shared.io.tables import write_table

_SIDE = 288
_MIDDLE = _SIDE / 2, _SIDE / 2


def _mottle(random: np.random.Generator, grain: float, channels: int = 1) -> np.ndarray:
    """Smooth noise with a deviation of 1, whose patches are about `grain` pixels across."""
    cells = round(_SIDE / grain) + 1
    noise = random.normal(size=(cells, cells, channels)).astype(np.float32)
    return cv2.resize(noise, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC).reshape(_SIDE, _SIDE, channels)


@cache
def _coat(animal: int) -> np.ndarray:
    """Animals differ a little in colour and in the coarseness of their pattern, which an embedding can notice."""
    random = np.random.default_rng([animal, 0])
    dark = 1 / (1 + np.exp(-6 * (_mottle(random, random.uniform(8, 12)) - random.uniform(0.1, 0.7))))
    return (random.normal((200, 160, 95), 8) * (1 - 0.75 * dark)).astype(np.float32)


def draw_animal(animal: int, random: np.random.Generator, bend: float = 6) -> Image.Image:
    """Bent by about `bend` pixels, turned, partly hidden and unevenly lit, on a background of its own."""
    body = cv2.ellipse(np.zeros((_SIDE, _SIDE), np.float32), (_MIDDLE, (0.92 * _SIDE, 0.62 * _SIDE), 0), 1, -1)
    pose = cv2.getRotationMatrix2D(_MIDDLE, random.uniform(-20, 20), random.uniform(0.9, 1.15))
    pose[:, :2] += random.normal(0, 0.05, (2, 2))
    pose[:, 2] = _MIDDLE - pose[:, :2] @ _MIDDLE + random.normal(0, 8, 2)
    grid = np.dstack([*np.mgrid[:_SIDE, :_SIDE][::-1], np.ones((_SIDE, _SIDE))])
    source = (grid @ pose.T + bend * _mottle(random, 70, 2)).astype(np.float32)
    coat, shown = (cv2.remap(layer, source, None, cv2.INTER_LINEAR) for layer in (_coat(animal), body))
    shown = shown[..., None] * (_mottle(random, 50) < 0.9)
    background = random.normal((95, 115, 75), 15) + 22 * _mottle(random, 24) + 8 * _mottle(random, 40, 3)
    pixels = (shown * coat + (1 - shown) * background) * np.exp(random.normal(0, 0.12) + 0.15 * _mottle(random, 140))
    pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.6, 1.6)) + random.normal(0, 2, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def draw_list(folder: Path, name: str, animals: range, days: range, bend: float = 6) -> Path:
    """A picture of each animal on each day, in a folder called `name`. Returns their list."""
    (folder / name).mkdir(parents=True, exist_ok=True)
    rows = []
    for animal in animals:
        for day in days:
            file = f"{name}/{animal}-{day}.jpg"
            draw_animal(animal, np.random.default_rng([animal, 1, day]), bend).save(folder / file, quality=90)
            rows.append((file, f"animal{animal}", date(2025, 5, 1) + timedelta(day)))
    write_table(folder / f"{name}.csv", ("file", "individual", "day"), rows)
    return folder / f"{name}.csv"
