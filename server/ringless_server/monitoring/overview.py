"""The whole study's totals, put together from the days' digests."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain

from sqlalchemy import Connection, select

from ringless_server.db import schema
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.flocks import Flock, gather
from ringless_server.evidence.names import Names
from ringless_server.monitoring.digest import BirdDay, Digest, Example, LastPicture

type DigestedDay = tuple[str, date, dict[str, int], Digest]
"""The station, the day, its counts and its digest."""


@dataclass
class BirdTotals:
    """`pictures` and `calls` count those that a tag or a person vouches for. `portraits` and `songs` have one a day."""

    name: str = ""
    visits: int = 0
    pictures: int = 0
    calls: int = 0
    heard: int = 0
    last: float = 0
    last_at: str = ""
    picture_days: set[date] = field(default_factory=set)
    call_days: set[date] = field(default_factory=set)
    hours: dict[str, list[int]] = field(default_factory=lambda: defaultdict(lambda: [0] * 24))
    flocks: list[list[str]] = field(default_factory=list)
    portraits: dict[date, Example] = field(default_factory=dict)
    songs: dict[date, Example] = field(default_factory=dict)

    @cached_property
    def companions(self) -> Counter[str]:
        """How many flocks it shared with each other bird."""
        companions = Counter(chain.from_iterable(self.flocks))
        del companions[self.name]
        return companions

    def add(self, station: str, day: date, own: BirdDay) -> None:
        for hour, count in own["hours"].items():
            self.hours[station][int(hour)] += count
            self.visits += count
        self.pictures += own["pictures"]
        self.calls += own["calls"]
        self.heard += own["heard"]
        if own["last"] > self.last:
            self.last, self.last_at = own["last"], station
        for count, days, kept, example in (
            (own["pictures"], self.picture_days, self.portraits, own["picture"]),
            (own["calls"], self.call_days, self.songs, own["call"]),
        ):
            if count and day != UNDATED:
                days.add(day)
            if example and (day not in kept or example["merit"] > kept[day]["merit"]):
                kept[day] = example


@dataclass
class StationTotals:
    """`untagged` counts the pictures of visitors since the last read."""

    counts: Counter[str] = field(default_factory=Counter)
    last_read: float | None = None
    last_picture: LastPicture | None = None
    untagged: int = 0
    nights: list[date] = field(default_factory=list)

    def add(self, day: date, counts: dict[str, int], digest: Digest) -> None:
        self.counts.update(counts | {"calls": digest["calls"]})
        self.untagged = digest["untagged"] + (self.untagged if digest["last_read"] is None else 0)
        self.last_read = digest["last_read"] or self.last_read
        self.last_picture = digest["last_picture"] or self.last_picture
        if digest["calls"]:
            self.nights.append(day)


def _stored_days(connection: Connection) -> Iterable[DigestedDay]:
    days = schema.days.c
    query = select(*days["station", "day", "counts", "digest"]).where(days.digest.is_not(None)).order_by(days.day)
    return map(tuple, connection.execute(query.execution_options(yield_per=100)))


class Overview:
    """Of the stored digests, or of other `days` in the order of their dates."""

    def __init__(self, connection: Connection, days: Iterable[DigestedDay] | None = None) -> None:
        names = Names(connection)
        self.birds: dict[str, BirdTotals] = {}
        self.stations: dict[str, StationTotals] = {}
        by_record: dict[str, BirdTotals] = {}

        def bird(name: str) -> BirdTotals:
            if name not in by_record:
                by_record[name] = self.birds.setdefault(today := names(name), BirdTotals(today))
            return by_record[name]

        flocks: dict[str, list[Flock[str]]] = defaultdict(list)
        for station, day, counts, digest in _stored_days(connection) if days is None else days:
            self.stations.setdefault(station, StationTotals()).add(day, counts, digest)
            for name, own in digest["birds"].items():
                bird(name).add(station, day, own)
            for start, end, members in digest["flocks"]:
                flock = Flock(start, end, [by_record[name].name for name in members])
                gather(flocks[station], flock, digest["flock_gap"])
        for flock in chain.from_iterable(flocks.values()):
            if len(members := sorted(set(flock.members))) > 1:
                for name in members:
                    self.birds[name].flocks.append(members)
        for name in (*names.listed(), *connection.scalars(select(schema.nests.c.individual))):
            bird(name)
