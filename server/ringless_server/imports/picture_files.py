"""Copying pictures into the study, once however often they are imported."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from sqlalchemy import select

from ringless_models.vision.pictures import open_picture
from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.imports.media import copy_path, day_and_time, is_lost, mark_regained, time_source
from ringless_server.imports.picture_times import PictureTime, picture_time
from ringless_server.imports.run import ImportRun
from ringless_server.parallel import successes
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable
from ringless_shared.io.media_lists import Listed
from ringless_shared.records import MAX_PICTURE_BYTES, WHOLE_PICTURE

AT_ONCE = 200


@dataclass(frozen=True)
class PictureFile:
    """A file that was given. `key` is its id in the study, and `path` that of its copy.

    It is `new` if the study lacked its record or its file. Only then is its `time` read, unless that is asked for.
    """

    item: Listed
    key: str
    sha256: str
    size: int
    path: str
    new: bool
    time: PictureTime | None = None


def _read(item: Listed) -> tuple[bytes, str]:
    if not item.path.is_file():
        raise RinglessError(f"{item.path} does not exist")
    if item.path.stat().st_size > MAX_PICTURE_BYTES:
        raise RinglessError(f"{item.path} is larger than {MAX_PICTURE_BYTES // 10**6} MB")
    try:
        content = item.path.read_bytes()
    except OSError as error:
        raise RinglessError(f"{item.path} cannot be read: {error.strerror}") from None
    return content, hashlib.sha256(content).hexdigest()


def _looked_up(run: ImportRun, items: Iterable[Listed]) -> Iterator[tuple[PictureFile, bytes, bool]]:
    """Each with its content, and whether the study lacks that picture. Of several copies only the first is new."""
    pictures, firsts = schema.pictures.c, dict[str, str]()
    for item, (content, sha256) in successes(_read, items, run.account.skipped):
        held = run.connection.execute(
            select(*pictures["id", "path", "arrived"]).where(pictures.sha256 == sha256)
        ).first()
        lacking = held is None or is_lost(run.study, held.path, held.arrived)
        key, path = held[:2] if held else (sha256[:32], copy_path(item.path, sha256, item.individual or "unlabelled"))
        new = lacking and sha256 not in firsts
        yield PictureFile(item, key, sha256, len(content), firsts.setdefault(sha256, path), new), content, lacking


def _copy(run: ImportRun, with_times: bool, looked_up: tuple[PictureFile, bytes, bool]) -> PictureFile:
    file, content, lacking = looked_up
    if not (lacking or with_times):
        return file
    when = picture_time(file.item, open_picture(file.item.path, at_least=64, content=content))
    if file.new and not run.options.dry_run:
        durable.write(run.study.media / file.path, content)
    return replace(file, time=when)


def copy_pictures(run: ImportRun, items: Iterable[Listed], with_times: bool = False) -> list[PictureFile]:
    """For up to AT_ONCE, on every core. Each file is read once, and outside any step, so that stations do not wait."""
    copies = successes(partial(_copy, run, with_times), _looked_up(run, items), run.account.skipped)
    return [file for _, file in copies]


def store_picture(run: ImportRun, change: Change, file: PictureFile, cropped: bool) -> date | None:
    """Returns its day. An imported picture that is already there gains what it lacked."""
    pictures, item, zone = schema.pictures, file.item, run.study.zone
    held = change.get(pictures, id=file.key)
    moment, timed, source = file.time or (item.moment, item.timed, item.time_source)
    values: dict[str, object] = {}
    if held is None or (held["day"] is None and moment):
        values |= day_and_time(zone, moment, timed)
        run.account.time_sources[time_source(zone, moment, source, timed)] += 1
    if held is None:
        values |= {"station": item.station, "trigger": "import", "cropped": cropped, "perch": list(WHOLE_PICTURE)}
        values |= {"sha256": file.sha256, "size": file.size, "path": file.path, "arrived": time.time()}
    elif held["trigger"] == "import":
        values |= {"cropped": cropped or held["cropped"], "station": item.station or held["station"]}
    if held and file.new:
        mark_regained(change.connection, pictures, file.key)
    change.set(pictures, {"id": file.key}, values)
    day = {**(held or {}), **values}["day"]
    return day if isinstance(day, date) else None
