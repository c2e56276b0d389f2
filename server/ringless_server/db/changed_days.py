"""Noting which stations' days have changed. Whatever writes reads, media or labels does so in the same transaction."""

from collections.abc import Iterable
from datetime import date, timedelta
from itertools import batched

from sqlalchemy import ColumnElement, Connection, Table, func, select

from ringless_server.db import schema
from ringless_server.db.store import insert

NOWHERE, UNDATED = "", date.min
"""For imports that name no station, or no day."""

_EPOCH = date(1970, 1, 1)
_days = schema.days


def touch(connection: Connection, places: Iterable[tuple[str | None, date | None]]) -> None:
    keys = sorted({(station or NOWHERE, day or UNDATED) for station, day in places})
    if keys:
        again = insert(connection, _days).on_conflict_do_update(
            index_elements=list(_days.primary_key), set_={"touched": _days.c.touched + 1}
        )
        rows = [{"station": station, "day": day, "touched": 1, "digested": 0} for station, day in keys]
        connection.execute(again, rows)


def touch_media(connection: Connection, table: Table, ids: Iterable[str]) -> None:
    for some in batched(ids, 500, strict=False):
        touch(connection, connection.execute(select(*table.c["station", "day"]).where(table.c.id.in_(some))).all())


def touch_known(connection: Connection, *conditions: ColumnElement[bool]) -> None:
    """Of the days that are listed already."""
    connection.execute(_days.update().where(*conditions).values(touched=_days.c.touched + 1))


def touch_all(connection: Connection) -> None:
    """Reads and visits have a time and no day, so each UTC day stands for the three that it may reach into."""
    for table in (_days, schema.pictures, schema.sounds):
        touch(connection, connection.execute(select(table.c.station, table.c.day).distinct()).all())
    for table in (schema.reads, schema.visits):
        numbers = connection.execute(select(table.c.station, func.round(table.c.utc / 86_400 - 0.5)).distinct()).all()
        touch(
            connection,
            ((station, _EPOCH + timedelta(int(number) + step)) for station, number in numbers for step in (-1, 0, 1)),
        )
