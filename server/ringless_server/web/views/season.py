"""The season's page, and each station's sites and stated effort."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property, lru_cache
from urllib.parse import urlencode

from fastapi import APIRouter
from pydantic import BaseModel, Field, JsonValue
from sqlalchemy import Connection, func, select

from ringless_server.curation import stations as curation
from ringless_server.curation.changes import Change
from ringless_server.db import schema
from ringless_server.evidence.dates import span_of
from ringless_server.evidence.effort import Sensor, all_stations
from ringless_server.fleet.roster import stations_of
from ringless_server.fleet.station_settings import card_settings
from ringless_server.monitoring.season import Season, season_of
from ringless_server.study.folder import Study
from ringless_server.web.routing import Author, Done, TheDashboard, page
from ringless_server.web.stale import FromPage, OptionalDay, refuse_if_stale
from ringless_shared.errors import RinglessError
from ringless_shared.records import Name

router = APIRouter(tags=["season"])

_FRESH_SECONDS = 120


def _bars(heights: Sequence[float], tallest: float) -> str:
    """An SVG path with a bar for each day, 100 high at most. The least that is not nothing can still be seen."""
    steps = (f"V{100 - max(6, min(100, round(100 * height / tallest))) if height else 100}h1" for height in heights)
    return f"M0 100{''.join(steps)}V100z"


class SeasonPlots(Season):
    @cached_property
    def paths(self) -> dict[tuple[str, str], str]:
        """By station and what is plotted. Each station's visits have a scale of their own."""
        paths = {("", "visits"): _bars(self.visits, max(self.visits))}
        for station in self.stations:
            paths[station.name, "visits"] = _bars(station.visits, max(station.visits))
            paths |= {(station.name, sensor): _bars(hours, 24) for sensor, hours in station.hours.items()}
        return paths

    @property
    def ticks(self) -> list[date]:
        """The days that label the axis, each at the left of one of its equal parts."""
        parts = min(4, len(self.visits))
        return [self.first + timedelta(len(self.visits) * part // parts) for part in range(parts)]


@lru_cache(8)
def _plots(study: Study, since: date | None, until: date | None, _state: object) -> SeasonPlots:
    return SeasonPlots(**dict(season_of(study, study.local(time.time()).date(), since, until)))


@page(router, "season")
def season(dashboard: TheDashboard, since: OptionalDay = None, until: OptionalDay = None) -> SeasonPlots:
    """Each station's visits, and the hours for which each of its sensors was watching, by day."""
    with dashboard.study.store.connect() as connection:
        counts = select(func.count(schema.changes.c.number), func.count(schema.changes.c.undone_by))
        changes = tuple(connection.execute(counts).one())
    # Heartbeats lengthen the effort without changing anything else.
    return _plots(dashboard.study, since, until, (dashboard.snapshot.taken_at, changes, time.time() // _FRESH_SECONDS))


class Period(BaseModel):
    """`start` and `end` are UTC seconds, and `first` and `last` the days that they fall on."""

    start: float | None
    end: float | None
    first: date | None
    last: date | None

    @property
    def dates(self) -> str:
        return (f" from {self.first}" if self.first else "") + (f" until {self.last}" if self.last else "")


class SitePeriod(Period):
    site: str | None
    latitude: float
    longitude: float


class EffortPeriod(Period):
    sensor: Sensor


class Place(BaseModel):
    """`on_card` is the position in the station's settings file, which counts until its first site."""

    station: str
    sites: list[SitePeriod]
    effort: list[EffortPeriod]
    on_card: tuple[float, float] | None = None

    @property
    def facts(self) -> dict[str, JsonValue]:
        return {
            "sites": [f"{own.site or 'a site'} at {own.latitude}, {own.longitude}{own.dates}" for own in self.sites],
            "effort": [own.sensor + own.dates for own in self.effort],
        }


def _place(study: Study, connection: Connection, station: str) -> Place:
    def period(start: float | None, end: float | None) -> dict[str, float | date | None]:
        first, last = study.local(start).date() if start else None, study.local(end - 1).date() if end else None
        return {"start": start or None, "end": end, "first": first, "last": last}

    if station not in {*all_stations(connection), *(own.name for own in stations_of(connection))}:
        raise RinglessError(f"there is no station or logger called {station}")
    places, effort = schema.places, schema.effort
    sites = connection.execute(select(places).where(places.c.name == station).order_by(places.c.start))
    stated = select(effort).where(effort.c.station == station, effort.c.source == "person")
    return Place(
        station=station,
        sites=[SitePeriod.model_validate(row._asdict() | period(row.start, row.end)) for row in sites],
        effort=[
            EffortPeriod.model_validate(row._asdict() | period(row.start, row.end))
            for row in connection.execute(stated.order_by(effort.c.sensor, effort.c.start))
        ],
    )


@page(router, "sites")
def sites(dashboard: TheDashboard, _: Author, station: Name) -> Place:
    """Where a station or logger has stood, and the effort that people have stated for it."""
    with dashboard.study.store.connect() as connection:
        place = _place(dashboard.study, connection, station)
    with suppress(RinglessError):  # A damaged file is among the alerts.
        if (
            (card := card_settings(dashboard.study, station))
            and card.latitude is not None
            and card.longitude is not None
        ):
            place.on_card = card.latitude, card.longitude
    return place


class PeriodEdit(FromPage):
    """Both days count. `replaces` is a place in the page's list, from 0, and with `remove` nothing takes that place."""

    station: Name
    first: date | None = None
    last: date | None = None
    replaces: int | None = Field(None, ge=0)
    remove: bool = False

    def replaced[Own: Period](self, periods: list[Own]) -> Own | None:
        if (self.remove and self.replaces is None) or (self.replaces or 0) >= max(len(periods), self.replaces is None):
            raise RinglessError(f"{self.station} has no such period")
        return None if self.replaces is None else periods[self.replaces]

    def span(self, study: Study, old: Period | None) -> tuple[float | None, float | None]:
        """A day that stays the same keeps its time, which an import may have given."""
        start, end = span_of(study.zone, self.first, self.last)
        return (
            old.start if old and old.first == self.first else start,
            old.end if old and old.last == self.last else end,
        )


class SiteEdit(PeriodEdit):
    site: Name | None = None
    latitude: float | None = None
    longitude: float | None = None


class EffortEdit(PeriodEdit):
    sensor: Sensor = "reader"


def _done(change: Change, given: PeriodEdit, what: str) -> Done:
    verb = "Removed" if given.remove else "Added" if given.replaces is None else "Changed"
    change.text = f"{verb} {what} of {given.station}"
    return Done(text=change.text, page=f"/sites?{urlencode({'station': given.station})}")


@router.post("/api/sites")
def edit_site(given: SiteEdit, dashboard: TheDashboard, author: Author) -> Done:
    """Add, change or remove one of a station's sites. A move needs only the new site's first day."""
    with dashboard.changing(author, wait=False) as change:
        place = _place(dashboard.study, change.connection, given.station)
        refuse_if_stale(given.shown, place.facts)
        if old := given.replaced(place.sites):
            curation.remove_site(change, given.station, old.start)
        if not given.remove:
            start, end = given.span(dashboard.study, old)
            if given.latitude is None or given.longitude is None:
                raise RinglessError("a site needs a latitude and a longitude")
            if any(site.start == start for site in place.sites if site is not old):
                raise RinglessError(f"{given.station} has a site with that first day already. Change that one.")
            curation.place_station(change, given.station, given.latitude, given.longitude, given.site, start, end)
        done = _done(change, given, "a site")
    return done.model_copy(update={"change": change.number})


@router.post("/api/effort")
def edit_effort(given: EffortEdit, dashboard: TheDashboard, author: Author) -> Done:
    """Add, change or remove a period in which a sensor that reports nothing itself was working."""
    with dashboard.changing(author, wait=False) as change:
        place = _place(dashboard.study, change.connection, given.station)
        refuse_if_stale(given.shown, place.facts)
        if old := given.replaced(place.effort):
            curation.remove_effort(change, given.station, old.sensor, old.start or 0)
        if not given.remove:
            start, end = given.span(dashboard.study, old)
            if start is None or end is None:
                raise RinglessError("effort needs a first and a last day")
            curation.add_effort(change, given.station, given.sensor, start, end)
        done = _done(change, given, "a period of effort")
    return done.model_copy(update={"change": change.number})
