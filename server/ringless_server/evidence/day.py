"""All that is known of one station's day, and who each picture and call shows by which evidence."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Table, select

from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE, UNDATED
from ringless_server.evidence.label_rule import against_tag
from ringless_server.study.folder import Study
from ringless_shared.records import TAG_PRESENCE_SECONDS
from ringless_shared.tags import parse_tag

Source = Literal["person", "tag", "model"]
SOURCES: tuple[Source, ...] = ("person", "tag", "model")
"""The first that has something to say is believed."""


class Identity(NamedTuple):
    """`name` is as it was recorded, before any merge."""

    name: str
    source: Source


def first_of(sources: Collection[Source], *found: Identity | None) -> Identity | None:
    return min(
        (one for one in found if one and one.source in sources), key=lambda one: SOURCES.index(one.source), default=None
    )


def labelled(name: str | None, how: str | None) -> Identity | None:
    """Whoever imported a label, or put a bird in an enclosure, vouches for it, unless the label is a tag."""
    if name is None:
        return None
    return Identity(name, "tag" if how == "tag" or (how == "import" and parse_tag(name)) else "person")


@dataclass(slots=True)
class DayPicture:
    """A picture. `birds` is None if no model has looked at it."""

    row: Any
    bundle: str | None
    birds: list[Any] | None
    label: Identity | None

    @property
    def moment(self) -> float:
        """Monotonic where it has a boot, as a station's pictures do."""
        return self.row.utc or 0 if self.row.boot is None else self.row.monotonic

    @property
    def is_crowded(self) -> bool:
        return len(self.birds or ()) > 1


class Day:
    """With a `series`, the model's answers are those that `reidentify` stored, and not the stations' own."""

    def __init__(
        self, study: Study, connection: Connection, station: str, day: date, series: str | None = None
    ) -> None:
        self.study, self.connection, self.station, self.day, self.series = study, connection, station, day, series
        self.start = self.end = 0.0
        if day != UNDATED:
            self.start, self.end = (
                datetime.combine(day + timedelta(n), time(), study.zone).timestamp() for n in (0, 1)
            )

    def holds(self, table: Table) -> Any:
        if table in (schema.reads, schema.visits):
            return (table.c.station == self.station) & (table.c.utc >= self.start) & (table.c.utc < self.end)
        here = table.c.station.is_(None) if self.station == NOWHERE else table.c.station == self.station
        return here & (table.c.day.is_(None) if self.day == UNDATED else table.c.day == self.day)

    def reads_between(self, start: float, end: float) -> list[Any]:
        reads = schema.reads.c
        query = select(*reads["utc", "tag", "boot", "monotonic", "in_view", "synchronised", "seconds"])
        these = query.where(reads.station == self.station, reads.utc >= start, reads.utc < end)
        return list(self.connection.execute(these.order_by(reads.utc))) if self.day != UNDATED else []

    @cached_property
    def reads(self) -> list[Any]:
        return self.reads_between(self.start, self.end)

    @cached_property
    def _in_view(self) -> dict[str, list[tuple[float, str]]]:
        boots = defaultdict(list)
        edges = [self.reads_between(self.start - 2, self.start), self.reads_between(self.end, self.end + 600)]
        for _, tag, boot, monotonic, in_view, _, _ in (*self.reads, *edges[0], *edges[1]):
            if in_view:
                boots[boot].append((monotonic, tag))
        return {boot: sorted(own) for boot, own in boots.items()}

    def tags_near(self, boot: str, first: float, last: float) -> list[tuple[float, str]]:
        own, margin = self._in_view.get(boot, []), TAG_PRESENCE_SECONDS
        return own[bisect_left(own, (first - margin, "")) : bisect_right(own, (last + margin, "~"))]

    @cached_property
    def _stored(self) -> dict[str, Any]:
        table = schema.series
        key = (table.c.bundle == self.series) & (table.c.station == self.station) & (table.c.day == self.day)
        return self.connection.scalar(select(table.c.answers).where(key)) or {"pictures": {}, "visits": [], "calls": {}}

    @cached_property
    def shots(self) -> list[DayPicture]:
        """In order."""
        pictures, labels, seen = schema.pictures, schema.labels, schema.identifications
        columns = pictures.c[
            "id", "utc", "boot", "monotonic", "synchronised", "trigger", "tag", "cropped", "path", "arrived"
        ]
        query = select(*columns, labels.c.individual, labels.c.source, seen.c.bundle, seen.c.birds).outerjoin(labels)
        query = query.outerjoin(seen, seen.c.picture == pictures.c.id).where(self.holds(pictures))
        rows = {
            row.id: row for row in self.connection.execute(query.order_by(pictures.c.utc.nulls_first(), pictures.c.id))
        }
        shots = [DayPicture(row, row.bundle, row.birds, labelled(row.individual, row.source)) for row in rows.values()]
        for shot in shots if self.series else []:
            shot.bundle, shot.birds = self.series, self._stored["pictures"].get(shot.row.id)
        return shots

    def tag_on(self, shot: DayPicture) -> Identity | None:
        row = shot.row
        vouched = (
            row.tag
            and against_tag(row.tag, row.monotonic, self.tags_near(row.boot, row.monotonic, row.monotonic)) is None
        )
        return Identity(row.tag, "tag") if vouched else None

    def known_in(self, shot: DayPicture, sources: Collection[Source] = SOURCES) -> Identity | None:
        """By a person or a tag. In a crowd, neither says which bird it means."""
        return None if shot.is_crowded else first_of(sources, shot.label, self.tag_on(shot))

    @cached_property
    def model_visits(self) -> list[dict[str, Any]]:
        if self.series:
            return self._stored["visits"]
        query = select(schema.visits).where(self.holds(schema.visits)).order_by(schema.visits.c.utc)
        return [dict(row) for row in self.connection.execute(query).mappings()]

    @cached_property
    def calls(self) -> list[dict[str, Any]]:
        """Each with its `label`. A nest is no label here, since a neighbour may be heard at it."""
        sounds, labels = schema.sounds, schema.call_labels
        query = (
            select(sounds, labels.c.individual.label("label"))
            .outerjoin(labels)
            .where(schema.standing_call, self.holds(sounds))
        )
        calls = [
            dict(row)
            for row in self.connection.execute(query.order_by(sounds.c.utc.nulls_first(), sounds.c.id)).mappings()
        ]
        for call in calls:
            call["label"] = call["label"] and Identity(call["label"], "person")
            if self.series:
                said = self._stored["calls"].get(call["id"]) or dict.fromkeys(("individual", "nearest", "score"))
                call |= said | {"bundle": self.series}
        return calls


def each_date(study: Study, series: str | None, first: date | None, last: date | None) -> Iterator[list[Day]]:
    """Every station's day, date by date."""
    days = schema.days.c
    with study.store.connect() as connection:
        query = select(days.day, days.station).where(days.day.between(first or UNDATED, last or date.max))
        dates = defaultdict(list)
        for day, station in connection.execute(query.order_by(days.day, days.station)):
            dates[day].append(station)
        for day, stations in dates.items():
            yield [Day(study, connection, station, day, series) for station in stations]
