"""Opening pictures and videos, and encoding pictures."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ringless_shared.errors import RinglessError

MAX_PIXELS = 80_000_000

# Cameras' odd EXIF is ordinary. Filtering for each picture, from several threads, would leave every warning silenced.
warnings.filterwarnings("ignore", module=r"PIL\.")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise RinglessError(f"{path} has more than {MAX_PIXELS:,} pixels")
            yield picture
    except FileNotFoundError:
        raise RinglessError(f"{path} does not exist") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise RinglessError(f"{path} is damaged or not a picture ({error})") from None


def open_picture(path: Path, at_least: int | None = None) -> Image.Image:
    """Upright RGB. With `at_least`, a JPEG may come smaller, and sooner, but with no side under that."""
    with _opened(path) as picture:
        if at_least:
            picture.draft("RGB", (at_least, at_least))
        ImageOps.exif_transpose(picture, in_place=True)
        picture.load()
        if picture.mode.startswith("I;16"):  # Pillow would clip these to white.
            return picture.point(lambda value: value / 257).convert("L").convert("RGB")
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


def video_frames(path: Path, every: float = 0) -> Iterator[tuple[float, Image.Image]]:
    """Upright frames at least `every` seconds apart, each with its time from the start."""
    import av

    try:
        # A file object, because FFmpeg reads a name with a colon in it as a URL.
        with path.open("rb") as file, av.open(file, "r") as video:
            stream = video.streams.video[0]
            first, due = None, 0.0
            for index, frame in enumerate(video.decode(stream)):
                time = frame.time if frame.time is not None else index / float(stream.guessed_rate or 25)
                first = time if first is None else first
                if time - first >= due - 1e-6:
                    due = time - first + every
                    picture = frame.to_image()
                    yield (time - first, picture.rotate(frame.rotation, expand=True) if frame.rotation else picture)
    except (av.FFmpegError, IndexError) as error:
        raise RinglessError(f"{path} is damaged or not a video ({error})") from None
