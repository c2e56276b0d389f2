"""When a picture was taken."""

import struct
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from ringless_server.imports.media import comes_twice
from ringless_shared.io.media_lists import Listed

_EXIF, _RECONYX = "EXIF", "Reconyx's maker note"


class PictureTime(NamedTuple):
    """`moment` has no zone unless its source gave one; it is midnight when not `timed`."""

    moment: datetime | None
    timed: bool
    source: str


def _exif_time(tags: dict[int, object]) -> datetime | None:
    """Cameras that do not know their zone leave the offset blank."""
    names = ExifTags.Base
    for time, offset in (
        (names.DateTimeOriginal, names.OffsetTimeOriginal),
        (names.DateTimeDigitized, names.OffsetTimeDigitized),
    ):
        text, zone = (str(tags.get(name, "")).strip("\0 ") for name in (time, offset))
        for spelt, form in ((text + zone, "%Y:%m:%d %H:%M:%S%z"), (text, "%Y:%m:%d %H:%M:%S")):
            with suppress(ValueError):
                return datetime.strptime(spelt, form)
    return None


def _reconyx_time(note: object) -> datetime | None:
    """A HyperFire's note is 16-bit words, the first of which marks it."""
    if isinstance(note, bytes) and note.startswith(b"\x01\xf1"):
        with suppress(ValueError, struct.error):
            second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 2 * 11)
            return datetime(year, month, day, hour, minute, second)
    return None


def picture_time(item: Listed, picture: Image.Image) -> PictureTime:
    """A list or a name counts before the camera, which may still add the time of day or the zone to what they say."""
    exif = picture.getexif()
    tags = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
    for taken, source in ((_exif_time(tags), _EXIF), (_reconyx_time(tags.get(ExifTags.Base.MakerNote)), _RECONYX)):
        if taken and 1970 <= taken.year < 2200:
            same_day = item.moment and not item.timed and taken.date() == item.moment.date()
            if item.moment is None or same_day or (taken.tzinfo and item.moment == taken.replace(tzinfo=None)):
                return PictureTime(taken, True, source)
    return PictureTime(item.moment, item.timed, item.time_source)


class RepeatedHour:
    """A camera numbers its files. Where their times step back in the hour that comes twice, its clock went back."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._latest: dict[Path, datetime] = {}

    def placed(self, file: Path, time: PictureTime | None) -> PictureTime | None:
        """Give each folder's files in the order of their names."""
        if not (time and time.moment and time.source in (_EXIF, _RECONYX) and comes_twice(self._zone, time.moment)):
            return time
        before = self._latest.get(file.parent)
        second = bool(before and before.date() == time.moment.date() and (before.fold or time.moment < before))
        self._latest[file.parent] = time.moment.replace(fold=second)
        return time._replace(moment=self._latest[file.parent])
