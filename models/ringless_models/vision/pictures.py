"""Opening and encoding pictures."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ringless_shared.errors import RinglessError

MAX_PIXELS = 80_000_000
"""A picture's header is checked against this before anything is decoded."""


def _as_bytes(values: np.ndarray) -> Image.Image:
    """Floats and wide integers may run to 1, to 255 or beyond. Pillow would take them all to run to 255."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0).clip(0)
    white = next((white for white in (1, 255, 65_535) if values.max() <= 1.5 * white), values.max())
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _decoder(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file)
    except UnidentifiedImageError as unidentified:
        try:
            from ringless_models.vision.rare_pictures import open_rare
        except ModuleNotFoundError:
            raise unidentified from None
    file.seek(0)
    rare = open_rare(file, MAX_PIXELS)
    return rare if isinstance(rare, Image.Image) else _as_bytes(rare)


@contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    too_large = RinglessError(f"{path} has more than {MAX_PIXELS:,} pixels")
    try:
        with path.open("rb") if content is None else io.BytesIO(content) as file, _decoder(file) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise too_large
            yield picture
    except FileNotFoundError:
        raise RinglessError(f"{path} does not exist") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except UnidentifiedImageError:
        raise RinglessError(f"{path} is damaged or not a picture") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise RinglessError(f"{path} is damaged or not a picture ({error})") from None


def open_picture(path: Path, at_least: int | None = None, content: bytes | None = None) -> Image.Image:
    """Upright RGB. With `at_least`, a JPEG may come smaller, and sooner, but with no side under that.

    `content` is the file's, where that has been read already.
    """
    with _opened(path, content) as picture:
        if at_least:
            picture.draft("RGB", (at_least, at_least))
        ImageOps.exif_transpose(picture, in_place=True)
        picture.load()
        picture.info.pop("transparency", None)  # RGB has none, and Pillow would warn of its loss.
        if picture.mode.startswith("I;16"):  # Pillow would clip these to white.
            return picture.point(lambda value: value / 257).convert("L").convert("RGB")
        if picture.mode in ("F", "I"):
            return _as_bytes(np.asarray(picture)).convert("RGB")
        return picture if picture.mode == "RGB" else picture.convert("RGB")


def picture_size(path: Path) -> tuple[int, int]:
    """When upright. It reads only the header."""
    with _opened(path) as picture:
        on_its_side = picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (picture.height, picture.width) if on_its_side else picture.size


def to_jpeg(picture: Image.Image, quality: int = 95) -> bytes:
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=quality)
    return jpeg.getvalue()


def jpeg_text(pixels: np.ndarray, size: tuple[int, int] = (128, 128)) -> str:
    """A thumbnail for a page, in base64."""
    return base64.b64encode(to_jpeg(Image.fromarray(pixels).resize(size), 85)).decode()
