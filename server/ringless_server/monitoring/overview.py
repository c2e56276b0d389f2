"""The whole study at a glance, put together from the days' digests."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.names import Names


@dataclass
class BirdTotals:
    """`pictures` and `calls` count those that a tag or a person vouches for. `looks` and `songs` have one a day."""

    visits: int = 0
    pictures: int = 0
    calls: int = 0
    heard: int = 0
    last: float = 0
    last_at: str = ""
    picture_days: set[date] = field(default_factory=set)
    call_days: set[date] = field(default_factory=set)
    hours: dict[str, list[int]] = field(default_factory=lambda: defaultdict(lambda: [0] * 24))
    companions: Counter[str] = field(default_factory=Counter)
    looks: dict[date, dict[str, Any]] = field(default_factory=dict)
    songs: dict[date, dict[str, Any]] = field(default_factory=dict)

    def add(self, station: str, day: date, own: dict[str, Any]) -> None:
        for hour, count in own["hours"].items():
            self.hours[station][int(hour)] += count
            self.visits += count
        self.pictures, self.calls, self.heard = (
            self.pictures + own["pictures"],
            self.calls + own["calls"],
            self.heard + own["heard"],
        )
        if own["last"] > self.last:
            self.last, self.last_at = own["last"], station
        for count, days, kept, key in (
            (own["pictures"], self.picture_days, self.looks, "picture"),
            (own["calls"], self.call_days, self.songs, "call"),
        ):
            if count and day != UNDATED:
                days.add(day)
            if key in own and (day not in kept or own[key]["merit"] > kept[day]["merit"]):
                kept[day] = own[key]


@dataclass
class StationTotals:
    """`untagged` counts the pictures of visitors since the last read."""

    counts: Counter[str] = field(default_factory=Counter)
    last_read: float | None = None
    last_picture: dict[str, Any] | None = None
    untagged: int = 0
    nights: list[date] = field(default_factory=list)


class Overview:
    def __init__(self, connection: Connection) -> None:
        names, days = Names(connection), schema.days.c
        self.birds: dict[str, BirdTotals] = defaultdict(BirdTotals)
        self.stations: dict[str, StationTotals] = defaultdict(StationTotals)
        query = select(*days["station", "day", "counts", "digest"]).where(days.digested > 0).order_by(days.day)
        for station, day, counts, digest in connection.execute(query.execution_options(yield_per=100)):
            for name, own in digest["birds"].items():
                self.birds[names(name)].add(station, day, own)
            for *pair, count in digest["pairs"]:
                if (one := names(pair[0])) != (other := names(pair[1])):
                    self.birds[one].companions[other] += count
                    self.birds[other].companions[one] += count
            totals = self.stations[station]
            totals.counts.update(counts | {"calls": digest["calls"]})
            totals.untagged = digest["untagged"] + totals.untagged * (digest["last_read"] is None)
            totals.last_read = digest["last_read"] or totals.last_read
            totals.last_picture = digest["last_picture"] or totals.last_picture
            totals.nights += [day] * bool(digest["calls"])
        for name in (*connection.scalars(select(schema.nests.c.individual)), *names.listed()):
            self.birds.setdefault(names(name), BirdTotals())
        self.birds, self.stations = dict(self.birds), dict(self.stations)
