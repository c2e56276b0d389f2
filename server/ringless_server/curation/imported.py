"""What an import does besides edits, and how it is taken back: reads by the million, and copies of files."""

from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from itertools import batched
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Table, exists, func, literal, select

from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, touch
from ringless_server.db.store import add_new
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io import durable

UNDONE = "undone"
"""The study's folder for the files of imports that were undone. The originals may be gone, so they are kept."""

_QUARTER = 900
"""Every zone's midnight falls on a quarter of an hour."""

_AT_ONCE = 5000
_reads, _replaced, _shared = schema.reads, schema.replaced_reads, schema.shared_reads


def touch_reads(connection: Connection, zone: tzinfo, station: str, times: Iterable[float]) -> None:
    touch(connection, ((station, datetime.fromtimestamp(utc, zone).date()) for utc in times))


def _touch_where(connection: Connection, zone: tzinfo, table: Table, condition: ColumnElement[bool]) -> None:
    quarters = select(table.c.station, func.round(table.c.utc / _QUARTER - 0.49999999)).where(condition).distinct()
    found = connection.execute(quarters).all()
    touch(
        connection,
        ((station, datetime.fromtimestamp(_QUARTER * int(number), zone).date()) for station, number in found),
    )


def replace_reads(connection: Connection, number: int | None, zone: tzinfo, ids: Sequence[str]) -> int:
    """Set aside the reads that a corrected import takes the place of. Returns how many the study had."""
    count = 0
    for batch in batched(ids, _AT_ONCE, strict=False):
        these = _reads.c.id.in_(batch)
        _touch_where(connection, zone, _reads, these)
        earlier = select(_reads, literal(number)).where(these, _reads.c.change.is_distinct_from(number))
        connection.execute(_replaced.insert().from_select([*_reads.c.keys(), "replaced_by"], earlier))
        count += connection.execute(_reads.delete().where(these)).rowcount
    return count


def share_reads(connection: Connection, number: int | None, spans: Iterable[tuple[str, float, float]]) -> None:
    """Note the stations and times at which an import found its reads there already, so that it can inherit them."""
    rows = [{"change": number, "station": station, "first": first, "last": last} for station, first, last in spans]
    add_new(connection, _shared, rows)


def _take_back_reads(connection: Connection, zone: tzinfo, number: int) -> None:
    own, inherited = _reads.c.change == number, 0
    for heir, station, first, last in connection.execute(
        select(*_shared.c["change", "station", "first", "last"])
        .where(_shared.c.change > number)
        .order_by(_shared.c.change)
    ).all():
        within = (_reads.c.station == station) & _reads.c.utc.between(first, last)
        inherited += connection.execute(_reads.update().where(own, within).values(change=heir)).rowcount
    superseded = connection.execute(_replaced.delete().where(_replaced.c.change == number)).rowcount
    set_aside = _replaced.c.replaced_by == number
    if (inherited or superseded) and connection.scalar(select(exists().where(set_aside))):
        raise RinglessError(f"a later import has built on the reads that change {number} corrected. Undo that first.")
    _touch_where(connection, zone, _reads, own)
    _touch_where(connection, zone, _replaced, set_aside)
    connection.execute(_reads.delete().where(own))
    connection.execute(
        _reads.insert().from_select(_reads.c.keys(), select(*_replaced.c[*_reads.c.keys()]).where(set_aside))
    )
    connection.execute(_replaced.delete().where(set_aside))
    connection.execute(_shared.delete().where(_shared.c.change == number))


def take_back_import(study: Study, connection: Connection, number: int) -> list[str]:
    """Before the change's edits are rolled back. Returns the paths of the files that it brought."""
    _take_back_reads(connection, study.zone, number)
    edits, paths = schema.edits.c, list[str]()
    media = select(edits.before, edits.after["id"].as_string(), edits.after["path"].as_string()).where(
        edits.change == number, edits.table_name.in_([schema.pictures.name, schema.sounds.name])
    )
    for rows in batched(connection.execute(media).all(), _AT_ONCE, strict=False):
        brought = {key: path for before, key, path in rows if before is None}
        # A teacher model's outlines can be drawn again.
        outlines = schema.outlines.c
        connection.execute(schema.outlines.delete().where(outlines.picture.in_(brought), outlines.source != "person"))
        paths += brought.values()
    return paths


def forget_empty_stations(connection: Connection) -> None:
    """A station that only an import named is gone once its records have been moved or taken back."""
    days = schema.days
    for station in connection.scalars(select(days.c.station).distinct().where(days.c.station != NOWHERE)).all():
        columns = (schema.stations.c.name, *(table.c.station for table in (_reads, schema.pictures, schema.sounds)))
        if not any(connection.scalar(select(exists().where(column == station))) for column in columns):
            for table in (days, schema.doubts, schema.series):
                connection.execute(table.delete().where(table.c.station == station))


def set_files_aside(study: Study, number: int, paths: Iterable[str]) -> Path | None:
    """After the undo has been committed. Returns the folder that they are in, if there are any."""
    folder = study.folder / UNDONE / str(number)
    for path in paths:
        if (study.media / path).is_file():
            durable.move(study.media / path, folder / path)
    return folder if folder.exists() else None
