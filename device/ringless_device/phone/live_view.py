"""The camera's latest picture, made small enough for a phone, and a figure for its sharpness."""

import io
from dataclasses import dataclass

from PIL import Image, ImageFilter, ImageStat

from ringless_shared.records import Region

_LONGEST_SIDE = 960
_LAPLACIAN = ImageFilter.Kernel((3, 3), (0, 1, 0, 1, -4, 1, 0, 1, 0), scale=1, offset=128)


@dataclass(frozen=True)
class LiveView:
    jpeg: bytes
    sharpness: float


def sharpness(picture: Image.Image, perch: Region) -> float:
    """The fine detail on the perch, as a percentage of its brightness, so that a change of exposure matters little."""
    left, top, width, height = (round(share * side) for share, side in zip(perch, picture.size * 2, strict=True))
    grey = picture.crop((left, top, left + max(width, 3), top + max(height, 3))).convert("L")
    detail = grey.filter(_LAPLACIAN).crop((1, 1, grey.width - 1, grey.height - 1))  # The edge is left unfiltered.
    return 100 * ImageStat.Stat(detail).stddev[0] / max(1, ImageStat.Stat(grey).mean[0])


def live_view(jpeg: bytes, perch: Region) -> LiveView:
    """Sharpness is measured at the full size, where a slight blur still shows."""
    with Image.open(io.BytesIO(jpeg)) as picture:
        picture.draft("L", picture.size)
        figure = sharpness(picture, perch)
    with Image.open(io.BytesIO(jpeg)) as picture:
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), reducing_gap=1)
        picture.save(small := io.BytesIO(), "JPEG", quality=80)
    return LiveView(small.getvalue(), figure)
