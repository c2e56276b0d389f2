"""Pictures that Pillow cannot open by itself. Only the server has the libraries for them."""

from typing import BinaryIO

import numpy as np
import pillow_heif
import tifffile
from PIL import Image

pillow_heif.register_heif_opener()


def open_rare(file: BinaryIO, most_pixels: int) -> Image.Image | np.ndarray:
    """HEIC as a picture that is not yet decoded, or the values of a TIFF, such as one of colours as floats."""
    is_tiff = file.read(2) in (b"II", b"MM")
    file.seek(0)
    if not is_tiff:
        return Image.open(file)
    try:
        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            if page.size > 4 * most_pixels or page.imagewidth * page.imagelength > most_pixels:
                raise Image.DecompressionBombError
            values = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
    except (Image.DecompressionBombError, OSError):
        raise
    except Exception as error:  # What it raises for a damaged file depends on the bytes.
        raise ValueError(error) from None
    if values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (3, 4)):
        return values if values.ndim == 2 else values[..., :3]
    raise ValueError("it is neither grey nor in colour")
