"""What imported pictures and sounds share: where their copies go, their days, and regaining a file that was lost."""

import re
import time
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import TypedDict

from sqlalchemy import Connection, Table

from ringless_server.db.changed_days import touch_media
from ringless_server.study.folder import Study


class DayAndTime(TypedDict):
    day: date | None
    utc: float | None


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip(".")[:40] or "_"


def copy_path(file: Path, sha256: str, *folders: str) -> str:
    """Under the study's media. No station's name starts with an underscore."""
    name = f"{safe_name(file.stem)}_{sha256[:12]}.{safe_name(file.suffix.lower())}"
    return "/".join(["_imported", *map(safe_name, folders), name])


def day_and_time(zone: tzinfo, moment: datetime | None, timed: bool) -> DayAndTime:
    """The `day` and `utc` columns. A moment with no zone is in this one."""
    if moment is None:
        return {"day": None, "utc": None}
    moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    return {"day": moment.date(), "utc": moment.timestamp() if timed else None}


def _offsets_differ_by(zone: tzinfo, moment: datetime) -> float:
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return 0 if moment.tzinfo else second - first


def comes_twice(zone: tzinfo, moment: datetime) -> bool:
    return _offsets_differ_by(zone, moment) > 0


def time_source(zone: tzinfo, moment: datetime | None, source: str, timed: bool = True) -> str:
    """For the account."""
    if moment is None:
        return "nowhere, so they have no date"
    if moment.tzinfo:
        return f"{source}, with its own zone"
    if timed and comes_twice(zone, moment):
        which = "second, by the order of the files" if moment.fold else "first, which may be an hour early"
        return f"{source}, in the hour that came twice on {moment:%Y-%m-%d} in {zone}, taken as the {which}"
    if timed and _offsets_differ_by(zone, moment):
        return (
            f"{source}, in the hour that never came on {moment:%Y-%m-%d} in {zone}: that clock kept winter time, "
            "so its times in summer are an hour early unless a list gives them with their zone"
        )
    return f"{source}, taken as {zone}"


def is_lost(study: Study, path: str, arrived: float | None) -> bool:
    """Whether the study has a record and lacks its file, as after a restore."""
    return arrived is None or not (study.media / path).is_file()


def mark_regained(connection: Connection, table: Table, key: str) -> None:
    """This is a repair, and so no part of the change that `undo` takes back."""
    connection.execute(table.update().where(table.c.id == key).values(arrived=time.time()))
    touch_media(connection, table, [key])
