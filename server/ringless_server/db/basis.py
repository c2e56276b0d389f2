"""Keeping the stored days in step with the settings that they depend on."""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, Engine, bindparam, select

from ringless_server.db import schema
from ringless_server.db.changed_days import touch_all, touch_known
from ringless_server.db.store import begin_at_once, put

_AT_ONCE = 20_000


class Basis(NamedTuple):
    timezone: str
    visit_gap: float
    flock_gap: float

    def as_text(self) -> dict[str, str]:
        return {setting: str(value) for setting, value in self._asdict().items()}


def _stored(connection: Connection) -> dict[str, str]:
    return dict(connection.execute(select(schema.basis)).all())


def _date_again(connection: Connection, zone: ZoneInfo) -> None:
    for table in (schema.pictures, schema.sounds, schema.visits):
        dated = select(*table.c["id", "utc", "day"]).where(table.c.utc.is_not(None), table.c.day.is_not(None))
        update, last = table.update().where(table.c.id == bindparam("key")).values(day=bindparam("local")), ""
        while rows := connection.execute(dated.where(table.c.id > last).order_by(table.c.id).limit(_AT_ONCE)).all():
            moved = [
                {"key": key, "local": local}
                for key, utc, day in rows
                if (local := datetime.fromtimestamp(utc, zone).date()) != day
            ]
            if moved:
                connection.execute(update, moved)
            last = rows[-1].id
    touch_all(connection)


def follow_settings(store: Engine, basis: Basis) -> None:
    """After a change of time zone every record gets its new day. Times are UTC, and stay as they are."""
    with store.begin() as connection:
        if _stored(connection) == basis.as_text():
            return
        begin_at_once(connection)
        if _stored(connection).get("timezone") != basis.timezone:
            _date_again(connection, ZoneInfo(basis.timezone))
        touch_known(connection)
        for setting, value in basis.as_text().items():
            put(connection, schema.basis, {"setting": setting, "value": value})


def note_settings(connection: Connection, basis: Basis) -> None:
    """A server that still runs with the old settings leaves its days for the next command to work out again."""
    if differing := [setting for setting, _ in _stored(connection).items() - basis.as_text().items()]:
        connection.execute(schema.basis.delete().where(schema.basis.c.setting.in_(differing)))
