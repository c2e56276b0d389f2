"""All that is known of one station's day: its visits, and who each picture and call shows."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date, timedelta
from functools import cached_property
from operator import attrgetter

from sqlalchemy import ColumnElement, Connection, Table, exists, select

from ringless_server.db import schema
from ringless_server.db.changed_days import UNDATED
from ringless_server.evidence.dates import DAY_SECONDS, midnight
from ringless_server.evidence.label_rule import against_tag
from ringless_server.evidence.names import SOURCES, Identity, Names, Source
from ringless_server.evidence.observations import (
    Call,
    Observations,
    Picture,
    Read,
    Track,
    at_station,
    load_calls,
    load_pictures,
    load_reads,
    load_run,
    load_tracks,
)
from ringless_server.evidence.visits import Visit, believed, build_visits
from ringless_server.study.folder import Study
from ringless_shared.records import TAG_PRESENCE_SECONDS, UNKNOWN

_BEYOND_SECONDS = 3600
"""How far into the days on either side the evidence is read, beyond the gap. A visit that goes on is followed."""

_utc = attrgetter("utc")


class Day:
    """A visit belongs to the day on which it began.

    With a `run`, the model's answers are those that `reidentify` stored for that bundle, and not the stations' own.
    Only the evidence of the `sources` is believed.
    """

    def __init__(
        self,
        study: Study,
        connection: Connection,
        names: Names,
        station: str,
        day: date,
        run: str | None = None,
        sources: Collection[Source] = SOURCES,
        gap: float | None = None,
    ) -> None:
        self.study, self.connection, self.names, self.station, self.day = study, connection, names, station, day
        self.run, self.sources, self.gap = run, sources, gap or study.settings.visit_gap
        self.start, self.end = (0.0, 0.0) if day == UNDATED else (midnight(study.zone, day, later) for later in (0, 1))
        self._margin = _BEYOND_SECONDS + self.gap
        self._identities: dict[tuple[str, Source, date], Identity] = {}
        self._said: dict[str | None, str] = {}

    def day_of(self, utc: float) -> date:
        return self.day if self.start <= utc < self.end else self.study.local(utc).date()

    def identify(self, name: str, source: Source, day: date | None = None) -> Identity:
        key = name, source, day or self.day
        if key not in self._identities:
            self._identities[key] = self.names.identify(*key, self.station, moves="person" in self.sources)
        return self._identities[key]

    def as_said(self, name: str | None) -> str | None:
        """A name in a model's own answer, as the bird is called today. No correction bears on it."""
        if name not in self._said and name is not None:
            self._said[name] = self.names(self.names.identify(name, "model", self.day, self.station, False).recorded)
        return self._said.get(name)

    @property
    def names_used(self) -> list[str]:
        """The tags and names that the answers so far rest on."""
        return sorted({name for (asked, _, _), who in self._identities.items() for name in (asked, who.recorded)})

    def holds(self, table: Table) -> ColumnElement[bool]:
        if table in (schema.reads, schema.visits):
            return (table.c.station == self.station) & (table.c.utc >= self.start) & (table.c.utc < self.end)
        return at_station(table, self.station) & (table.c.day == (None if self.day == UNDATED else self.day))

    def _pictures_until(self, until: float) -> ColumnElement[bool]:
        pictures, since = schema.pictures.c, self.start - self._margin
        if self.day == UNDATED:
            return self.holds(schema.pictures)
        near = pictures.day.between(self.day - timedelta(1), self.day_of(until))
        return (
            at_station(schema.pictures, self.station)
            & near
            & ((pictures.day == self.day) | pictures.utc.between(since, until))
        )

    def _load(self, until: float) -> Observations:
        connection, station, since = self.connection, self.station, self.start - self._margin
        pictures = load_pictures(connection, self._pictures_until(until))
        reads = [] if self.day == UNDATED else load_reads(connection, station, since, until)
        if self.run is None:
            return Observations(
                reads, pictures, [] if self.day == UNDATED else load_tracks(connection, station, since, until)
            )
        runs = {day: load_run(connection, self.run, station, day) for day in {own.day or UNDATED for own in pictures}}
        for picture in pictures:
            picture.bundle, picture.birds = self.run, runs[picture.day or UNDATED]["pictures"].get(picture.id)
        tracks = [Track._make(map(stored.get, Track._fields)) for run in runs.values() for stored in run["visits"]]
        tracks = [track for track in tracks if track.utc + track.seconds >= since and track.utc < until]
        return Observations(reads, pictures, sorted(tracks, key=_utc))

    @cached_property
    def observed(self) -> Observations:
        """With an hour or so of the days before and after."""
        return self._load(self.end + self._margin)

    @cached_property
    def reads(self) -> list[Read]:
        reads = self.observed.reads
        return reads[bisect_left(reads, self.start, key=_utc) : bisect_left(reads, self.end, key=_utc)]

    @cached_property
    def pictures(self) -> list[Picture]:
        return [picture for picture in self.observed.pictures if (picture.day or UNDATED) == self.day]

    @cached_property
    def calls(self) -> list[Call]:
        calls = load_calls(self.connection, self.holds(schema.sounds))
        if self.run and calls:
            verdicts = load_run(self.connection, self.run, self.station, self.day)["calls"]
            for call in calls:
                call.bundle, call.individual, call.nearest, call.score = self.run, None, None, None
                if verdict := verdicts.get(call.id):
                    call.individual, call.nearest, call.score = (
                        verdict["individual"],
                        verdict["nearest"],
                        verdict["score"],
                    )
        return calls

    @cached_property
    def overlapping_visits(self) -> list[Visit]:
        """Those that take up any of the day, whenever they began, and whether or not they are counted."""
        if self.day == UNDATED:
            return []
        for until in (self.end + self._margin, self.end + self._margin + DAY_SECONDS):
            observed = self.observed if until == self.end + self._margin else self._load(until)
            visits = build_visits(observed, self, self.gap, self.study.settings.visit_gap, self.sources)
            visits = [visit for visit in visits if visit.end >= self.start and visit.start < self.end]
            # Half the margin is kept clear, since a track or a label there may bear on what came before.
            latest = until - self.gap - _BEYOND_SECONDS / 2
            unfinished = [own for own in visits if own.start >= self.start and own.end >= latest and own.is_counted]
            if not unfinished:
                break
        for visit in unfinished:
            self._follow_reads(visit, until)
        return visits

    def _follow_reads(self, visit: Visit, since: float) -> None:
        """A tag may lie by an antenna for weeks, so after a day a visit is followed by its reads alone."""
        reads = schema.reads.c
        query = select(*reads["utc", "seconds", "tag"]).where(reads.station == self.station, reads.utc >= since)
        with self.connection.execute(query.order_by(reads.utc).execution_options(yield_per=5000)) as later:
            for utc, seconds, tag in later:
                if utc - visit.end > self.gap:
                    break
                if tag in visit.tags and self.identify(tag, "tag", self.day_of(utc)).bird == visit.who.bird:
                    visit.end, visit.reads = max(visit.end, utc + (seconds or 0)), visit.reads + 1

    @cached_property
    def visits(self) -> list[Visit]:
        """In order."""
        return [visit for visit in self.overlapping_visits if visit.start >= self.start and visit.is_counted]

    @cached_property
    def _visit_of(self) -> dict[str, Visit]:
        return {picture.id: visit for visit in self.overlapping_visits for picture in visit.pictures}

    @cached_property
    def has_labels(self) -> bool:
        """Whether a person may have corrected a visit. It is far quicker than building them."""
        labelled = exists().where(
            schema.labels.c.picture == schema.pictures.c.id, self._pictures_until(self.end + self._margin)
        )
        return bool(self.connection.scalar(select(labelled)))

    def tags_near(self, boot: str | None, first: float, last: float) -> list[tuple[float, str]]:
        """The monotonic times and tags of the reads in the camera's view, around a span of that boot."""
        reads, margin = self._in_view.get(boot or "", []), TAG_PRESENCE_SECONDS
        return reads[bisect_left(reads, (first - margin, "")) : bisect_right(reads, (last + margin, "~"))]

    @cached_property
    def _in_view(self) -> dict[str, list[tuple[float, str]]]:
        boots = defaultdict(list)
        for _, tag, boot, monotonic, in_view, _, _ in self.observed.reads:
            if in_view:
                boots[boot].append((monotonic, tag))
        return {boot: sorted(reads) for boot, reads in boots.items()}

    def against_tag(self, picture: Picture) -> str | None:
        """Why a picture's tag is no label, if it is none."""
        return against_tag(
            picture.tag or "", picture.moment, self.tags_near(picture.boot, picture.moment, picture.moment)
        )

    def label_of(self, picture: Picture) -> Identity | None:
        """Who a person or the label rule vouches for, if the picture shows one bird. It is never a guess."""
        label = self.identify(picture.label, picture.label_source) if picture.label else None
        if (label and label.source == "person" and "person" in self.sources) or not picture.tag:
            return believed(self.sources, label)
        by_tag = None if self.against_tag(picture) else self.identify(picture.tag, "tag")
        if by_tag and self.has_labels and (visit := self._visit_of.get(picture.id)) and visit.who.bird != by_tag.bird:
            return believed(self.sources, visit.who if visit.who.source == "person" else None, label, by_tag)
        return believed(self.sources, label, by_tag)

    def known_in(self, picture: Picture) -> Identity | None:
        """By a person or a tag. In a crowd, neither says which bird it means."""
        return None if picture.is_crowded else self.label_of(picture)

    def shown_in(self, picture: Picture, guess: str | None) -> Identity | None:
        """The best evidence for a bird in a picture. Before the model's `guess` comes what is known of its visit."""
        if known := self.known_in(picture):
            return known
        if (visit := self._visit_of.get(picture.id)) and visit.who.source != "model":
            return visit.who
        return believed(self.sources, self.identify(guess, "model") if guess else None)

    def visitor_in(self, picture: Picture) -> Identity | None:
        """The bird whose visit a picture of one bird is part of."""
        return visit.who if (visit := self._visit_of.get(picture.id)) else None

    @cached_property
    def _corrected(self) -> dict[str, list[Visit]]:
        """By tag."""
        found = defaultdict(list)
        for visit in (visit for visit in self.overlapping_visits if visit.who.source == "person" and visit.reads):
            for tag in visit.tags:
                found[tag].append(visit)
        return found

    def wearer_of(self, tag: str, utc: float) -> Identity:
        """Who a read was: the tag's bird, unless a person has given that visit to another."""
        by_tag = self.identify(tag, "tag")
        corrected = (visit.who for visit in self._corrected.get(tag, ()) if visit.start <= utc <= visit.end)
        return next((who for who in corrected if who.bird != by_tag.bird), by_tag)

    def caller(self, call: Call) -> Identity | None:
        by_model = self.identify(call.individual or UNKNOWN, "model") if call.bundle else None
        return believed(self.sources, self.identify(call.label, "person") if call.label else None, by_model)


def each_date(
    study: Study,
    first: date | None = None,
    last: date | None = None,
    run: str | None = None,
    sources: Collection[Source] = SOURCES,
    gap: float | None = None,
) -> Iterator[list[Day]]:
    """Every station's day, date by date."""
    days = schema.days.c
    with study.store.connect() as connection:
        # What has no date falls within no range of dates.
        since = first or (UNDATED if last is None else UNDATED + timedelta(1))
        query = select(days.day, days.station).where(days.day.between(since, last or date.max))
        names, dates = Names(connection), defaultdict(list)
        for day, station in connection.execute(query.order_by(days.day, days.station)):
            dates[day].append(station)
        for day, stations in dates.items():
            yield [Day(study, connection, names, station, day, run, sources, gap) for station in stations]
