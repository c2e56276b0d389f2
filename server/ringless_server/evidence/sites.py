"""Where each station stood, and when."""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from math import inf
from typing import NamedTuple

from sqlalchemy import Connection, exists, select

from ringless_server.db import schema
from ringless_server.db.store import add_new
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.settings.files import read_toml


class Site(NamedTuple):
    """`start` and `end` are None where they were not stated. A site that was given no name has its station's."""

    station: str
    name: str
    latitude: float
    longitude: float
    start: float | None = None
    end: float | None = None

    def holds(self, utc: float) -> bool:
        return (self.start or -inf) <= utc < (self.end or inf)


type Position = tuple[float | None, float | None]


def note_position(connection: Connection, station: str, before: Position, after: Position) -> None:
    """A position that is changed in a station's settings is a move, and leaves its earlier visits where they were."""
    if after != before and None not in after:
        stated = connection.scalar(select(exists().where(schema.places.c.name == station)))
        past = [] if stated else [(0.0, after if None in before else before)]
        moves = [(time.time(), after)] if stated or None not in before else []
        rows = [
            {"name": station, "start": start, "latitude": north, "longitude": east}
            for start, (north, east) in past + moves
        ]
        add_new(connection, schema.places, rows)


class Sites:
    """What people have stated. A station's settings file speaks only for the time before the first of that."""

    def __init__(self, study: Study) -> None:
        self._sites: dict[str, list[Site]] = defaultdict(list)
        with study.store.connect() as connection:
            for row in connection.execute(select(schema.places).order_by(schema.places.c.start)):
                site = Site(row.name, row.site or row.name, row.latitude, row.longitude, row.start or None, row.end)
                self._sites[row.name].append(site)
        self._from_settings: dict[str, Site] = {}
        self._damaged: dict[str, RinglessError] = {}
        for file in study.folder.glob("stations/*.toml"):
            try:
                settings = read_toml(file)
            except (RinglessError, OSError) as error:
                self._damaged[file.stem] = RinglessError(str(error))
                continue
            if {"latitude", "longitude"} <= set(settings):
                self._from_settings[file.stem] = Site(file.stem, file.stem, settings["latitude"], settings["longitude"])

    @property
    def stations(self) -> list[str]:
        return sorted({*self._sites, *self._from_settings})

    def stated(self, station: str) -> list[Site]:
        """By people, in the order of their starts."""
        return self._sites.get(station, [])

    def of(self, station: str) -> list[Site]:
        """In the order of their starts."""
        if station in self._damaged:
            raise self._damaged[station]
        stated, default = self.stated(station), self._from_settings.get(station)
        if default is None or (stated and stated[0].start is None):
            return stated
        return [default._replace(end=stated[0].start if stated else None), *stated]

    def at(self, station: str, utc: float) -> Site | None:
        return next((site for site in reversed(self.of(station)) if site.holds(utc)), None)

    def during(self, station: str, start: float, end: float) -> Iterator[tuple[Site | None, float, float]]:
        """A period, cut wherever the station moved."""
        moves = {moment for site in self.of(station) for moment in (site.start, site.end) if moment}
        cuts = [start, *sorted(moment for moment in moves if start < moment < end), end]
        for site, parts in groupby(pairwise(cuts), lambda part: self.at(station, part[0])):
            together = list(parts)
            yield site, together[0][0], together[-1][1]
