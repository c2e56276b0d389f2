"""Copying pictures into the study, once however often they are imported."""

import hashlib
import re
import time
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import partial
from typing import Any, NamedTuple

from PIL import ExifTags, Image
from sqlalchemy import select

from ringless_models.vision.pictures import open_picture
from ringless_server.db import schema
from ringless_server.db.changed_days import touch
from ringless_server.db.store import add_new
from ringless_server.parallel import successes
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.media_lists import Listed
from ringless_shared.records import MAX_PICTURE_BYTES, WHOLE_PICTURE

AT_ONCE = 200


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


class Taken(NamedTuple):
    item: Listed
    row: dict[str, Any]
    new: bool


def _sha256(item: Listed) -> str:
    if not item.path.is_file():
        raise RinglessError(f"{item.path} does not exist")
    if item.path.stat().st_size > MAX_PICTURE_BYTES:
        raise RinglessError(f"{item.path} is larger than {MAX_PICTURE_BYTES // 10**6} MB")
    return durable.sha256(item.path)


def _copy(study: Study, cropped: bool, hashed: tuple[Listed, str]) -> dict[str, Any]:
    item, sha256 = hashed
    when, content = day_and_time(study.zone, *_moment_of(item)), item.path.read_bytes()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise RinglessError(f"{item.path} changed while it was read")
    name = f"{safe_name(item.path.stem)}_{sha256[:12]}.{safe_name(item.path.suffix.lower())}"
    # No station's name starts with an underscore.
    path = f"_imported/{safe_name(item.individual or 'unlabelled')}/{name}"
    durable.write(study.media / path, content)
    facts = {"station": item.station, "trigger": "import", "cropped": cropped, "perch": WHOLE_PICTURE}
    return when | facts | {"id": sha256[:32], "sha256": sha256, "size": len(content), "path": path}


def take_pictures(study: Study, items: list[Listed], cropped: bool, skipped: list[str]) -> list[Taken]:
    """For up to AT_ONCE. A picture that is already there gains a day if it had none.

    The files are read and copied first, on every core, so the store stays free for what stations send meanwhile.
    """
    pictures, hashed = schema.pictures, list(successes(_sha256, items, skipped))
    with study.store.connect() as connection:
        query = select(pictures).where(pictures.c.sha256.in_([sha256 for _, sha256 in hashed]))
        found = connection.execute(query).all()
    rows = {row.sha256: row._asdict() for row in found if row.arrived is not None}
    firsts = {sha256: item for item, sha256 in reversed(hashed) if sha256 not in rows}
    lacking = [(item, sha256) for item, sha256 in hashed if firsts.get(sha256) is item]
    new = {row["sha256"]: row for _, row in successes(partial(_copy, study, cropped), lacking, skipped)}
    rows, taken = rows | new, []
    with study.store.begin() as connection:
        add_new(connection, pictures, [row | {"arrived": time.time()} for row in new.values()])
        places = [(row["station"], row["day"]) for row in new.values()]
        for lost in (row for row in found if row.trigger == "import" and row.sha256 in new):  # As after a restore.
            regained = {"path": new[lost.sha256]["path"], "arrived": time.time()}
            connection.execute(pictures.update().where(pictures.c.id == lost.id).values(regained))
            places.append((lost.station, lost.day))
        for item, sha256 in hashed:
            if (row := rows.get(sha256)) is None:
                skipped += [f"{item.path} is a copy of {firsts[sha256].path}"] * (firsts[sha256] is not item)
                continue
            gains = day_and_time(study.zone, item.moment, item.timed) if row["day"] is None and item.moment else {}
            gains |= {"cropped": True} if cropped and not row["cropped"] and row["trigger"] == "import" else {}
            if gains:
                places += [(row["station"], day) for day in (row["day"], gains.get("day", row["day"]))]
                connection.execute(pictures.update().where(pictures.c.id == row["id"]).values(gains))
                row |= gains
            taken.append(Taken(item, row, firsts.get(sha256) is item))
        touch(connection, places)
    return taken
