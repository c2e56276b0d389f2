"""When a picture was taken."""

from datetime import datetime
from typing import NamedTuple

from PIL import ExifTags, Image

from ringless_shared.io.media_lists import Listed


class PictureTime(NamedTuple):
    """`moment` has no zone unless its source gave one; it is midnight when not `timed`."""

    moment: datetime | None
    timed: bool
    source: str


def _camera_time(picture: Image.Image) -> datetime | None:
    text = picture.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return datetime.strptime(str(text), "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def picture_time(item: Listed, picture: Image.Image) -> PictureTime:
    """A list or a name counts before the camera, which may still add the time of day to their date."""
    taken = _camera_time(picture)
    if taken and (item.moment is None or (not item.timed and taken.date() == item.moment.date())):
        return PictureTime(taken, True, "EXIF")
    return PictureTime(item.moment, item.timed, item.time_source)
