"""Asking a station for whole recordings, which otherwise stay on its card."""

from datetime import date, datetime, time, timedelta

from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.messages import BATCH_RECORDS, Recordings

WANTED, GONE = "wanted", "gone"
_sounds = schema.sounds


def noon_of(study: Study, day: date) -> float:
    """A night runs from noon to noon."""
    return datetime.combine(day, time(12), study.zone).timestamp()


def ask_for_night(study: Study, station: str, evening: date) -> tuple[int, float]:
    """Returns how many recordings are yet to come, and their bytes."""
    start, end = (noon_of(study, evening + timedelta(days)) for days in (0, 1))
    night = (_sounds.c.purpose == "recording") & (_sounds.c.station == station) & _sounds.c.utc.between(start, end)
    with study.store.begin() as connection:
        rows = connection.execute(select(_sounds.c.size, _sounds.c.arrived).where(night)).all()
        if not rows:
            raise RinglessError(f"station {station} has reported no recordings from the night that began on {evening}")
        connection.execute(_sounds.update().where(night, _sounds.c.arrived.is_(None)).values(request=WANTED))
    coming = [row.size for row in rows if row.arrived is None]
    return len(coming), sum(coming)


def wanted_from(study: Study, station: str, most: int | None = BATCH_RECORDS) -> list[str]:
    query = select(_sounds.c.id).where(_sounds.c.request == WANTED, _sounds.c.station == station)
    with study.store.connect() as connection:
        return list(connection.scalars(query.order_by(_sounds.c.utc).limit(most)))


def note_gone(study: Study, station: str, gone: Recordings) -> None:
    these = _sounds.c.id.in_(gone.ids) & (_sounds.c.station == station) & (_sounds.c.request == WANTED)
    with study.store.begin() as connection:
        connection.execute(_sounds.update().where(these).values(request=GONE))
