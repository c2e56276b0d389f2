"""Copying a picture into the study, once however often it is imported."""

import hashlib
import re
import time
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any

from PIL import ExifTags, Image
from sqlalchemy import Connection, select

from ringless_models.pictures import open_picture
from ringless_server import schema
from ringless_server.days.marks import touch
from ringless_server.study import Study
from ringless_shared import durable
from ringless_shared.errors import RinglessError
from ringless_shared.media_lists import Listed
from ringless_shared.records import MAX_PICTURE_BYTES, WHOLE_PICTURE


@dataclass
class Summary:
    added: int = 0
    already: int = 0
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """Parts of files, where `skipped` is whole ones."""

    unfinished: int = 0
    """Files that hold data, and need the user's answer before it can be taken."""

    def count(self, new: bool) -> None:
        self.added += new
        self.already += not new


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip(".")[:40] or "_"


def day_and_time(zone: tzinfo, moment: datetime | None, timed: bool) -> dict[str, Any]:
    """The `day` and `utc` columns. A moment with no zone is in this one."""
    if moment is None:
        return {"day": None, "utc": None}
    moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    return {"day": moment.date(), "utc": moment.timestamp() if timed else None}


def _camera_time(picture: Image.Image) -> datetime | None:
    text = picture.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return datetime.strptime(str(text), "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def _moment_of(item: Listed) -> tuple[datetime | None, bool]:
    taken = _camera_time(open_picture(item.path, at_least=64))
    if taken and (item.moment is None or (not item.timed and taken.date() == item.moment.date())):
        return taken, True
    return item.moment, item.timed


def camera_utc(zone: tzinfo, item: Listed) -> float | None:
    return day_and_time(zone, *_moment_of(item))["utc"]


def take_picture(study: Study, connection: Connection, item: Listed, cropped: bool) -> tuple[dict[str, Any], bool]:
    """The picture's row, and whether it is new. A picture that is already there gains a day if it had none."""
    if not item.path.is_file():
        raise RinglessError(f"{item.path} does not exist")
    if item.path.stat().st_size > MAX_PICTURE_BYTES:
        raise RinglessError(f"{item.path} is larger than {MAX_PICTURE_BYTES // 10**6} MB")
    content = item.path.read_bytes()
    sha256, pictures = hashlib.sha256(content).hexdigest(), schema.pictures
    old = connection.execute(
        select(pictures).where(pictures.c.sha256 == sha256, pictures.c.arrived.is_not(None))
    ).first()
    moment, timed = _moment_of(item) if old is None else (item.moment, item.timed)
    when = day_and_time(study.zone, moment, timed)
    if old is not None:
        touch(connection, [(old.station, old.day), (old.station, old.day or when["day"])])
        if old.day is None and moment:
            connection.execute(pictures.update().where(pictures.c.id == old.id).values(when))
        return old._asdict() | (when if old.day is None else {}), False
    name = f"{safe_name(item.path.stem)}_{sha256[:12]}.{safe_name(item.path.suffix.lower())}"
    row: dict[str, Any] = when | {
        "id": sha256[:32],
        "station": item.station,
        "trigger": "import",
        "cropped": cropped,
        "perch": WHOLE_PICTURE,
        "sha256": sha256,
        "size": len(content),
        # No station's name starts with an underscore.
        "path": f"_imported/{safe_name(item.individual or 'unlabelled')}/{name}",
        "arrived": time.time(),
    }
    durable.write(study.media / row["path"], content)
    connection.execute(pictures.insert().values(row))
    touch(connection, [(row["station"], row["day"])])
    return row, True
