"""When each sensor was really watching."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, select

from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE
from ringless_server.db.store import add_new
from ringless_server.evidence.sites import Sites
from ringless_server.study.folder import Study

Sensor = Literal["reader", "camera", "microphone"]
SENSORS: tuple[Sensor, ...] = ("reader", "camera", "microphone")

type Span = tuple[float, float]

_HEARTBEATS_APART = 300
"""Seconds. A station reports every minute, and nothing is assumed about a longer silence."""

_RECORDINGS_APART = 2
_RECORDS: dict[Sensor, Table] = {"reader": schema.reads, "camera": schema.pictures, "microphone": schema.sounds}
_effort = schema.effort


class Effort(NamedTuple):
    """`site` is None where the station's place is not known."""

    station: str
    site: str | None
    sensor: Sensor
    start: float
    end: float


def note_heartbeat(connection: Connection, station: str, faults: Mapping[str, str | None], utc: float) -> None:
    """Lengthen each sensor's run of like heartbeats. A microphone's effort is its recordings."""
    for sensor in {"reader", "camera"} & set(faults):
        state = "faulty" if faults[sensor] else "working"
        reported = (_effort.c.station == station) & (_effort.c.sensor == sensor) & (_effort.c.source != "person")
        latest = connection.execute(select(_effort).where(reported).order_by(_effort.c.start.desc()).limit(1)).first()
        if latest and 0 <= utc - latest.end <= _HEARTBEATS_APART:
            connection.execute(_effort.update().where(reported, _effort.c.start == latest.start).values(end=utc))
            if latest.source == state:
                continue
        run = {"station": station, "sensor": sensor, "source": state, "start": utc, "end": utc}
        add_new(connection, _effort, [run])


def joined(spans: Iterable[Span], apart: float = 0) -> list[Span]:
    """In order, with those that overlap made one."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1] + apart:
            found[-1] = found[-1][0], max(found[-1][1], end)
        else:
            found.append((start, end))
    return found


def _without(spans: list[Span], faults: list[Span]) -> Iterator[Span]:
    for start, end in spans:
        for broke, mended in faults:
            if broke < end and mended > start:
                if broke > start:
                    yield start, broke
                start = mended
        if start <= end:
            yield start, end


def _boots(connection: Connection, table: Table, station: str) -> list[Span]:
    """From the first record of each boot to its last, which covers a station that was out of reach.

    It steps from boot to boot along the index, and so never reads the rest of a large table.
    """
    here = table.c.station == station
    boots = select(func.min(table.c.boot).label("boot")).where(here).cte(recursive=True)
    following = select(func.min(table.c.boot)).where(here, table.c.boot > boots.c.boot).scalar_subquery()
    boots = boots.union_all(select(following).where(boots.c.boot.is_not(None)))
    records = select(table.c.utc).where(here, table.c.boot == boots.c.boot, table.c.synchronised).limit(1)
    ends = (records.order_by(order).scalar_subquery() for order in (table.c.monotonic, table.c.monotonic.desc()))
    found = connection.execute(select(*ends).select_from(boots).where(boots.c.boot != schema.FROM_A_LOG))
    return [(start, end) for start, end in found if start is not None]


def _believed(table: Table, station: str) -> list[ColumnElement[bool]]:
    return [table.c.station == station, table.c.utc.is_not(None), table.c.synchronised.is_not(False)]


def _recordings(connection: Connection, station: str) -> list[Span]:
    sounds = schema.sounds.c
    query = select(func.min(sounds.utc), func.max(sounds.utc + sounds.seconds))
    query = query.where(sounds.purpose == "recording", *_believed(schema.sounds, station))
    takes = connection.execute(query.group_by(func.coalesce(sounds.take, sounds.id)))
    return joined(((start, end) for start, end in takes), _RECORDINGS_APART)


def span_of_records(connection: Connection, station: str, sensor: Sensor) -> Span | None:
    """From a sensor's first record with a believable time to its last."""
    table = _RECORDS[sensor]
    records = select(table.c.utc).where(*_believed(table, station)).limit(1)
    columns = [table.c.utc] if sensor == "reader" else [table.c.day, table.c.utc]
    first = connection.scalar(records.order_by(*columns))
    last = connection.scalar(records.order_by(*(column.desc() for column in columns)))
    return None if first is None or last is None else (first, last)


def _watching(connection: Connection, sites: Sites, station: str) -> dict[Sensor, list[Span]]:
    stored: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for row in connection.execute(select(_effort).where(_effort.c.station == station)):
        stored[row.sensor, row.source].append((row.start, row.end))
    found: dict[Sensor, list[Span]] = {}
    for sensor, table in _RECORDS.items():
        own = _recordings(connection, station) if sensor == "microphone" else _boots(connection, table, station)
        reported = _without(joined(own + stored[sensor, "working"]), joined(stored[sensor, "faulty"]))
        found[sensor] = joined([*reported, *stored[sensor, "person"]])
    # A logger reports nothing. The dates for which it was put out stand in, and its records for a date not stated.
    if any(site.start or site.end for site in sites.stated(station)):
        records = {sensor: span for sensor in SENSORS if (span := span_of_records(connection, station, sensor))}
        silent = [sensor for sensor in records if not found[sensor]] if records or any(found.values()) else SENSORS[:1]
        for sensor, site in product(silent, sites.stated(station)):
            first, last = records.get(sensor, (None, None))
            start, end = site.start or first, site.end or last
            if start is not None and end is not None and start <= end:
                found[sensor] = joined([*found[sensor], (start, end)])
    return found


def all_stations(connection: Connection) -> list[str]:
    days = schema.days.c
    with_records = select(days.station).where(days.digest.is_not(None) | (days.touched != days.digested))
    names = connection.scalars(with_records.union(select(schema.places.c.name), select(_effort.c.station)))
    return sorted(set(names) - {NOWHERE})


def effort_of(study: Study, station: str | None = None, sites: Sites | None = None) -> list[Effort]:
    """By station, sensor and time. A period is cut where its station moved."""
    sites = sites or Sites(study)
    with study.store.connect() as connection:
        return [
            Effort(name, site.name if site else None, sensor, start, end)
            for name in ([station] if station else all_stations(connection))
            for sensor, spans in _watching(connection, sites, name).items()
            for span in spans
            for site, start, end in sites.during(name, *span)
        ]
