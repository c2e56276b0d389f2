"""Giving their true time to records that a station made with a wrong clock.

Within a boot the monotonic time is right, so one moment of known time dates everything before it.
"""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from ringless_server.db import schema
from ringless_server.db.changed_days import touch
from ringless_server.study.folder import Study
from ringless_shared.records import Identification, Record, Stamp, Visit

_fixes = schema.clock_fixes


class _Fix(NamedTuple):
    monotonic: float
    utc: float


def stamp_of(record: Record) -> Stamp | None:
    if isinstance(record, Identification):
        return None
    return record.start if isinstance(record, Visit) else record.stamp


class Fixes:
    """Of one station. A boot's latest fix overrules its earlier ones."""

    def __init__(self, study: Study, connection: Connection, station: str) -> None:
        self._study, self._connection, self._station = study, connection, station
        self._latest: dict[str, _Fix | None] = {}

    def _of(self, boot: str) -> _Fix | None:
        if boot not in self._latest:
            query = select(*_fixes.c[_Fix._fields]).where(_fixes.c.station == self._station, _fixes.c.boot == boot)
            row = self._connection.execute(query.order_by(_fixes.c.monotonic.desc()).limit(1)).first()
            self._latest[boot] = _Fix(*row) if row else None
        return self._latest[boot]

    def corrected(self, record: Record) -> Record:
        field = "start" if isinstance(record, Visit) else "stamp"
        stamp = stamp_of(record)
        if stamp and (fix := self._of(stamp.boot)) and (stamp.monotonic < fix.monotonic or not stamp.synchronised):
            true = {"utc": max(0, stamp.monotonic + fix.utc - fix.monotonic), "synchronised": True}
            return record.model_copy(update={field: stamp.model_copy(update=true)})
        return record

    def correct_stored(self, boot: str) -> None:
        """Files keep the names that they were stored under."""
        fix = self._of(boot)
        assert fix
        for table in (schema.reads, schema.visits, schema.pictures, schema.sounds):
            wrong = (table.c.monotonic < fix.monotonic) | ~table.c.synchronised
            these = (table.c.station == self._station) & (table.c.boot == boot) & wrong
            true = {"utc": table.c.monotonic + (fix.utc - fix.monotonic), "synchronised": True}
            before = self._connection.execute(select(func.min(table.c.utc), func.max(table.c.utc)).where(these)).one()
            changed = self._connection.execute(
                table.update().where(these).values(true).returning(*table.c["id", "utc"])
            )
            days = [{"key": key, "true_day": self._study.local(utc).date()} for key, utc in changed]
            if days:
                first, last = (self._study.local(utc).date() for utc in before)
                known = select(schema.days.c.day).where(
                    schema.days.c.station == self._station, schema.days.c.day.between(first, last)
                )
                affected = {*self._connection.scalars(known), *(day["true_day"] for day in days)}
                touch(self._connection, ((self._station, day) for day in affected))
            if days and "day" in table.c:
                dated = table.update().where(table.c.id == bindparam("key")).values(day=bindparam("true_day"))
                self._connection.execute(dated, days)
