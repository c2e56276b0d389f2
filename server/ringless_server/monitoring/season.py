"""Each station's visits and effort by day, and the days on which a sensor was not watching."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from itertools import groupby

from pydantic import BaseModel
from sqlalchemy import select

from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.dates import midnight
from ringless_server.evidence.effort import Effort, Sensor, all_stations, effort_of
from ringless_server.evidence.sites import Sites
from ringless_server.fleet.roster import stations_of
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError

_USUAL_DAYS, _MOST_DAYS = 366, 3660


class StationSeason(BaseModel):
    """The lists have an entry for each day. A gap is a run of days without any effort, given by its first and last."""

    name: str
    visits: list[int]
    hours: dict[Sensor, list[float]]
    gaps: dict[Sensor, list[tuple[date, date]]]
    fault: str | None = None


class Season(BaseModel):
    """`visits` are those of all stations, for each day from `first` to `last`."""

    first: date
    last: date
    visits: list[int]
    stations: list[StationSeason]


def _hours_by_day(study: Study, periods: Iterable[Effort], today: date) -> dict[Sensor, dict[date, float]]:
    hours: dict[Sensor, dict[date, float]] = defaultdict(lambda: defaultdict(float))
    for period in periods:
        day = study.local(period.start).date()
        while day <= today and ((start := midnight(study.zone, day)) < period.end or start <= period.start):
            overlap = min(period.end, midnight(study.zone, day, 1)) - max(period.start, start)
            hours[period.sensor][day] += overlap / 3600
            day += timedelta(1)
    return hours


def _gaps(watched: dict[date, float], days: list[date], expected_until: date) -> list[tuple[date, date]]:
    began, until = min(watched), max(expected_until, *watched)
    runs = groupby(days, lambda day: began < day <= until and day not in watched)
    return [(run[0], run[-1]) for is_gap, these in runs if is_gap and (run := list(these))]


def season_of(study: Study, today: date, since: date | None = None, until: date | None = None) -> Season:
    """By default it ends on the last day with a visit or effort, and goes back over up to a year of such days."""
    table, visits = schema.days.c, defaultdict[str, dict[date, int]](dict)
    with study.store.connect() as connection:
        in_service = {station.name for station in stations_of(connection) if not station.revoked}
        names = sorted({*all_stations(connection), *in_service})
        query = select(table.station, table.day, table.counts["visits"].as_integer())
        for station, day, count in connection.execute(query.where(table.day != UNDATED, table.station != NOWHERE)):
            visits[station] |= {day: count} if count else {}
    hours, faults, sites = {}, {}, Sites(study)
    for name in names:
        try:
            hours[name] = _hours_by_day(study, effort_of(study, name, sites), today)
        except RinglessError as error:
            hours[name], faults[name] = {}, str(error)
    by_day: list[Iterable[date]] = [
        *visits.values(),
        *(watched for sensors in hours.values() for watched in sensors.values()),
    ]
    known = {day for own in by_day for day in own if day <= today}
    last = until or max((day for day in known if not since or day >= since), default=max(today, since or today))
    first = since or min((day for day in known if 0 <= (last - day).days < _USUAL_DAYS), default=last)
    if not 0 <= (last - first).days < _MOST_DAYS:
        raise RinglessError(f"a plot runs from a first day to a later one, over at most {_MOST_DAYS} days")
    days = [first + timedelta(number) for number in range((last - first).days + 1)]
    stations = [
        StationSeason(
            name=name,
            visits=[visits[name].get(day, 0) for day in days],
            hours={sensor: [round(own.get(day, 0), 2) for day in days] for sensor, own in hours[name].items()},
            # A logger that was taken in has no gap after that. A station in service should still be watching.
            gaps={
                sensor: _gaps(own, days, today - timedelta(1) if name in in_service else date.min)
                for sensor, own in hours[name].items()
            },
            fault=faults.get(name),
        )
        for name in names
    ]
    totals = [sum(station.visits[index] for station in stations) for index in range(len(days))]
    return Season(first=first, last=last, visits=totals, stations=stations)
