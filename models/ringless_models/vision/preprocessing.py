"""From pictures to network inputs. Training, evaluation and stations all come through here."""

import numpy as np
from PIL import Image

from ringless_shared.protocol.bundle import Preprocessing
from ringless_shared.records import Box

GREY = (124, 116, 104)
"""Fills letterbox bars and the background of masked crops."""

_LEAST_CONTRAST = 5


def to_input(pixels: np.ndarray, settings: Preprocessing) -> np.ndarray:
    """Bytes of shape (n, height, width, 3) to floats of shape (n, 3, height, width)."""
    batch = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C")
    if settings.own_levels:
        batch -= batch.mean((2, 3), keepdims=True)
        batch /= np.sqrt(np.square(batch).mean((1, 2, 3), keepdims=True)) + _LEAST_CONTRAST
    else:
        batch -= 255 * np.array(settings.mean, np.float32)[:, None, None]
        batch /= 255 * np.array(settings.std, np.float32)[:, None, None]
    return batch


def shrink(picture: Image.Image, width: int, height: int) -> Image.Image:
    """The picture as large as fits, in its own proportions."""
    scale = min(width / picture.width, height / picture.height)
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    return picture.resize(size, Image.Resampling.BILINEAR, reducing_gap=1.5)


def letterbox(picture: Image.Image, settings: Preprocessing) -> tuple[np.ndarray, float]:
    """The picture in the top left of the input, and the scale that put it there."""
    small = shrink(picture, settings.width, settings.height)
    canvas = Image.new("RGB", (settings.width, settings.height), GREY)
    canvas.paste(small)
    return np.asarray(canvas), max(small.size) / max(picture.size)


def crop(
    picture: Image.Image, settings: Preprocessing, box: Box | None = None, mask: Image.Image | None = None
) -> np.ndarray:
    """What is in the box, stretched to the input's size; `mask` covers the box and keeps only the bird."""
    size = settings.width, settings.height
    cut = picture.resize(size, Image.Resampling.BILINEAR, box=box)
    if mask is not None:
        cut = Image.composite(cut, Image.new("RGB", size, GREY), mask.resize(size, Image.Resampling.BILINEAR))
    return np.asarray(cut)
